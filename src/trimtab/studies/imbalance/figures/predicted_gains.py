"""A model's prediction of what the run would gain if a kind of work took no longer on a rank than on the others. Each
bar is one fix on its own, so the bars do not add up. A gain left of the dotted line may be noise.
"""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.report.figures.short_names import short_names
from trimtab.studies.imbalance.causes.findings import ALL_RANKS_NAME, named_causes
from trimtab.studies.imbalance.figures._lanes import kind_labels, time_unit
from trimtab.support import palette

_MOST_BARS = 8
_LEAST_SHARE = 0.001


def _rows(result: Result) -> pd.DataFrame | None:
    if "causes" not in result.tables:
        return None
    causes = named_causes(result)
    gaining = causes[causes["gain_ms"] > _LEAST_SHARE * result.summary["run_ms"]]
    return gaining.head(_MOST_BARS) if len(gaining) else None


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    summary = result.summary
    unit, unit_ms = time_unit(summary["run_ms"])
    cause = summary["cause"] or {"rank": "", "kind": ""}
    is_the_cause = (rows["rank"] == (cause["rank"] or ALL_RANKS_NAME)) & (rows["kind"] == cause["kind"])
    axes = parts.panel(figure, height=0.55 + 0.17 * len(rows))
    axes.barh(
        range(len(rows)), rows["gain_ms"] / unit_ms, color=is_the_cause.map({True: palette.RED, False: palette.GREY})
    )
    ranks = short_names(rows["rank"], 14)
    kinds = kind_labels(rows["kind"], parts.letters(figure, 14, 36))
    parts.name_rows(axes, [f"{ranks[row.rank]}, {kinds[row.kind]}" for row in rows.itertuples()], length=None)
    axes.set_xlabel(f"Gain ({unit}) in a run of {summary['run_ms'] / unit_ms:,.0f} {unit}")
    noise = axes.axvline(summary["noise_ms"] / unit_ms, color=palette.BLACK, linestyle=":")
    keys: list[tuple[str, Artist]] = [("the cause", parts.marker_key(palette.RED))] if is_the_cause.any() else []
    parts.legend(figure, [*keys, ("noise", noise)])


KIND = FigureKind(_rows, _draw, order=2, shown=lambda rows: ["gain_ms"])

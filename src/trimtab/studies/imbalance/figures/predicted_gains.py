"""A model's prediction of what the run would gain if a kind of work took no longer on a rank than on the others. Each
bar is one fix on its own, which removes the excess and does not share it out, so the bars do not add up. A gain left
of the dotted line may be noise.
"""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from trimtab.analysis.imbalance_summary import causes_of, is_of_slow_work
from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.report.figures.short_names import short_names
from trimtab.report.words import shortened
from trimtab.studies.imbalance.causes.findings import ALL_RANKS_NAME, named_causes
from trimtab.studies.imbalance.causes.headline import has_range
from trimtab.studies.imbalance.figures._answer import name_of_culprits
from trimtab.studies.imbalance.figures._lanes import kind_labels, time_unit, whiskers
from trimtab.support import palette

_MOST_BARS = 8
_LEAST_SHARE = 0.001


def _rows(result: Result) -> pd.DataFrame | None:
    if "causes" not in result.tables:
        return None
    causes = named_causes(result).astype({"rank": "str", "kind": "str"})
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
    causes = causes_of(result)
    # The gain in that row is the one of the node, or of the slow ranks.
    together = shortened(name_of_culprits(causes), 14) if causes and not cause["rank"] else ""
    kinds = kind_labels(rows["kind"], parts.letters(figure, 14, 36))
    who = rows["rank"].map(ranks).mask(is_the_cause & bool(together), together)
    parts.name_rows(axes, (who + ", " + rows["kind"].map(kinds)).to_list(), length=None)
    for at, (low_ms, high_ms) in enumerate(zip(rows["gain_low_ms"], rows["gain_high_ms"], strict=True)):
        if has_range(low_ms, high_ms, summary["run_ms"]):
            whiskers(axes, at, low_ms / unit_ms, high_ms / unit_ms)
    has_ranges = bool(axes.lines)
    axes.set_xlabel(f"Gain ({unit}) in a run of {summary['run_ms'] / unit_ms:,.0f} {unit}")
    noise = axes.axvline(summary["noise_ms"] / unit_ms, color=palette.BLACK, linestyle=":")
    keys: list[tuple[str, Artist]] = [("the cause", parts.area_key(palette.RED))] if is_the_cause.any() else []
    if has_ranges:
        keys.append(("range", parts.line_key(palette.BLACK)))
    parts.legend(figure, [*keys, ("noise", noise)])


def _adds_to_the_answer(rows: pd.DataFrame, result: Result) -> bool:
    """One bar repeats the first figure. Where slow work is not the limit, the bars would suggest that it is."""
    causes = causes_of(result)
    return len(rows) > 1 and causes is not None and is_of_slow_work(causes)


KIND = FigureKind(_rows, _draw, order=2, shown=lambda rows: ["gain_ms"], in_report=_adds_to_the_answer)

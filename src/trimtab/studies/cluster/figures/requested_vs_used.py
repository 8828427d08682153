"""Each machine's mean requested load against its mean use."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import legend, panels


def _requested_rows(result: Result) -> pd.DataFrame | None:
    machines = result.tables["resources"]
    used = next((name for name in ("attributed", "measured") if name in machines), None)
    rows = machines[["resource", "requested", used]].dropna() if used and "requested" in machines else []
    return rows if len(rows) else None


def _requested(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure)
    used = rows.columns[-1]
    sns.scatterplot(rows, x="requested", y=used, s=12, linewidth=0, color=style.COLOURS[used], alpha=0.7, ax=axes)
    line = axes.axline((0, 0), slope=1, color=palette.GREY, linestyle=":")
    axes.set(
        xlabel="Requested (share of capacity)",
        ylabel=f"Used, {used} (share of capacity)",
        xlim=(0, None),
        ylim=(0, None),
    )
    legend(figure, {"a machine": style.key(style.COLOURS[used], "o", ""), "used = requested": line})


KIND = FigureKind(_requested_rows, _requested, order=3)

"""Each resource's busy time over the whole run."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab import palette
from trimtab.model.result import Result
from trimtab.report import style
from trimtab.report.figure import FigureKind
from trimtab.report.style import key, legend, name_rows, panels
from trimtab.studies.imbalance.figures._panels import compat_mark


def _busy(figure: Figure, rows: pd.DataFrame, _: Result) -> None:
    [axes] = panels(figure, height=min(3.5, 0.6 + 0.15 * len(rows)))
    entries, rows = {}, rows.reset_index(drop=True)
    for at, (name, group) in enumerate(rows.groupby("resource_type")):
        colour = style.CYCLE[at % 8]
        axes.hlines(
            group.index,
            0,
            group["busy_ms"],
            colour,
            linewidth=min(7, max(0.3, 170 / len(rows))),
            rasterized=len(rows) > 200,
        )
        entries[name] = key(colour, "s", "")
    entries["mean"] = axes.axvline(rows["busy_ms"].mean(), color=palette.BLACK, linestyle=":")
    name_rows(axes, rows["resource"].to_list(), 24)
    axes.set(xlabel="Busy time (ms)", xlim=(0, None))
    legend(figure, dict(list(entries.items())[-9:]) if len(entries) > 2 else {"mean": entries["mean"]})


KIND = FigureKind(lambda result: result.tables["resources"], _busy, order=2, mark=compat_mark)

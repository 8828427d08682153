"""Known loads, in the phase with most to gain: what each migration buys. Nothing can lie below the bound."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.report.style import key, legend, lines, panels, whole_ticks
from trimtab.studies.balance.figures._shared import replayed_mark, strategy_colours


def _frontier(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    [axes] = panels(figure)
    colours = strategy_colours(rows["series"])
    theirs, ours = rows[rows["series"] == "greedy-refine"], rows[rows["series"] != "greedy-refine"]
    sns.scatterplot(theirs, x="migrations", y="max_load", color=colours["greedy-refine"], s=12, linewidth=0, ax=axes)
    entries = {"greedy-refine candidates": key(colours["greedy-refine"], "o", "")} if len(theirs) else {}
    legend(
        figure,
        entries
        | lines(
            axes,
            ours.sort_values("migrations", kind="stable"),
            "migrations",
            "max_load",
            "series",
            "steps-post",
            colours,
        ),
    )
    axes.set(
        xlabel="Migrations (objects)",
        ylabel=f"Maximum PE load ({result.summary['unit']})",
        title=f"Phase {result.summary['detail_phase']}",
    )
    whole_ticks(axes.xaxis)


KIND = FigureKind(lambda result: result.tables.get("frontier"), _frontier, order=3, mark=replayed_mark)

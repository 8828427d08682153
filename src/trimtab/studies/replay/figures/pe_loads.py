"""Known loads, in the same phase: PE loads as recorded, and after each strategy with no budget."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.report.style import legend, lines, panels, whole_ticks
from trimtab.studies.balance.figures._shared import replayed_mark, strategy_colours


def _pe_loads(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    [axes] = panels(figure, height=2.0)
    ranked = rows.dropna().sort_values("load", ascending=False, kind="stable")
    ranked["rank"] = ranked.groupby("strategy").cumcount() + 1
    ranked = pd.concat(ranked[ranked["strategy"] == name] for name in rows["strategy"].unique())
    legend(figure, lines(axes, ranked, "rank", "load", "strategy", colours=strategy_colours(rows["strategy"])))
    axes.set(
        xlabel="PEs, from the heaviest",
        ylabel=f"Load ({result.summary['unit']})",
        title=f"Phase {result.summary['detail_phase']}",
    )
    whole_ticks(axes.xaxis)


KIND = FigureKind(lambda result: result.tables.get("pe_loads"), _pe_loads, order=4, mark=replayed_mark)

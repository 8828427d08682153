"""Known loads, in the same phase: PE loads as recorded, and after each strategy with no budget."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report import parts
from trimtab.report.figure import FigureKind
from trimtab.studies.balance.figures._shared import replayed_mark, strategy_colours
from trimtab.studies.replay.figures._shared import detail_title


def _rows(result: Result) -> pd.DataFrame | None:
    return result.tables.get("pe_loads")


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    axes = parts.panel(figure, height=2.0)
    ranked = pd.concat(_ranked(pes) for _, pes in rows.groupby("strategy", sort=False))
    lines = parts.lines(axes, ranked, x="rank", y="load", by="strategy", colours=strategy_colours(rows["strategy"]))
    axes.set(xlabel="PEs, from the heaviest", ylabel=f"Load ({result.summary['unit']})", title=detail_title(result))
    parts.whole_ticks(axes.xaxis)
    parts.legend(figure, lines.items())


def _ranked(pes: pd.DataFrame) -> pd.DataFrame:
    heaviest_first = pes.dropna().sort_values("load", ascending=False, kind="stable")
    return heaviest_first.assign(rank=range(1, len(heaviest_first) + 1))


KIND = FigureKind(_rows, _draw, order=4, mark=replayed_mark)

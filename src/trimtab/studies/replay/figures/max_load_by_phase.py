"""Causal replay: the maximum load in each phase, for each strategy's best setting, above the bound."""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.studies.balance.figures._shared import _by_phase, replayed_mark
from trimtab.studies.replay.totals import SETTING


def _by_phase_rows(result: Result) -> pd.DataFrame:
    totals, phases = result.tables["totals"], result.tables["phases"]
    rows = phases.merge(totals[[*SETTING, "total_time"]])[[*SETTING, "total_time", "phase", "max_load"]]
    bound = phases[phases["strategy"] != "recorded"].groupby("phase", as_index=False)["load_bound"].min()
    return pd.concat(
        [rows, bound.rename(columns={"load_bound": "max_load"}).assign(strategy="bound")], ignore_index=True
    )


def _best_by_phase(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    """Of each strategy's settings among the rows, the one with the least total."""
    best = rows.sort_values("total_time", kind="stable").drop_duplicates("strategy")[SETTING]
    labels = {
        row.strategy: f"{row.strategy}, period {row.period:.0f}" + f", {row.budget}" * (row.budget != "unlimited")
        for row in best.itertuples()
        if row.strategy not in ("none", "recorded", "bound")
    }
    _by_phase(figure, rows.merge(best), result, labels)


KIND = FigureKind(_by_phase_rows, _best_by_phase, order=1, mark=replayed_mark)

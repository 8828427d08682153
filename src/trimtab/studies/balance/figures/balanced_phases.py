"""Known loads: the maximum load of each phase before and after, above the bound."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.studies.balance.figures._shared import _by_phase, replayed_mark


def _balanced_rows(result: Result) -> pd.DataFrame:
    series = {"max_load_before": "recorded", "max_load": result.summary["strategy"], "load_bound": "bound"}
    table = result.tables["summary"]
    return pd.concat(table[["phase"]].assign(strategy=name, max_load=table[column]) for column, name in series.items())


KIND = FigureKind(_balanced_rows, _by_phase, order=1, mark=replayed_mark)

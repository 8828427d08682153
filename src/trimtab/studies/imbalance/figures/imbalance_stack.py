"""Imbalance over time in each family, utilisation, and the tasks. AVG is mean utilisation, IT how far the busiest
resource lies above it, and IP that as a share of the most possible. Dashes mark the worst interval.
"""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.figure import FigureKind
from trimtab.studies.imbalance.figures._marks import compat_mark
from trimtab.studies.imbalance.figures._panels import draw_stack
from trimtab.studies.imbalance.figures._rows import heat_map_rows, metric_rows, timeline_rows


def _rows(result: Result) -> pd.DataFrame:
    return pd.concat([metric_rows(result), heat_map_rows(result), timeline_rows(result)], ignore_index=True)


KIND = FigureKind(_rows, draw_stack, order=1, mark=compat_mark)

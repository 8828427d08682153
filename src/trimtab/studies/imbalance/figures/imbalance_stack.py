"""Imbalance over time, each worker's utilisation (the share of a step for which it is busy), and the tasks. AVG is the
mean utilisation, IT how far the busiest worker lies above it, and IP that as a share of the worst case. Red dashes mark
the worst interval.
"""

import numpy as np
import pandas as pd

from trimtab.model.result import Result
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.imbalance.figures._panels import draw_stack
from trimtab.studies.imbalance.figures._rows import has_no_ranks, heat_map_rows, metric_rows, timeline_rows

_INVISIBLE = 0.02


def _rows(result: Result) -> pd.DataFrame:
    return pd.concat(
        [_without_repeats(metric_rows(result)), heat_map_rows(result), timeline_rows(result)], ignore_index=True
    )


def _without_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop the families that repeat another. On resources of one type, the families come out the same to the eye."""
    shown: dict[str, np.ndarray] = {}
    for family, own in rows.groupby("panel", sort=False):
        values = own["value"].fillna(0).to_numpy()
        if all(np.abs(values - other).mean() > _INVISIBLE for other in shown.values()):
            shown[family] = values
    return rows[rows["panel"].isin(shown)]


KIND = FigureKind(_rows, draw_stack, order=11, in_report=has_no_ranks)

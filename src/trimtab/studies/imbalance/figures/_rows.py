"""The data of the figures over time. Each panel is cut to a size that can be drawn, however large the trace.

All panels have the same columns, so that they fit in one table. Its `panel` is a family of metrics, or one of these.
"""

import numpy as np
import pandas as pd

from trimtab.model.result import Result

HEAT_MAP = "heat map"
TIMELINE = "timeline"

_COLUMNS = ["panel", "name", "kind", "start_ms", "end_ms", "value"]
_MOST_ROWS = 128
_MOST_COLUMNS = 500


def _steps(result: Result) -> pd.DataFrame:
    """Return each step's times, and the column of the picture that it falls in."""
    steps = result.tables["metrics"].drop_duplicates("step").set_index("step")[["start_ms", "end_ms"]]
    columns = min(_MOST_COLUMNS, len(steps))
    return steps.assign(column=np.arange(len(steps)) * columns // len(steps))


def metric_rows(result: Result) -> pd.DataFrame:
    metrics = result.tables["metrics"]
    column = metrics["step"].map(_steps(result)["column"])
    means = metrics.groupby(["model", column], sort=False).agg(
        start_ms=("start_ms", "min"),
        end_ms=("end_ms", "max"),
        AVG=("avg", "mean"),
        IT=("it", "mean"),
        IP=("ip", "mean"),
    )
    rows = means.reset_index("model").rename(columns={"model": "panel"})
    return rows.melt(["panel", "start_ms", "end_ms"], var_name="name").reindex(columns=_COLUMNS)


def heat_map_rows(result: Result) -> pd.DataFrame:
    """Return the heat map's cells. Too many are averaged with their neighbours, under the first one's name."""
    steps = _steps(result)
    names = result.tables["resources"]["resource"]
    utilization = result.tables["utilization"]["utilization"].to_numpy().reshape(len(steps), len(names))

    row_count = min(_MOST_ROWS, len(names))
    first_of_row = np.arange(row_count) * len(names) // row_count
    resources_in_row = np.diff(first_of_row, append=len(names))
    row_means = np.add.reduceat(utilization, first_of_row, axis=1) / resources_in_row

    by_step = pd.DataFrame(row_means, index=steps.index, columns=names[first_of_row].rename("name"))
    by_column = by_step.groupby(steps["column"]).mean()
    times = steps.groupby("column").agg({"start_ms": "min", "end_ms": "max"})
    rows = by_column.melt(ignore_index=False).join(times)
    return rows.assign(panel=HEAT_MAP).reindex(columns=_COLUMNS)


def timeline_rows(result: Result) -> pd.DataFrame:
    rows = result.tables["timeline"].rename(columns={"resource": "name"})
    return rows.assign(panel=TIMELINE).reindex(columns=_COLUMNS)


def has_no_ranks(_: pd.DataFrame, result: Result) -> bool:
    """Return whether the trace is one of workers. Ranks have figures of their own, which say the same and more."""
    return "ranks" not in result.tables

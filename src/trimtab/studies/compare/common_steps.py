"""The runs' imbalance in steps of one width. Wider steps hide imbalance, so only equal ones compare."""

import math
from collections.abc import Mapping
from fractions import Fraction

import numpy as np
import pandas as pd

from trimtab.analysis.spread import spread_metrics
from trimtab.model.result import Result

MIN_STEPS = 5
"""A run with fewer has no course over time to show."""


def common_steps(runs: Mapping[str, Result]) -> pd.DataFrame | None:
    """In the narrowest step that each run's steps add up to. None if that is too wide for one of the runs."""
    widths = {name: Fraction(str(result.summary["step_ms"])) for name, result in runs.items()}
    common = Fraction(
        math.lcm(*(width.numerator for width in widths.values())),
        math.gcd(*(width.denominator for width in widths.values())),
    )
    if any(result.summary["run_ms"] < MIN_STEPS * common for result in runs.values()):
        return None
    by_run = {name: _joined(result, int(common / widths[name])) for name, result in runs.items()}
    return stacked(by_run).assign(step_ms=float(common))


def stacked(by_run: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return one table of all the runs, with the run's name as its first column."""
    return pd.concat(by_run, names=["run"]).reset_index("run").reset_index(drop=True)


def _joined(result: Result, steps_in_one: int) -> pd.DataFrame:
    steps = result.tables["metrics"].drop_duplicates("step")
    start_ms = steps["start_ms"].to_numpy()
    end_ms = steps["end_ms"].to_numpy()
    widths = (end_ms - start_ms)[:, None]
    busy_ms = result.tables["utilization"]["utilization"].to_numpy().reshape(len(steps), -1) * widths
    _, first = np.unique(steps["step"].to_numpy() // steps_in_one, return_index=True)
    metrics = spread_metrics(np.add.reduceat(busy_ms, first) / np.add.reduceat(widths, first))
    ends = np.maximum.reduceat(end_ms, first)
    return pd.DataFrame({"start_ms": start_ms[first], "end_ms": ends, "it": metrics["it"], "avg": metrics["avg"]})

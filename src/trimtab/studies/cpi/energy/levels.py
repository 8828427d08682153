"""Energy at each level of the clock, and which levels may be the one with the least."""

import math

import numpy as np
import pandas as pd

from trimtab.analysis.counts.groups import Rows, by_group
from trimtab.analysis.counts.runs import best_known_ghz, in_sweep, level_of, numbers
from trimtab.analysis.stats.estimates import Estimate, as_columns
from trimtab.analysis.stats.margins import FALSE_ALARM_RATE, margin, welch_margin
from trimtab.model.counts import TURBO, UNPINNED
from trimtab.studies.cpi.part import GroupedRuns

_UNITS = {"energy": "j", "time": "s", "energy_delay": "js"}
_EQUAL_WITHIN = 1e-9


def energy_part(grouped: GroupedRuns) -> dict[str, pd.DataFrame]:
    """Make the table energy, with a row for each group and level, if any energy was counted."""
    valid = grouped.valid
    table = by_group(valid[in_sweep(valid) & numbers(valid, "energy_j").notna()], grouped.keys, _energy_rows)
    return {"energy": table} if len(table) else {}


def _energy_rows(runs: pd.DataFrame) -> Rows:
    runs = runs.assign(energy=numbers(runs, "energy_j"), time=numbers(runs, "elapsed_s"))
    runs = runs.assign(energy_delay=runs["energy"] * runs["time"])
    levels = {str(name): at_level for name, at_level in runs.groupby(level_of(runs))}
    held = sorted(set(levels) - {UNPINNED}, key=lambda name: math.inf if name == TURBO else _mean_ghz(levels[name]))
    for name in [*held, *(set(levels) & {UNPINNED})]:
        at_level = levels[name]
        row: dict[str, object] = {"clock_level": name, "ghz": _mean_ghz(at_level), "runs": len(at_level)}
        for quantity, unit in _UNITS.items():
            row[f"{quantity}_{unit}"] = at_level[quantity].mean()
            row[f"{quantity}_margin_{unit}"] = margin(at_level[quantity].sem(), at_level[quantity].count() - 1)
        row["power_w"] = at_level["energy"].mean() / at_level["time"].mean()
        rivals = [levels[other] for other in held] if name in held else [at_level]
        yield row | _comparisons(at_level, rivals)


def _mean_ghz(runs: pd.DataFrame) -> float:
    return float(best_known_ghz(runs).mean())


def _comparisons(runs: pd.DataFrame, levels: list[pd.DataFrame]) -> dict[str, object]:
    """Return the ratios of `runs` to the highest of `levels`, which rise, and whether it may use the least."""
    comparisons = max(1, len(levels) - 1)
    row: dict[str, object] = {}
    for quantity in _UNITS:
        to_highest = ratio(runs[quantity], levels[-1][quantity], comparisons)
        if runs is levels[-1]:
            to_highest = Estimate(1)
        row |= as_columns({f"{quantity}_ratio": to_highest})
    for quantity in ("energy", "energy_delay"):
        to_others = [ratio(runs[quantity], other[quantity], comparisons) for other in levels]
        row[f"may_be_least_{quantity}"] = not any(each.low > 1 + _EQUAL_WITHIN for each in to_others)
    return row


def ratio(values: pd.Series, reference: pd.Series, comparisons: int) -> Estimate:
    """Return the ratio of the means, with Welch's interval for its logarithm.

    The least of several levels looks better than it is, so the risk is shared out over the comparisons.
    """
    samples = [values.dropna().to_numpy(), reference.dropna().to_numpy()]
    value = float(values.mean() / reference.mean())
    if min(map(len, samples)) < 2:
        return Estimate(value)
    variances = np.array([sample.var(ddof=1) / len(sample) / sample.mean() ** 2 for sample in samples])
    risk = FALSE_ALARM_RATE / comparisons
    factor = math.exp(welch_margin(variances, [len(sample) for sample in samples], 1 - risk / 2))
    return Estimate(value, value / factor, value * factor)

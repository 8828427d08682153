"""The value and the interval that stand for some repeats, and dividing them by a baseline."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.report.paper.data import as_names, require_column, selected
from trimtab.report.paper.declared import Declared

_CONFIDENCE = 0.95
QUANTILES = {"range": (0, 1), "iqr": (0.25, 0.75)}


def margin(groups: "pd.api.typing.SeriesGroupBy", interval: str) -> pd.Series:
    """Return sd, se, or Student's 95% margin. A bootstrap is far too narrow for two or three repeats."""
    from scipy.special import stdtrit

    if interval == "ci":
        return groups.sem() * stdtrit(groups.count().astype(float) - 1, (1 + _CONFIDENCE) / 2)
    return groups.std() if interval == "sd" else groups.sem()


def place_of(rows: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Return a number for each row, which those that agree in these columns share."""
    codes = [as_names(rows[name]).cat.codes.to_numpy() for name in columns] or [[0] * len(rows)]
    return pd.MultiIndex.from_arrays(codes).factorize()[0]


def estimates(rows: pd.DataFrame, value: str, places: Sequence[str], declared: Declared) -> pd.DataFrame:
    """Return each row's place's estimate, low and high. Without an interval, all three are the estimate."""
    place = place_of(rows, places)
    groups = rows[value].astype(float).groupby(place)
    middle = low = high = groups.agg(declared.estimator)
    if declared.interval in QUANTILES:
        low, high = map(groups.quantile, QUANTILES[declared.interval])
    elif declared.interval:
        low, high = (middle + sign * margin(groups, declared.interval) for sign in (-1, 1))
    elif declared.errors:
        low, high = _stated_ends(rows, value, place, declared.errors)
    found = pd.DataFrame({"estimate": middle, "low": low.fillna(middle), "high": high.fillna(middle)})
    return found.iloc[place].set_axis(rows.index)


def _stated_ends(rows: pd.DataFrame, value: str, place: np.ndarray, columns: Sequence[str]) -> list[pd.Series]:
    for name in columns:
        require_column("errors", name, rows.select_dtypes("number").columns)
    if len(set(place)) < len(place):
        raise InputError("errors: several rows share a place, each with its own; select one, or use `interval`")
    middle = rows[value].astype(float)
    ends = [rows[name].astype(float) for name in columns]
    low, high = ends if len(ends) == 2 else (middle - ends[0], middle + ends[0])
    if ((low > middle) | (high < middle)).any():
        raise InputError(f"errors: {value} lies outside its interval; give a margin, or the low end and then the high")
    return [end.set_axis(place).sort_index() for end in (low, high)]


def baselines(rows: pd.DataFrame, value: str, places: Sequence[str], declared: Declared) -> pd.Series:
    """Return each row's baseline: the estimate of the baseline's rows that agree with it in all else that is shown."""
    chosen = selected(rows, {name: [cell] for name, cell in declared.baseline.items()}, "baseline").index
    others = [name for name in places if name not in declared.baseline]
    place = pd.Series(place_of(rows, others), rows.index)
    found = place.map(rows[value][chosen].astype(float).groupby(place[chosen]).agg(declared.estimator))
    if (lacking := found.isna() | (found == 0)).any():
        where = ", ".join(f"{name} = {rows[name][lacking].iloc[0]}" for name in others) or "these rows"
        raise InputError(f"baseline: it has no value other than 0 for {where}; leave those rows out with select")
    return found

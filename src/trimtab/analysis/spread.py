"""The homogeneous imbalance metrics, which task traces, replays and cluster traces all report."""

import numpy as np

from trimtab.model.arrays import Floats


def spread_metrics(loads: Floats) -> dict[str, Floats]:
    """Return ip, it, std, avg and pi of each row. NaN loads are left out; an undefined metric is NaN."""
    known = ~np.isnan(loads)
    count = known.sum(axis=1)
    filled = loads if known.all() else np.where(known, loads, 0.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        peak = np.where(count > 0, filled.max(axis=1, initial=0.0), np.nan)
        mean = np.minimum(filled.sum(axis=1) / count, peak)  # rounding can lift a mean of equals above them
        others = np.where(count > 1, count - 1, np.nan)
        deviation = filled - mean[:, None]
        deviation[~known] = 0.0
        squares = np.einsum("ij,ij->i", deviation, deviation)
        return {
            "ip": (peak - mean) / peak * count / others,
            "it": peak - mean,
            "std": np.sqrt(squares / others),
            "avg": mean,
            "pi": peak / mean - 1,
        }

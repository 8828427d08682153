"""Telling cumulative counters from rates by their values, where no name says which they are."""

from collections.abc import Sequence

import numpy as np

from trimtab.readers.prometheus.file import Points

_RISING_SHARE = 0.9
"""A counter falls only when it is reset, and a level rate falls about as often as it rises."""
_NEARLY_IDLE_HZ = 1e7
"""Under 1% of one CPU's cycles."""


def are_counters(series: Sequence[Points]) -> bool:
    """Return whether these are counters. A rate under a growing load also rises, so three other signs then vote."""
    changes = [np.diff(points.values) for points in series]
    rises = sum(int((own > 0).sum()) for own in changes)
    falls = sum(int((own < 0).sum()) for own in changes)
    if rises <= _RISING_SHARE * (rises + falls):
        return False
    rising = [points for points, own in zip(series, changes, strict=True) if (own > 0).any()]
    has_fractions = any((points.values % 1).any() for points in series)
    return has_fractions + _falls_are_small(rising) + all(map(_is_too_slow_for_a_counter, rising)) < 2


def _falls_are_small(series: Sequence[Points]) -> bool:
    """A reset takes back many steps of growth, and noise less than one."""
    changes = [np.diff(points.values) for points in series]
    falls = np.concatenate([-own[own < 0] / np.median(own[own > 0]) for own in changes])
    return bool(len(falls) and np.median(falls) < 1)


def _is_too_slow_for_a_counter(points: Points) -> bool:
    """Tell whether the series would be busy as a rate, and nearly idle as a counter."""
    growth = np.diff(points.values).clip(min=0).sum()
    return bool(np.median(points.values) > _NEARLY_IDLE_HZ and growth < _NEARLY_IDLE_HZ * np.ptp(points.time_s))

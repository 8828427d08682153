"""What a measure is, as far as its name says: a time, a rate, or a number with bounds."""

import math
import re
from collections.abc import Collection

from trimtab.analysis.stats.means import UNBOUNDED, Bounds
from trimtab.studies.experiments.columns import OF_A_RECORDING

NOT_NEGATIVE = (0.0, math.inf)
_UNITS = {"s": "s", "sec": "s", "secs": "s", "seconds": "s", "ms": "ms", "us": "µs", "ns": "ns"}
_TIME = re.compile(rf"(.*_)?({'|'.join(_UNITS)}|time|runtime|walltime)(_per_(step|iteration))?", re.IGNORECASE)
_RATE = re.compile(r"(?P<work>.+)_per_(s|sec|second|ms|us|ns|minute|hour|day)|(.*_)?[kmgtp]?flops", re.IGNORECASE)
_SHARE_OR_SUM = re.compile(r"(^|_)(per(?!_(step|iteration)(_|$))|cpu|core|user|sys|sum)_", re.IGNORECASE)
"""A figure for each rank or atom, or one that is summed over CPUs, does not follow the speed of the whole."""
_PROGRESS = re.compile(r"(time_?)?steps?|iter(ation)?s?|cycles|frames|epochs|[fpnum]s|tau|days|years", re.IGNORECASE)


def unit_of(name: str) -> str:
    """Return the unit of a time, or nothing."""
    found = None if _RATE.fullmatch(name) else _TIME.fullmatch(name)
    return _UNITS.get(found[2].lower(), "") if found else ""


def bounds_of(name: str, metrics: Collection[str]) -> Bounds:
    if name in metrics:
        return NOT_NEGATIVE if _TIME.fullmatch(name) or _RATE.fullmatch(name) else UNBOUNDED
    return (0.0, 1.0) if name in OF_A_RECORDING else NOT_NEGATIVE


def shows_speed(name: str, maximise: bool, is_weak: bool) -> bool:
    """Tell whether an objective is the time that the problem takes, or the rate of all the work on it."""
    rate = _RATE.fullmatch(name)
    if not rate:
        return not maximise and bool(_TIME.fullmatch(name)) and not _SHARE_OR_SUM.search(name)
    work = rate["work"] or name
    # Where the problem grows, so does a step, and steps per second are no rate of work.
    return maximise and not _SHARE_OR_SUM.search(f"{work}_") and not (is_weak and _PROGRESS.fullmatch(work))

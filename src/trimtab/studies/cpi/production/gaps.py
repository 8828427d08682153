"""Which of a scope's intervals give a CPI to judge, and why the others do not.

The reasons in gaps.csv:
- gap: samples are missing. A counter's rise across a gap gives no CPI.
- counter reset: a counter fell.
- not counted: an event has no count, as when nothing ran.
- multiplexed: the counters ran under 99% of the interval. If half of a scope's intervals or more are so, they are
  used, and its basis is `estimated`.
- nearly idle: see IDLE_SHARE.
- ended: nothing was counted from here on. To perf, a cgroup that is gone looks like an idle one.
"""

from collections.abc import Iterator
from typing import TypedDict

import numpy as np

from trimtab.model.arrays import Ints
from trimtab.model.series import CountSeries, Mark, floats, is_mostly_multiplexed, multiplexed

IDLE_SHARE = 0.05
"""With less than this share of a busy interval's cycles, a CPI tells of cold caches and not of the workload."""
_BUSY_QUANTILE = 0.9
_ENDED_STEPS = 1.5
_STOPPING_S = 0.5
"""Each process has a perf of its own, and they do not all stop at one instant."""
_TIME_ROUNDING_S = 1e-3


class GapRow(TypedDict):
    """The columns of gaps.csv."""

    scope: str
    start_s: float
    end_s: float
    reason: str
    intervals: int  # the rows of samples.csv that it covers


def counts_of_cycles(series: CountSeries) -> list[str]:
    """Return which of cycles and ref_cycles the scope has. One that mostly lacks would cost the other its intervals."""
    known = {name: int((floats(series.rows[name]) > 0).sum()) for name in ("cycles", "ref_cycles")}
    return [name for name, intervals in known.items() if 2 * intervals >= max(known.values())]


def marks_of(series: CountSeries) -> Ints:
    rows = series.rows
    marks = rows["mark"].to_numpy(copy=True)
    cycles = [floats(rows[name]) for name in counts_of_cycles(series)]
    is_counted = np.all([counts > 0 for counts in (*cycles, floats(rows["instructions"]))], axis=0)
    is_multiplexed = multiplexed(rows)
    if is_mostly_multiplexed(rows):
        is_multiplexed &= ~is_counted
    marks[(marks == Mark.NONE) & is_multiplexed] = Mark.MULTIPLEXED
    marks[(marks == Mark.NONE) & ~is_counted] = Mark.NOT_COUNTED
    is_usable = marks == Mark.NONE
    if not is_usable.any():
        return marks
    busy = np.quantile(cycles[0][is_usable], _BUSY_QUANTILE)
    marks[is_usable & (cycles[0] < IDLE_SHARE * busy)] = Mark.NEARLY_IDLE
    last_alive = np.flatnonzero(marks != Mark.NOT_COUNTED)[-1]
    marks[last_alive + 1 :] = Mark.ENDED
    return marks


def gap_rows(series: CountSeries, marks: Ints) -> list[GapRow]:
    """Return the unjudged stretches in order of time. Neighbours with one reason make one row."""
    rows: list[GapRow] = []
    for start_s, end_s, mark, intervals in sorted(_unjudged_stretches(series, marks)):
        if rows and rows[-1]["reason"] == mark.words and start_s - rows[-1]["end_s"] < _TIME_ROUNDING_S:
            rows[-1]["end_s"] = end_s
            rows[-1]["intervals"] += intervals
        else:
            rows.append(
                GapRow(scope=series.scope, start_s=start_s, end_s=end_s, reason=mark.words, intervals=intervals)
            )
    return rows


def _unjudged_stretches(series: CountSeries, marks: Ints) -> Iterator[tuple[float, float, Mark, int]]:
    start_s = floats(series.rows["start_s"])
    time_s = floats(series.rows["time_s"])
    after_a_hole = np.append(False, start_s[1:] - time_s[:-1] > _TIME_ROUNDING_S)
    for row in np.flatnonzero(after_a_hole):
        yield time_s[row - 1], start_s[row], Mark.GAP, 0
    firsts = np.flatnonzero(np.append(True, np.diff(marks) != 0) | after_a_hole)
    for first, after in zip(firsts, np.append(firsts[1:], len(marks)), strict=True):
        if marks[first] != Mark.NONE:
            yield start_s[first], time_s[after - 1], Mark(marks[first]), after - first
    if series.end_s - time_s[-1] > max(_ENDED_STEPS * np.median(time_s - start_s), _STOPPING_S):
        yield time_s[-1], series.end_s, Mark.ENDED, 0

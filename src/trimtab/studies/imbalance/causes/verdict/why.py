"""Why the named rank is slow. A stretch of work lasts instructions x CPI / frequency, plus its time off the CPU."""

import math
from collections import defaultdict
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats
from trimtab.model.trace import COUNTS
from trimtab.studies.imbalance.causes.verdict.comparison import Comparison
from trimtab.studies.imbalance.causes.verdict.gains import Candidate

LEAST_COVERED = 0.9
"""A reading that covers less of the work is not used."""
LEAST_OF_THE_EXCESS = 0.5
"""Readings cover whole stretches. If the rank makes up for its slow kind with less of another, they cannot show why."""


class Why(StrEnum):
    MORE_WORK = "more_work"
    MORE_STALLS = "more_stalls"
    LOWER_FREQUENCY = "lower_frequency"
    OFF_CPU = "off_cpu"


UNEXPLAINED = "unexplained"
"""Time on the CPU that the counts do not account for. Without counts, that is all of it."""


class SlownessSplit(NamedTuple):
    why: Why | None
    table: pd.DataFrame


def explain(comparison: Comparison, cause: Candidate) -> SlownessSplit | None:
    """Compare the rank with the median of the others, over the rounds in which it is behind. None without readings."""
    rows = comparison.run.rows.tasks.rows
    if "cpu_ms" not in rows and "instructions" not in rows:
        return None
    totals, excess_ms = _totals(comparison, cause)
    has_cpu_time = "cpu_ms" in totals
    if not has_cpu_time:
        # Counts alone still show more work or more stalls. A slow clock then looks like time off the CPU.
        totals = totals.assign(cpu_ms=totals["work_ms"])
    own = totals.iloc[cause.rank]
    peers = totals.drop(index=cause.rank).median()
    table = split(own, peers, comparison.run.rows.ranks.counts_kernel and has_cpu_time)
    largest = table["why"][table["excess_ms"].idxmax()]
    is_clear = own["work_ms"] - peers["work_ms"] >= LEAST_OF_THE_EXCESS * excess_ms and largest != UNEXPLAINED
    if not has_cpu_time:
        table.loc[table["why"] == Why.OFF_CPU, ["excess_ms", "share", "rank", "peers"]] = math.nan
        table.loc[table["why"] == UNEXPLAINED, "measure"] = "work_ms"
        is_clear &= largest != Why.OFF_CPU
    return SlownessSplit(Why(largest) if is_clear else None, table) if is_clear or has_cpu_time else None


def _totals(comparison: Comparison, cause: Candidate) -> tuple[pd.DataFrame, float]:
    """Return work_ms and the usable readings by rank, in the rounds in which the rank is behind; and by how much."""
    excess_ms = 0.0
    work_ms = np.zeros(comparison.run.ranks)
    amounts: dict[str, Floats] = defaultdict(lambda: np.zeros_like(work_ms))
    unread: dict[str, Floats] = defaultdict(lambda: np.zeros_like(work_ms))
    for window in comparison.run:
        excess_ms += window.by_rank(comparison.savings(window, cause.path)[1])[cause.rank]
        is_behind = comparison.is_behind(window, cause.path, cause.rank)
        work_ms += window.rounds.sums(window.work)[is_behind].sum(axis=0)
        for totals, by_call in ((amounts, window.own.readings), (unread, window.own.unread_ms)):
            for name, values in by_call.items():
                totals[name] += window.rounds.sums(values)[is_behind].sum(axis=0)
    covered = {name: work_ms - unread[name] for name in amounts}
    usable = {
        name: amounts[name] * np.divide(work_ms, ms, out=np.zeros(len(ms)), where=ms > 0)
        for name, ms in covered.items()
        if (ms >= LEAST_COVERED * work_ms).all()
    }
    return pd.DataFrame({"work_ms": work_ms, **usable}), excess_ms


def split(own: pd.Series, peers: pd.Series, counts_kernel: bool = True) -> pd.DataFrame:
    """Return why, excess_ms, share, measure, rank and peers. The parts add up to the rank's excess.

    The factors of the CPU time share its excess as their logarithms do, which favours no order of them.
    """
    ours, theirs = (_measures(readings, counts_kernel) for readings in (own, peers))
    on_cpu = own["cpu_ms"] - peers["cpu_ms"]
    parts = dict.fromkeys(Why, math.nan)
    factors = [why for why in ours.keys() & theirs.keys() if why != Why.OFF_CPU]
    if factors:
        ratio = own["cpu_ms"] / peers["cpu_ms"]
        mean_ms = own["cpu_ms"] if math.isclose(ratio, 1) else on_cpu / math.log(ratio)
        for why in factors:
            sign = -1 if why == Why.LOWER_FREQUENCY else 1
            parts[why] = sign * mean_ms * math.log(ours[why][1] / theirs[why][1])
    parts[Why.OFF_CPU] = ours[Why.OFF_CPU][1] - theirs[Why.OFF_CPU][1]
    unknown = ("", math.nan)
    rows = [(why.value, ms, *ours.get(why, unknown), theirs.get(why, unknown)[1]) for why, ms in parts.items()]
    rows.append((UNEXPLAINED, on_cpu - sum(parts[why] for why in factors), "cpu_ms", own["cpu_ms"], peers["cpu_ms"]))
    table = pd.DataFrame(rows, columns=["why", "excess_ms", "measure", "rank", "peers"])
    excess = own["work_ms"] - peers["work_ms"]
    table.insert(2, "share", table["excess_ms"] / excess if excess > 0 else math.nan)
    return table


def _measures(readings: pd.Series, counts_kernel: bool) -> dict[Why, tuple[str, float]]:
    """Return the name and value of what each reason goes by."""
    measures = {Why.OFF_CPU: ("off_cpu_ms", readings["work_ms"] - readings["cpu_ms"])}
    instructions, cycles, ref_cycles = (readings.get(name, 0) if readings["cpu_ms"] > 0 else 0 for name in COUNTS)
    if instructions > 0:
        measures[Why.MORE_WORK] = ("instructions", instructions)
    if instructions > 0 and cycles > 0:
        measures[Why.MORE_STALLS] = ("cpi", cycles / instructions)
    if cycles > 0 and ref_cycles > 0:
        measures[Why.LOWER_FREQUENCY] = ("cycles_per_ref_cycle", cycles / ref_cycles)
    elif cycles > 0 and counts_kernel:  # otherwise time in the kernel would pass for a slow clock
        measures[Why.LOWER_FREQUENCY] = ("ghz", cycles / readings["cpu_ms"] / 1e6)
    return measures

"""Charm++'s GreedyRefineLB: the 225 candidates of release 6.10.2, and the single one of release 8.

Every comparison and rounding is the original's, flaws included; docs/balancers.md lists them.
"""

from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trimtab.balancers.balancer import Balancer, Placement
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy import lightest_first
from trimtab.jit import inlined, kernel
from trimtab.model.arrays import Floats, Ints
from trimtab.palette import SKY

_A = (1, 1.005, 1.01, 1.015, 1.02, 1.03, 1.04, 1.05, 1.06, 1.07, 1.08, 1.16, 1.2, 1.3)
_B = (1, 1.05, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.3, np.finfo(np.float32).max)
GRID = [(0.0, -1.0)] + [(float(np.float32(a)), float(np.float32(b))) for a in _A for b in _B]
POOL_TOLERANCE = 1.003

Heap = tuple[Any, Floats, Any]
"""The PE in each slot (from 1), its load, and the slot of each PE (0 if unavailable)."""


class _Progress(NamedTuple):
    heap: Heap
    chosen: Ints
    done: int
    peak: float
    migrations: int


class Candidates:
    """The candidates for one problem. They share the sort and the trial pass."""

    def __init__(self, problem: Problem) -> None:
        problem.require_solvable()
        pes, pinned = problem.pes, ~problem.migratable
        self.problem, self.order = problem, problem.by_decreasing_work
        self.work = problem.work[self.order]
        self.home = _homes(problem, self.order)
        self.speed = pes.speed.astype(np.float32).astype(float)
        base = pes.background.copy()
        np.add.at(base, problem.home[pinned], problem.load[pinned])
        self.top = float(base[pes.available].max())
        self.fresh = _heap(np.flatnonzero(pes.available), base, build=self.top > 0.001)
        trial = _copy(self.fresh)
        self.trial_peak = _trial(*trial, self.work, self.speed)
        self.after_trial = _heap(trial[0][1:], base, build=self.top > 0.001)

    def _start(self, rank: int) -> _Progress:
        heap = _copy(self.after_trial if rank else self.fresh)
        return _Progress(heap, np.empty(len(self.work), np.int32), 0, self.top, 0)

    def _advance(self, at: _Progress, rank: int, until_capped: bool = False) -> _Progress:
        a, b = GRID[rank]
        cap = max(self.trial_peak * a, at.peak if at.peak > self.top else 0.0)
        heap = _copy(at.heap)
        objects = self.work, self.home, at.chosen, at.done
        done, peak, moved = _assign(*heap, *objects, self.speed, cap, b, at.peak, until_capped)
        return _Progress(heap, at.chosen, done, peak, at.migrations + moved)

    def mapping(self, rank: int) -> Ints:
        mapping = self.problem.home.copy()
        mapping[self.order] = self._advance(self._start(rank), rank).chosen
        return mapping

    def _column(self, ranks: range) -> list[tuple[int, float, int]]:
        """Ranks of one B, by rising A. Until the cap first turns an object away, a larger A acts the same."""
        shared, results = self._start(ranks[0]), []
        for rank in ranks:
            shared = self._advance(shared, rank, until_capped=True)
            end = self._advance(shared, rank)
            results.append((rank, float(np.float32(end.peak)), end.migrations))
        return results

    def table(self, count: int = len(GRID), threads: int = 1) -> pd.DataFrame:
        """rank, max_load (the f32 peak) and migrations of the first `count` candidates."""
        count = min(count, len(GRID))
        columns = [range(1), *(range(first, count, len(_B)) for first in range(1, min(count, len(_B) + 1)))]
        with ThreadPoolExecutor(threads) as pool:
            results = sorted(result for column in pool.map(self._column, columns) for result in column)
        return pd.DataFrame(results, columns=["rank", "max_load", "migrations"])


def allowed_moves(objects: int, percent: float) -> int:
    """+LBPercentMoves in f32, which can lose one: 53 percent of 100 objects is 52."""
    return int(np.float32(objects) * np.float32(percent / 100))


def winner(candidates: pd.DataFrame, allowed: int) -> int:
    peak, migrations = candidates["max_load"].to_numpy(), candidates["migrations"].to_numpy()
    feasible = migrations <= allowed
    pool = np.flatnonzero(peak <= (peak[feasible].min() * POOL_TOLERANCE if feasible.any() else np.inf))
    return int(pool[np.lexsort((peak[pool], migrations[pool]))[0]])


def greedy_refine_v8(problem: Problem) -> Ints:
    problem.require_solvable()
    pes, order = problem.pes, problem.by_decreasing_work
    available = np.flatnonzero(pes.available)
    work, speed = problem.work, pes.speed
    if (speed == speed[0]).all():
        # The measured times themselves, untouched by a product and a quotient.
        work, speed = np.where(problem.home < 0, work / speed[0], problem.load), np.ones(len(pes))
    work32, speed32 = work[order].astype(np.float32), speed.astype(np.float32)
    start = (problem.pinned_load + pes.background).astype(np.float32)
    cap = lightest_first(work32, start, speed32, available)[1]
    mapping = problem.home.copy()
    heap = _heap(available, start, build=True)
    mapping[order] = _stay_under_cap(*heap, work32, _homes(problem, order), speed32, cap)
    return mapping


def _homes(problem: Problem, order: Ints) -> Ints:
    return np.where(problem.stranded(problem.home), -1, problem.home)[order].astype(np.int32)


def _heap(occupants: Ints, loads: Floats, build: bool) -> Heap:
    pes = np.concatenate([[0], occupants]).astype(np.uint32)
    slots = np.zeros(len(loads), np.uint32)
    slots[occupants] = np.arange(1, len(pes))
    heap = pes, loads[pes], slots
    if build:
        _build(*heap)
    return heap


def _copy(heap: Heap) -> Heap:
    return heap[0].copy(), heap[1].copy(), heap[2].copy()


@kernel
def _build(pes: Ints, keys: Floats, slots: Ints) -> None:
    count = len(pes) - 1
    for top in range(count // 2, 0, -1):
        slot, pe, key = top, pes[top], keys[top]
        while 2 * slot <= count:
            child = 2 * slot + (2 * slot < count and keys[2 * slot + 1] < keys[2 * slot])
            if not keys[child] < key:
                break
            pes[slot], keys[slot], slots[pes[child]] = pes[child], keys[child], slot
            slot = child
        pes[slot], keys[slot], slots[pe] = pe, key, slot


# Unsigned slots spare numba's test for negative indices, which is much of the inner loop.
_ONE = np.uint64(1)


@inlined
def _rise(pes: Ints, keys: Floats, slots: Ints, slot: Any, key: float) -> Any:
    while slot > _ONE and keys[slot >> _ONE] > key:
        parent = slot >> _ONE
        pe = pes[parent]
        pes[slot], keys[slot], slots[pe] = pe, keys[parent], slot
        slot = parent
    return slot


@inlined
def _sink(pes: Ints, keys: Floats, slots: Ints, slot: Any, key: float, last: Any) -> Any:
    """Sinks within the slots before `last`, whose key the caller has made infinite."""
    while slot + slot < last:
        left = slot + slot
        child = left + np.uint64(keys[left + _ONE] <= keys[left])
        if not keys[child] < key:
            break
        pe = pes[child]
        pes[slot], keys[slot], slots[pe] = pe, keys[child], slot
        slot = child
    return slot


@inlined
def _charge(pes: Ints, keys: Floats, slots: Ints, slot: Any, cost: float) -> float:
    """Add `cost` to the PE in `slot`, and return its new load."""
    last = np.uint64(len(pes) - 1)
    pe, load = pes[slot], keys[slot] + cost
    if slot != last:
        filler, key = pes[last], keys[last]
        keys[last] = np.inf
        hole = _rise(pes, keys, slots, slot, key)
        if hole == slot:
            hole = _sink(pes, keys, slots, slot, key, last)
        pes[hole], keys[hole], slots[filler] = filler, key, hole
    hole = _rise(pes, keys, slots, last, load)
    pes[hole], keys[hole], slots[pe] = pe, load, hole
    return load


@kernel
def _trial(pes: Ints, keys: Floats, slots: Ints, work: Floats, speed: Floats) -> float:
    peak = 0.0
    for amount in work:
        peak = max(peak, _charge(pes, keys, slots, _ONE, amount / speed[pes[1]]))
    return peak


@kernel
def _assign(
    pes: Ints, keys: Floats, slots: Ints, work: Floats, home: Ints, chosen: Ints, first: int,
    speed: Floats, cap: float, b: float, peak: float, until_capped: bool,
) -> tuple[int, float, int]:  # fmt: skip
    """Place objects from `first` on. Returns where it stopped, the peak, and the migrations it made."""
    migrations = 0
    for index in range(first, len(work)):
        slot, own = _ONE, home[index]
        if own >= 0:
            own_slot = np.uint64(slots[np.uint64(own)])
            if keys[own_slot] <= (keys[1] + 0.01) * b:
                if keys[own_slot] + work[index] <= cap:
                    slot = own_slot
                elif until_capped:
                    return index, peak, migrations
        pe = pes[slot]
        chosen[index] = pe
        migrations += np.int32(pe) != own
        load = _charge(pes, keys, slots, slot, work[index] / speed[pe])
        if load > peak:
            peak, cap = load, max(cap, load)
    return len(work), peak, migrations


@kernel
def _stay_under_cap(pes: Ints, keys: Floats, slots: Ints, work: Floats, home: Ints, speed: Floats, cap: float) -> Ints:
    chosen = np.empty(len(work), np.int32)
    for index in range(len(work)):
        slot, own = _ONE, home[index]
        if own >= 0 and keys[slots[own]] + work[index] / speed[own] <= cap:
            slot = np.uint64(slots[own])
        chosen[index] = pes[slot]
        cap = max(cap, _charge(pes, keys, slots, slot, work[index] / speed[pes[slot]]))
    return chosen


def _place(problem: Problem, limits: Limits, allowed: int | None) -> Placement:
    candidates = Candidates(problem)
    table = candidates.table(limits.candidates, limits.threads)
    rank = winner(table, len(problem.load) if allowed is None else allowed)
    return Placement(candidates.mapping(rank), table)


BALANCER = Balancer(
    "greedy-refine",
    _place,
    takes_budget=True,
    takes_candidates=True,
    colour=SKY,
    charm_options="+balancer GreedyRefineLB +LBPercentMoves {percent} (Charm++ 6.10)",
    share_of=lambda objects, percent: allowed_moves(objects, float(percent)),
)

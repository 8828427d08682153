"""The ranks' timeline and the critical path, at a size that can be drawn."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.run import ModelledRun
from trimtab.studies.imbalance.causes.model.waits import STATES, WORK, Stretches, Waiting, as_table, work_between
from trimtab.studies.imbalance.causes.model.window import Window
from trimtab.studies.imbalance.steps.timeline import SAMPLED_INSTANTS, SAMPLED_RESOURCES

MAX_EXACT_CALLS = 7_000
MAX_EXACT_PATH = 100_000
PATH_INSTANTS = 20_000


class _Cells:
    """Equal cells of the run, each with the rank and state at its middle."""

    def __init__(self, run: ModelledRun, count: int, rank: int) -> None:
        self._edges: Floats = np.linspace(run.begin, run.end, count + 1)
        self._middles = (self._edges[:-1] + self._edges[1:]) / 2
        self._rank: Ints = np.full(count, rank)
        self._state: Ints = np.full(count, STATES.index(WORK), np.int8)

    def paint(self, part: Stretches, first: int, past: int) -> None:
        """Take the stretches in this range, which are in order of time."""
        if past > first:
            low, high = np.searchsorted(self._middles, [part.start[first], part.end[past - 1]])
            at = first + np.searchsorted(part.start[first:past], self._middles[low:high], side="right") - 1
            inside = np.flatnonzero(self._middles[low:high] < part.end[at])
            self._rank[low + inside] = part.rank[at[inside]]
            self._state[low + inside] = part.state[at[inside]]

    def joined(self) -> Stretches:
        changes = np.flatnonzero(np.diff(self._state, prepend=-1) | np.diff(self._rank, prepend=-1))
        rank, edges = self._rank[changes], self._edges
        return Stretches(rank, self._state[changes], edges[changes], np.append(edges[changes[1:]], edges[-1]), rank)


class RankTimeline:
    """Collects what each rank does. If there is much, it takes a sample, which has `kept_ranks`."""

    def __init__(self, run: ModelledRun, kept_ranks: list[int]) -> None:
        self.is_sampled = run.calls > MAX_EXACT_CALLS
        ranks = np.union1d(np.linspace(0, run.ranks - 1, SAMPLED_RESOURCES).round(), kept_ranks).astype(np.int32)
        self._ranks = ranks if self.is_sampled else ranks[:0]
        self._cells = [_Cells(run, SAMPLED_INSTANTS, rank) for rank in self._ranks]
        self._parts: list[Stretches] = []

    def add(self, window: Window, waiting: Waiting) -> None:
        if not self.is_sampled:
            self._parts += [work_between(window, np.flatnonzero(window.is_main & ~window.is_first)), *waiting]
        for part in waiting:
            bounds = (np.searchsorted(part.rank, self._ranks, side=side) for side in ("left", "right"))
            for cells, first, past in zip(self._cells, *bounds, strict=True):
                cells.paint(part, first, past)

    def table(self) -> pd.DataFrame:
        table = as_table([*self._parts, *(cells.joined() for cells in self._cells)])
        return table.sort_values(["rank", "start_ms"], ignore_index=True)


class PathTimeline:
    def __init__(self, run: ModelledRun, stretches: int) -> None:
        self.is_sampled = stretches > MAX_EXACT_PATH
        self._cells = _Cells(run, PATH_INSTANTS, 0)
        self._parts: list[Stretches] = []

    def add(self, path: Stretches) -> None:
        if self.is_sampled:
            self._cells.paint(path, 0, len(path.rank))
        else:
            self._parts.append(path)

    def table(self) -> pd.DataFrame:
        return as_table([self._cells.joined()] if self.is_sampled else self._parts)


def with_names(stretches: pd.DataFrame, ranks: pd.Index) -> pd.DataFrame:
    return stretches.assign(
        rank=pd.Categorical.from_codes(stretches["rank"], ranks),
        state=pd.Categorical.from_codes(stretches["state"], STATES),
    )

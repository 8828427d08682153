"""What each kind of work on each rank costs the run."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.causes.model.call_paths import ROOT, Paths
from trimtab.studies.imbalance.causes.model.run import ModelledRun, Scenario
from trimtab.studies.imbalance.causes.model.run_replay import RunReplay
from trimtab.studies.imbalance.causes.model.window import Window
from trimtab.studies.imbalance.causes.verdict.comparison import Comparison

ALL_RANKS = -1
LEAST_PATH = 0.005
"""A call path that takes less of the run on every rank is not looked at."""
MOST_PATHS = 100
MOST_OUTERMOST_PATHS = 12
REPLAYED_CALLS = 5_000_000
FEWEST_REPLAYS = 16
"""Together these keep the cost linear in ranks. The replays go to the rows with the largest bound."""
MOST_OF_THE_EXCESS = 0.75
"""A callee with this share of its caller's excess is the better answer."""
THE_SAME_TIME = 0.9
"""A callee with this share of its caller's time says nothing that its caller does not."""
RANKS_LOOKED_INTO = 8


class _Excess(NamedTuple):
    """Of one call path. The arrays are by rank."""

    time_ms: Floats
    excess_ms: Floats
    critical_ms: Floats
    bound_ms: Floats
    """The excess on the critical path. No fix can shorten that path, and so the run, by more."""


class Candidate(NamedTuple):
    rank: int
    path: int
    gain_ms: float


@dataclass(frozen=True, eq=False)
class Gains:
    comparison: Comparison
    replay: RunReplay
    _excess_of_path: dict[int, _Excess] = field(default_factory=dict, init=False)

    @property
    def run(self) -> ModelledRun:
        return self.comparison.run

    @property
    def paths(self) -> Paths:
        return self.run.paths

    @cached_property
    def _looked_at(self) -> Flags:
        time = self.run.time_by_path
        most_on_a_rank = np.zeros(len(self.paths.total_ms))
        np.maximum.at(most_on_a_rank, time.index.to_numpy() // self.run.ranks, time.to_numpy())
        size = self.paths.tree.with_descendants(most_on_a_rank)
        is_chosen = np.zeros(len(size), bool)
        is_chosen[np.argsort(-size, kind="stable")[:MOST_PATHS]] = True
        return is_chosen & (size >= LEAST_PATH * self.run.run_ms)

    def _children(self, path: int) -> list[int]:
        children = self.paths.tree.children(path)
        return children[self._looked_at[children]].tolist()

    def excess(self, path: int) -> _Excess:
        if path not in self._excess_of_path:
            by_rank = np.zeros((len(_Excess._fields), self.run.ranks))
            for window in self.run:
                time, saving = self.comparison.savings(window, path)
                critical = np.flatnonzero(self.replay.critical_path(window)[1])
                by_rank[:2] += [window.by_rank(ms) for ms in (time, saving)]
                by_rank[2:] += [np.bincount(window.rank[critical], ms[critical], window.ranks) for ms in (time, saving)]
            self._excess_of_path[path] = _Excess._make(by_rank)
        return self._excess_of_path[path]

    def _bound(self, path: int, rank: int) -> float:
        # A pipeline's critical path takes a few of a worker's microbatches, and after a fix it takes others.
        has_transfers = self.run.whole and len(self.run.whole.model.calls.transfers)
        bounds = self.excess(path).excess_ms if has_transfers else self.excess(path).bound_ms
        return float(bounds.sum() if rank == ALL_RANKS else bounds[rank])

    @cached_property
    def outermost(self) -> list[int]:
        """The paths just below the frames that all work shares; ROOT too, if they leave work out or are several."""
        path = ROOT
        while len(children := self._children(path)) == 1 and self.paths.is_shared_by_all(children[0]):
            path = children[0]
        if not children:
            return [path]
        children.sort(key=lambda child: -self.paths.total_ms[child])
        return [ROOT, *children[:MOST_OUTERMOST_PATHS]]

    def _telling_path(self, rank: int) -> int:
        """Return the call path with most of the rank's excess, no deeper than it takes to leave other work out."""
        chain = [self.outermost[0]]
        children = self.outermost[1:]
        while children:
            best = max(children, key=lambda child: self._bound(child, rank))
            if self._bound(best, rank) <= MOST_OF_THE_EXCESS * self._bound(chain[-1], rank):
                break
            chain.append(best)
            children = self._children(best)
        total = self.paths.total_ms
        return next(path for path in chain[1:] or chain if total[chain[-1]] >= THE_SAME_TIME * total[path])

    def largest_part(self, cause: Candidate) -> tuple[int, float] | None:
        """Return the kind that holds more of the cause than any other, and its share, if no kind holds most of it."""
        if cause.path != ROOT or len(self.outermost) == 1:
            return None
        path = max(self.outermost[1:], key=lambda child: self._bound(child, cause.rank))
        of_all = self._bound(ROOT, cause.rank)
        return (path, min(1.0, self._bound(path, cause.rank) / of_all)) if of_all else None

    @cached_property
    def _suspects(self) -> dict[int, int]:
        """The telling path of the ranks with the most excess on the critical path, and of all ranks at once."""
        bounds = np.max([self.excess(path).bound_ms for path in self.outermost], axis=0)
        ranks = np.argsort(-bounds, kind="stable")[:RANKS_LOOKED_INTO]
        return {int(rank): self._telling_path(rank) for rank in [*ranks[bounds[ranks] > 0], ALL_RANKS]}

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of rank, path, gain_ms and critical_ms, the largest gain first."""
        rows = self._with_gains(self._rows_worth_showing())
        # Of gains that differ only by rounding, the one that says most comes first.
        keys = {
            "gain": -(rows["gain_ms"] / self.run.run_ms).round(9),
            "of_all": rows["rank"] == ALL_RANKS,
            "root": rows["path"] == ROOT,
            "critical": -rows["critical_ms"],
        }
        return rows.loc[pd.DataFrame(keys).sort_values(list(keys)).index]

    def _rows_worth_showing(self) -> pd.DataFrame:
        frames = []
        for path in dict.fromkeys([*self._suspects.values(), *self.outermost]):
            excess = self.excess(path)
            columns = {name: np.append(values, values.sum()) for name, values in excess._asdict().items()}
            frames.append(pd.DataFrame({"rank": [*range(self.run.ranks), ALL_RANKS], "path": path, **columns}))
        rows = pd.concat(frames, ignore_index=True).query("time_ms > 0")
        rows = rows.assign(is_suspect=rows["rank"].map(self._suspects) == rows["path"])
        if len(self.outermost) > 1:  # all of a rank's work would only repeat the row of the kind that is to blame
            rows = rows[rows["is_suspect"] | (rows["path"] != ROOT)]
        return rows

    def _with_gains(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add gain_ms, by replays. A row that might gain, and is not among those replayed, gets NaN."""
        rows = rows.sort_values(["is_suspect", "bound_ms"], ascending=False, kind="stable")
        rows["gain_ms"] = np.where(rows["bound_ms"] > 0, np.nan, 0.0)
        replays = max(FEWEST_REPLAYS, REPLAYED_CALLS // self.run.calls)
        for path, own in rows[rows["bound_ms"] > 0].head(replays).groupby("path"):
            rows.loc[own.index, "gain_ms"] = self._gains(path, own["rank"].to_numpy())
        return rows

    def _gains(self, path: int, ranks: Ints) -> list[float]:
        saves = (np.arange(self.run.ranks)[:, None] == ranks) | (ranks == ALL_RANKS)
        lengths = self.replay.predicted_with_savings(lambda window: self.comparison.savings(window, path)[1], saves)
        return [max(0.0, round(self.replay.run_ms - ms, 9)) for ms in lengths]

    def mended(self, rank: int, path: int) -> Scenario:
        """Cut the path on this rank, or on all, to its median on the other ranks."""

        def work(window: Window) -> Floats:
            own = slice(None) if rank == ALL_RANKS else slice(window.firsts[rank], window.lasts[rank] + 1)
            left = window.work.copy()
            left[own] -= self.comparison.savings(window, path)[1][own]
            return left

        return work

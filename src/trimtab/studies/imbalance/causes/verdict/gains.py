"""What each kind of work on each rank costs the run, and which of them is the cause."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS
from trimtab.model.arrays import Flags, Floats
from trimtab.studies.imbalance.causes.model.call_paths import ROOT, Work
from trimtab.studies.imbalance.causes.model.intervals import sums
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.verdict import rounds as by_round

ALL_RANKS = -1
LEAST_GAIN = 0.01
"""A smaller share of the run is no cause, however steady."""
NOISE_MARGIN = 2
"""Real noise has longer tails than the normal noise that the estimate assumes."""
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
CLEAR_LEAD = 1.5
"""A rank that is not steadily slow is named only with this many times the gain of the next."""
ONE_STALL = 0.75
"""A round with this share of a rank's excess is a stall, which another run may not have."""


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


class Verdict(NamedTuple):
    cause: Candidate | None
    slow_ranks: list[int]
    """For a cause with no rank: those that are steadily slow in it. None are where the slow rank changes."""
    noise_ms: float
    rounds: int


@dataclass(frozen=True, eq=False)
class Gains:
    model: RunModel
    work: Work
    is_critical: Flags
    """By call, for the work before it."""
    _excess_of_path: dict[int, _Excess] = field(default_factory=dict, init=False)

    @cached_property
    def rounds(self) -> by_round.Rounds:
        return by_round.rounds_of(self.model)

    @cached_property
    def _looked_at(self) -> Flags:
        work = self.work
        cell, pairs = pd.factorize(work.path.astype(np.int64) * self.rounds.ranks + self.model.calls.rank[work.call])
        most_on_a_rank = np.zeros(len(work.tree.parent))
        np.maximum.at(most_on_a_rank, pairs // self.rounds.ranks, np.bincount(cell, work.length))
        size = work.tree.with_descendants(most_on_a_rank)
        is_chosen = np.zeros(len(size), bool)
        is_chosen[np.argsort(-size, kind="stable")[:MOST_PATHS]] = True
        return is_chosen & (size >= LEAST_PATH * self.model.replay.run_ms)

    def _children(self, path: int) -> list[int]:
        children = self.work.tree.children(path)
        return children[self._looked_at[children]].tolist()

    def _time_by_call(self, path: int) -> Floats:
        inside = self.work.tree.subtree(path)[self.work.path]
        return sums(self.work.call, self.work.length * inside, len(self.model.calls))

    def _by_round(self, time_by_call: Floats) -> Floats:
        return self.rounds.totals(np.arange(len(time_by_call)), time_by_call)

    def _savings(self, path: int) -> tuple[Floats, Floats]:
        """Return, by call, the path's time, and what it would save at the median of the other ranks in that round."""
        time = self._time_by_call(path)
        totals = self._by_round(time)
        excess = (totals - by_round.median_of_the_others(totals)).clip(0)
        share = np.divide(excess, totals, out=np.zeros_like(totals), where=totals > 0)
        return time, time * share.ravel()[self.rounds.cell]

    def excess_by_round(self, path: int) -> Floats:
        """Return a rounds x ranks array: how much longer the path took than its median on the other ranks."""
        return self._by_round(self._savings(path)[1])

    def even_ms(self) -> float:
        """Return the replay with each round's work shared out evenly among the ranks."""
        calls = self.model.calls
        cell = self.rounds.cell
        totals = self._by_round(calls.work)
        # A rank with no work in a round gets its share before each of that round's calls alike.
        weight = np.where(totals.ravel()[cell] > 0, calls.work, calls.is_main & ~calls.is_first)
        weights = self._by_round(weight)
        mean = totals.sum(axis=1, keepdims=True) / (weights > 0).sum(axis=1, keepdims=True).clip(1)
        factor = np.divide(mean, weights, out=np.zeros_like(weights), where=weights > 0)
        return self.model.replay.predicted_ms(weight * factor.ravel()[cell])

    def excess(self, path: int) -> _Excess:
        if path not in self._excess_of_path:
            time, saving = self._savings(path)
            columns = (time, saving, time * self.is_critical, saving * self.is_critical)
            by_rank = (np.bincount(self.model.calls.rank, column, self.rounds.ranks) for column in columns)
            self._excess_of_path[path] = _Excess._make(by_rank)
        return self._excess_of_path[path]

    def _bound(self, path: int, rank: int) -> float:
        bounds = self.excess(path).bound_ms
        return float(bounds.sum() if rank == ALL_RANKS else bounds[rank])

    @cached_property
    def _outermost(self) -> list[int]:
        """The paths just below the frames that all work shares; ROOT too, if they leave work out or are several."""
        path = ROOT
        while len(children := self._children(path)) == 1 and self.work.is_shared_by_all(children[0]):
            path = children[0]
        if not children:
            return [path]
        children.sort(key=lambda child: -self.work.total_ms[child])
        return [ROOT, *children[:MOST_OUTERMOST_PATHS]]

    def _telling_path(self, rank: int) -> int:
        """Return the call path with most of the rank's excess, no deeper than it takes to leave other work out."""
        chain = [self._outermost[0]]
        children = self._outermost[1:]
        while children:
            best = max(children, key=lambda child: self._bound(child, rank))
            if self._bound(best, rank) <= MOST_OF_THE_EXCESS * self._bound(chain[-1], rank):
                break
            chain.append(best)
            children = self._children(best)
        total = self.work.total_ms
        return next(path for path in chain[1:] or chain if total[chain[-1]] >= THE_SAME_TIME * total[path])

    def largest_part(self, cause: Candidate) -> tuple[int, float] | None:
        """Return the kind that holds more of the cause than any other, and its share, if no kind holds most of it."""
        if cause.path != ROOT or len(self._outermost) == 1:
            return None
        path = max(self._outermost[1:], key=lambda child: self._bound(child, cause.rank))
        return path, min(1.0, self._bound(path, cause.rank) / self._bound(ROOT, cause.rank))

    @cached_property
    def _suspects(self) -> dict[int, int]:
        """The telling path of the ranks with the most excess on the critical path, and of all ranks at once."""
        bounds = np.max([self.excess(path).bound_ms for path in self._outermost], axis=0)
        ranks = np.argsort(-bounds, kind="stable")[:RANKS_LOOKED_INTO]
        return {int(rank): self._telling_path(rank) for rank in [*ranks[bounds[ranks] > 0], ALL_RANKS]}

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of rank, path, gain_ms and critical_ms, the largest gain first."""
        rows = self._with_gains(self._rows_worth_showing())
        # Of gains that differ only by rounding, the one that says most comes first.
        keys = {
            "gain": -(rows["gain_ms"] / self.model.replay.run_ms).round(9),
            "of_all": rows["rank"] == ALL_RANKS,
            "root": rows["path"] == ROOT,
            "critical": -rows["critical_ms"],
        }
        return rows.loc[pd.DataFrame(keys).sort_values(list(keys)).index]

    def _rows_worth_showing(self) -> pd.DataFrame:
        frames = []
        for path in dict.fromkeys([*self._suspects.values(), *self._outermost]):
            excess = self.excess(path)
            columns = {name: np.append(values, values.sum()) for name, values in excess._asdict().items()}
            frames.append(pd.DataFrame({"rank": [*range(self.rounds.ranks), ALL_RANKS], "path": path, **columns}))
        rows = pd.concat(frames, ignore_index=True).query("time_ms > 0")
        rows = rows.assign(is_suspect=rows["rank"].map(self._suspects) == rows["path"])
        if len(self._outermost) > 1:  # all of a rank's work would only repeat the row of the kind that is to blame
            rows = rows[rows["is_suspect"] | (rows["path"] != ROOT)]
        return rows

    def _with_gains(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Add gain_ms, by replays. A row that might gain, and is not among those replayed, gets NaN."""
        rows = rows.sort_values(["is_suspect", "bound_ms"], ascending=False, kind="stable")
        rows["gain_ms"] = np.where(rows["bound_ms"] > 0, np.nan, 0.0)
        replays = max(FEWEST_REPLAYS, REPLAYED_CALLS // len(self.model.calls))
        for path, own in rows[rows["bound_ms"] > 0].head(replays).groupby("path"):
            saving = self._savings(path)[1]
            rows.loc[own.index, "gain_ms"] = [self._gain(saving, rank) for rank in own["rank"]]
        return rows

    def _gain(self, saving: Floats, rank: int) -> float:
        calls = self.model.calls
        if rank != ALL_RANKS:
            saving = saving * (calls.rank == rank)
        replay = self.model.replay
        return max(0.0, round(replay.run_ms - replay.predicted_ms(calls.work - saving), 9))

    def _steady_lead_ms(self, path: int, ranks: list[int]) -> list[float]:
        times = self._by_round(self._time_by_call(path))
        if not times.any():
            return [0.0] * len(ranks)
        times = times[by_round.working_rounds(times)]
        lead = times - by_round.median_of_the_others(times)
        comparisons = self.rounds.ranks * len(self._outermost)
        return [by_round.steady_lead_ms(lead[:, rank], comparisons) for rank in ranks]

    def verdict(self, unmatched_ms: float) -> Verdict:
        """Choose the cause. `unmatched_ms` of the critical path may hide a cause, so a smaller gain is none."""
        all_work = self._by_round(self.model.calls.work)
        least = max(LEAST_GAIN * self.model.replay.run_ms, unmatched_ms)
        noise = max(least, NOISE_MARGIN * by_round.noise_ms(all_work))
        rounds = int(by_round.working_rounds(all_work).sum())
        if rounds >= by_round.MIN_ROUNDS:  # with fewer, no smaller cause could prove steady
            noise = max(noise, OCCASIONAL_DELAYS * self.model.replay.run_ms)
        suspects = self.table[self.table["is_suspect"]]
        found = [Candidate(*row) for row in suspects[["rank", "path", "gain_ms"]].itertuples(index=False)]
        of_all = next((one for one in found if one.rank == ALL_RANKS), Candidate(ALL_RANKS, ROOT, 0.0))
        alone = [one for one in found if one.rank != ALL_RANKS]
        if alone and self._stands_out(alone, of_all, least, noise):
            return Verdict(alone[0], [], noise, rounds)
        slow_ranks = self._steadily_slow(of_all.path, least) if of_all.gain_ms > least else []
        if of_all.gain_ms > noise or len(slow_ranks) > 1:
            return Verdict(of_all, slow_ranks, noise, rounds)
        return Verdict(None, [], noise, rounds)

    def stall_ms(self, verdict: Verdict) -> float | None:
        """Return how far into the run the stall begins, if the cause is one rank in one round."""
        cause = verdict.cause
        if cause is None or cause.rank == ALL_RANKS or verdict.rounds < by_round.MIN_ROUNDS:
            return None
        calls = self.model.calls
        saving = np.where(calls.rank == cause.rank, self._savings(cause.path)[1], 0)
        if self._by_round(saving).max() < ONE_STALL * saving.sum():
            return None
        return float(calls.end[saving.argmax() - 1] - self.model.replay.begin)

    def _stands_out(self, alone: list[Candidate], of_all: Candidate, least: float, noise: float) -> bool:
        """Return whether the first rank gives most of the gain. Of two that take turns, one always gives half."""
        first, *others = alone
        if first.gain_ms <= least:
            return False
        if first.gain_ms > max(noise, of_all.gain_ms / 2, *(CLEAR_LEAD * other.gain_ms for other in others)):
            return True
        # A steady lead is real even where each round's noise is larger.
        return first.gain_ms > (of_all.gain_ms - noise) / 2 and self._is_steady(first, least)

    def _is_steady(self, candidate: Candidate, least: float) -> bool:
        return self._steady_lead_ms(candidate.path, [candidate.rank])[0] > least

    def _steadily_slow(self, path: int, least: float) -> list[int]:
        """Return the ranks that are steadily slow in this path, the slowest first."""
        excess = self.excess(path).excess_ms
        ranks = [rank for rank in np.argsort(-excess, kind="stable").tolist() if excess[rank] > least]
        return [rank for rank, lead in zip(ranks, self._steady_lead_ms(path, ranks), strict=True) if lead > least]

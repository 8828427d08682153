"""The lowest load within a budget, found so that a larger budget never does worse.

A search at the budget itself may be lucky with 100 migrations and unlucky with 101. So the searches are made at fixed
budgets, the rungs, each twice the one before. A rung takes the best of its own search and those below it. A budget
between two rungs is reached by halving, and each midpoint's load is held between those of its two ends.

The rule to keep: the budget may decide whether a search is made, but never what that search does.
"""

from bisect import bisect_right

from trimtab.balancers.strategies.trim.exhaust import MOST_OBJECTS
from trimtab.balancers.strategies.trim.instance import Scored
from trimtab.balancers.strategies.trim.targets import PRECISION, TARGET_SLACK, Targets

RESOLUTION = 3e-4
"""Halving ends when the two ends' loads are within this share. A smaller one takes more searches."""
PES_AT_FULL_EFFORT = 32
"""Fewer PEs need fewer steps, so their searches get less effort. That pays for making several."""
PACKING_DIGITS = 8
"""One packing is cheap, so it is tried at every budget that has this many binary digits and then zeros."""


class Ladder:
    def __init__(self, targets: Targets, effort: int, saving_effort: int) -> None:
        self.targets = targets
        self.effort = effort * min(len(targets.instance.base), PES_AT_FULL_EFFORT) // PES_AT_FULL_EFFORT
        self.saving_effort = saving_effort
        bounds = targets.bounds
        self.forced = bounds.forced
        self.level_off = min(bounds.migrations(bounds.floor), targets.count)  # here the bound stops falling
        self.rungs = _rungs(self.forced, self.level_off, targets.count)
        self.resolution = PRECISION if targets.count <= MOST_OBJECTS else RESOLUTION
        self._searched: dict[int, Scored] = {}

    def lowest_load(self, budget: int) -> Scored:
        """Return the best of the halving, the top rung's placement and the packings. None rises with the budget."""
        targets = self.targets
        packing_budget = self._packing_budget(budget)
        best = self._with_packing(targets.start, packing_budget)
        if targets.may_beat(best, budget):
            best = best.or_better(self._by_halving(budget), budget)
        if budget >= self.level_off and targets.may_beat(best, budget):
            # A search with room to move often finds what a tight one misses, and then needs few migrations.
            best = best.or_better(self._at_rung(targets.count), budget)
        while packing_budget > self.forced and targets.may_beat(best, packing_budget - 1):
            packing_budget = self._packing_budget(packing_budget - 1)
            best = self._with_packing(best, packing_budget)
        return best

    def _packing_budget(self, budget: int) -> int:
        """Return the largest budget up to `budget` at which a packing is tried."""
        return max(self.forced, _rounded_down(min(budget, self.level_off)))

    def _with_packing(self, best: Scored, budget: int) -> Scored:
        return best.or_better(self.targets.packed_at_bound(budget), budget)

    def _by_halving(self, budget: int) -> Scored:
        at = bisect_right(self.rungs, budget) - 1
        low = self.rungs[at]
        at_low = self._best_up_to(at)
        if low == budget:
            return at_low
        high = self.rungs[at + 1]
        if self._is_level(at_low, self.targets.bound(high)):
            return at_low
        at_high = at_low.or_better(self._at_rung(high), high)

        while low < budget < at_high.moves and not self._is_level(at_low, at_high.load):
            middle = (low + high) // 2
            at_middle = at_low.or_better(self._search(middle, not_below=at_high.load), middle)
            if middle <= budget:
                low = middle
                at_low = at_middle
            else:
                high = middle
                at_high = at_middle
        return at_low.or_better(at_high, budget)

    def _best_up_to(self, top: int) -> Scored:
        """Return the best of the rungs' searches. Those are left out that the bound proves cannot win."""
        best = self.targets.start
        for rung in reversed(self.rungs[: top + 1]):
            if not self.targets.may_beat(best, rung):
                break
            best = best.or_better(self._at_rung(rung), rung)
        return best

    def _at_rung(self, rung: int) -> Scored:
        if rung not in self._searched:
            self._searched[rung] = self._search(rung)
        return self._searched[rung]

    def _search(self, budget: int, not_below: float = 0.0) -> Scored:
        """Return the lowest load, and then fewer migrations, which can lower the load a little more."""
        lowest = self.targets.lowest_load(budget, self.effort, not_below)
        thrifty = self.targets.fewest_moves(lowest.load * TARGET_SLACK, lowest, budget, self.saving_effort)
        return thrifty if thrifty is not None and thrifty.load >= not_below else lowest

    def _is_level(self, known: Scored, lower_load: float) -> bool:
        return known.load <= lower_load * (1 + self.resolution)


def _rungs(forced: int, level_off: int, count: int) -> list[int]:
    """Return halves and doubles of `level_off`, from the least budget to the most."""
    digits = range(count.bit_length())
    halves = [level_off >> digit for digit in digits]
    doubles = [max(level_off, 1) << digit for digit in digits]
    between = {rung for rung in halves + doubles if forced < rung < count}
    return sorted({forced, *between, count})


def _rounded_down(budget: int) -> int:
    zeros = max(0, budget.bit_length() - PACKING_DIGITS)
    return budget >> zeros << zeros

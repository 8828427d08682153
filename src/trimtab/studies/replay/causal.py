"""Causal replay: a placement is decided on one phase's loads and scored on the phases after it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trimtab.balancers.balancer import Balancer
from trimtab.balancers.bounds import load_floor
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy import rehome
from trimtab.model.arrays import Flags, Ints
from trimtab.model.loads import FOREIGN, Phase
from trimtab.spread import spread_metrics
from trimtab.studies.balance.known_loads import memory_of, pushed_over


@dataclass(frozen=True)
class Setting:
    balancer: Balancer
    period: int = 1
    limits: Limits = field(default_factory=Limits)

    @property
    def strategy(self) -> str:
        return self.balancer.name

    @property
    def labels(self) -> dict[str, Any]:
        return {"strategy": self.strategy, "period": self.period, "budget": self.limits.budget_label}


@dataclass(frozen=True)
class Step:
    """A phase, with what ties it to the one before. Every setting shares one."""

    phase: Phase
    problem: Problem
    earlier_object: Ints  # each object's position in the previous phase, or -1
    later_pe: Ints  # each previous PE's position in this phase, or -1

    @classmethod
    def after(cls, previous: "Step | None", phase: Phase, problem: Problem) -> "Step":
        if previous is None:
            return cls(phase, problem, np.full(len(phase.objects), -1), np.empty(0, int))
        before = previous.phase
        position = np.minimum(np.searchsorted(phase.pes.ids, before.pes.ids), len(phase.pes) - 1)
        later_pe = np.where(phase.pes.ids[position] == before.pes.ids, position, -1)
        return cls(phase, problem, before.objects.get_indexer(phase.objects), later_pe)


class Replayer:
    """Carries one setting through the trace. `view` is what the balancer is shown of the true costs."""

    def __init__(self, setting: Setting, view: Callable[[Problem], Problem] = lambda problem: problem) -> None:
        self.setting, self.view = setting, view
        self.previous: Step | None = None
        self.mapping: Ints = np.empty(0, np.int32)
        self.phases_run = 0

    def run(self, step: Step, capacity: float | None = None) -> dict[str, Any]:
        """Run the phase, and return its row of phases.csv."""
        decided, booked = self._decide()
        mapping, forced = self._carry(step, decided)
        booked["migrations"] += int(forced.sum())
        booked["memory_moved"] += memory_of(step.phase, forced)
        self.previous, self.mapping, self.phases_run = step, mapping, self.phases_run + 1
        loads = step.problem.pe_loads(mapping)
        loads = loads[~np.isnan(loads)]
        metrics = {name: float(value[0]) for name, value in spread_metrics(loads[None, :]).items()}
        return {
            "strategy": self.setting.strategy,
            "phase": step.phase.id,
            "max_load": float(loads.max()),
            "mean_load": metrics.pop("avg"),
            **booked,
            **self.setting.labels,
            # No balancer acts before the first phase, and a recording may use PEs that no balancer can.
            "load_bound": min(
                float(loads.max()), load_floor(step.problem.moved_to(mapping)) if self.phases_run > 1 else np.inf
            ),
            **metrics,
            "crossing_bytes": _crossing_bytes(step.phase, mapping),
            "over_capacity": pushed_over(step.phase, step.problem, mapping, capacity),
            "coverage": step.phase.coverage,
        }

    def _decide(self) -> tuple[Ints, dict[str, Any]]:
        """Balance the previous phase if it is due."""
        balancer, limits, previous = self.setting.balancer, self.setting.limits, self.previous
        if previous is None or not balancer.ever_moves or self.phases_run % self.setting.period:
            return self.mapping, {"migrations": 0, "memory_moved": 0.0, "within_budget": True, "stranded": 0}
        ended = previous.phase.ended
        live = np.ones(len(self.mapping), bool) if ended is None else ~ended
        seen = self.view(previous.problem.moved_to(self.mapping).only(live))
        decided = self.mapping.copy()
        decided[live] = balancer.place(seen, limits, previous.phase.id, len(live)).mapping
        moved, allowed = decided != self.mapping, balancer.allowed(limits, len(live))
        return decided, {
            "migrations": int(moved.sum()),
            "memory_moved": memory_of(previous.phase, moved),
            "within_budget": allowed is None or int(moved.sum()) <= allowed,
            "stranded": int(seen.stranded(decided[live]).sum()),
        }

    def _carry(self, step: Step, decided: Ints) -> tuple[Ints, Flags]:
        """This phase's placement, and the objects that moved to get there without the balancer."""
        problem, stays = step.problem, step.earlier_object >= 0
        carried = problem.home.copy()
        carried[stays] = step.later_pe[decided[step.earlier_object[stays]]]
        if self.previous is None or self.setting.balancer.follows_the_trace:
            mapping = np.where(problem.home == FOREIGN, rehome(problem, problem.home), problem.home)
        else:
            mapping = rehome(problem, carried)
        return mapping, mapping != carried


def _crossing_bytes(phase: Phase, mapping: Ints) -> float:
    messages = phase.messages
    if messages is None:
        return np.nan
    return float(messages.size_bytes[mapping[messages.source] != mapping[messages.target]].sum())


def persistence(previous: Step, step: Step) -> dict[str, Any]:
    """How well the previous phase's work predicts this one's, over the migratable objects in both."""
    common = (step.earlier_object >= 0) & step.problem.migratable
    before, now = previous.problem.work[step.earlier_object[common]], step.problem.work[common]
    varies = len(now) > 1 and np.ptp(before) > 0 and np.ptp(now) > 0
    return {
        "phase": step.phase.id,
        "common_objects": int(common.sum()),
        "correlation": float(np.corrcoef(before, now)[0, 1]) if varies else np.nan,
        "relative_error": float(np.abs(now - before).sum() / now.sum()) if now.sum() else np.nan,
    }

"""Causal replay: a placement is decided on one phase's loads and scored on the phases after it.

A balancing's migrations are booked on the next phase. A new or returning object starts where it was recorded. Objects
on a PE that becomes unavailable go to the lightest PEs, and count as migrations.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from trimtab.analysis.placements.capacity import MemoryUse, memory_of, memory_use, pushed_over
from trimtab.analysis.placements.traffic import crossing_bytes
from trimtab.analysis.spread import spread_metrics
from trimtab.balancers.balancer import ABSENT, Balancer, Observed
from trimtab.balancers.bounds import load_floor
from trimtab.balancers.limits import Limits
from trimtab.balancers.move_costs import FREE, MoveCosts
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.greedy import rehome
from trimtab.model.arrays import Flags, Ints
from trimtab.model.loads import FOREIGN, Phase

Labels = tuple[str, int, str]
"""A setting's strategy, period and budget."""


@dataclass(frozen=True)
class Setting:
    balancer: Balancer
    period: int = 1
    limits: Limits = field(default_factory=Limits)

    @property
    def strategy(self) -> str:
        return self.balancer.name

    @property
    def labels(self) -> Labels:
        """The setting's strategy, period and budget, as the tables have them."""
        return self.strategy, self.period, self.limits.budget_label


@dataclass(frozen=True)
class Step:
    """A phase, with what ties it to the one before. Every setting shares one."""

    phase: Phase
    problem: Problem
    earlier_object: Ints  # each object's position in the previous phase, or ABSENT
    later_pe: Ints  # each previous PE's position in this phase, or ABSENT

    @classmethod
    def after(cls, previous: "Step | None", phase: Phase, problem: Problem) -> "Step":
        if previous is None:
            return cls(phase, problem, np.full(len(phase.objects), ABSENT), np.empty(0, int))
        earlier_object = previous.phase.objects.get_indexer(phase.objects)
        earlier_ids = previous.phase.pes.ids
        later_pe = np.where(np.isin(earlier_ids, phase.pes.ids), np.searchsorted(phase.pes.ids, earlier_ids), ABSENT)
        return cls(phase, problem, earlier_object, later_pe)

    @property
    def was_there_before(self) -> Flags:
        return self.earlier_object != ABSENT

    @property
    def earlier_pe(self) -> Ints:
        """Each PE's position in the previous phase, or ABSENT."""
        earlier = np.full(len(self.phase.pes), ABSENT)
        stayed = np.flatnonzero(self.later_pe != ABSENT)
        earlier[self.later_pe[stayed]] = stayed
        return earlier


class PhaseRow(MemoryUse):
    """The columns of phases.csv. Those of memory come last."""

    strategy: str
    phase: int
    max_load: float
    mean_load: float
    migrations: int
    memory_moved: float
    within_budget: bool
    stranded: int
    period: int
    budget: str
    load_bound: float
    ip: float
    it: float
    std: float
    pi: float
    crossing_bytes: float
    over_capacity: float
    coverage: float
    max_time: float
    time_bound: float
    transfer_time: float  # the byte cost of the objects that moved
    is_balanced: bool  # a balancing came before it


@dataclass(frozen=True)
class Decision:
    """Where the balancer wants the previous phase's objects. By default it did nothing."""

    mapping: Ints
    migrations: int = 0
    memory_moved: float = 0.0
    within_budget: bool = True
    stranded: int = 0
    is_balanced: bool = False


class Replayer:
    """Carries one setting through the trace. `view` is what the balancer is shown of the true costs.

    Moves are charged at `costs`. A balancer that weighs them goes by `feared`, if that is given.
    """

    def __init__(
        self,
        setting: Setting,
        view: Callable[[Problem], Problem] = lambda problem: problem,
        costs: MoveCosts = FREE,
        feared: MoveCosts | None = None,
    ) -> None:
        self.setting = setting
        self.view = view
        self.costs = costs
        self.feared = feared or costs
        self.learner = setting.balancer.learner() if setting.balancer.learner else None
        self.previous: Step | None = None
        self.mapping: Ints = np.empty(0, np.int32)
        self.phases_run = 0

    def run(self, step: Step, capacity: float | None = None) -> PhaseRow:
        decision = self._decide()
        mapping, forced = self._carry(step, decision.mapping)
        pe_loads = step.problem.pe_loads(mapping)
        pe_loads = pe_loads[~np.isnan(pe_loads)]
        max_load = float(pe_loads.max())
        spread = {name: float(values[0]) for name, values in spread_metrics(pe_loads[None, :]).items()}
        memory_moved = decision.memory_moved + memory_of(step.phase, forced)
        load_bound = self._load_bound(step, mapping, max_load)
        row = PhaseRow(
            strategy=self.setting.strategy,
            phase=step.phase.id,
            max_load=max_load,
            mean_load=spread["avg"],
            migrations=decision.migrations + int(forced.sum()),
            memory_moved=memory_moved,
            within_budget=decision.within_budget,
            stranded=decision.stranded,
            period=self.setting.period,
            budget=self.setting.limits.budget_label,
            load_bound=load_bound,
            ip=spread["ip"],
            it=spread["it"],
            std=spread["std"],
            pi=spread["pi"],
            crossing_bytes=crossing_bytes(step.problem, mapping),
            over_capacity=pushed_over(step.problem, mapping, capacity),
            coverage=step.phase.coverage,
            max_time=step.problem.max_time(mapping),
            time_bound=load_bound,
            transfer_time=self.costs.byte * float(np.nan_to_num(memory_moved)),
            is_balanced=decision.is_balanced or bool(self.setting.balancer.follows_the_trace and forced.any()),
            **memory_use(step.problem, mapping),
        )
        self.previous = step
        self.mapping = mapping
        self.phases_run += 1
        return row

    def _decide(self) -> Decision:
        """Balance the previous phase if it is due."""
        balancer = self.setting.balancer
        is_due = balancer.ever_moves and self.phases_run % self.setting.period == 0
        if self.previous is None or not is_due:
            return Decision(self.mapping)
        phase = self.previous.phase
        objects = len(self.mapping)
        live = np.ones(objects, bool) if phase.ended is None else ~phase.ended
        as_run = self.previous.problem.moved_to(self.mapping)
        seen = self.view(as_run.only(live))
        allowed = balancer.allowed(self.setting.limits, objects)
        decided = self.mapping.copy()
        if self.learner:
            costs = self.feared.of(0, 1, np.zeros(objects) if phase.memory is None else phase.memory)
            earlier = self.previous.earlier_object, self.previous.earlier_pe
            observed = Observed(self.view(as_run), *earlier, live, costs, self.feared.step)
            with balancer.named_in_errors(phase.id):
                decided[live] = self.learner.place(observed, allowed)
        else:
            decided[live] = balancer.place(seen, self.setting.limits, phase.id, objects).mapping
        moved = decided != self.mapping
        migrations = int(moved.sum())
        return Decision(
            mapping=decided,
            migrations=migrations,
            memory_moved=memory_of(phase, moved),
            within_budget=allowed is None or migrations <= allowed,
            stranded=int(seen.stranded(decided[live]).sum()),
            is_balanced=migrations > 0 or self.learner is None,
        )

    def _carry(self, step: Step, decided: Ints) -> tuple[Ints, Flags]:
        """Return this phase's placement, and the objects that moved to get there without the balancer."""
        problem = step.problem
        stays = step.was_there_before
        carried = problem.home.copy()  # a new object starts where the trace has it
        decided_pe = decided[step.earlier_object[stays]]
        carried[stays] = step.later_pe[decided_pe]
        if self.previous is None or self.setting.balancer.follows_the_trace:
            mapping = np.where(problem.home == FOREIGN, rehome(problem, problem.home), problem.home)
        else:
            mapping = rehome(problem, carried)
        return mapping, mapping != carried

    def _load_bound(self, step: Step, mapping: Ints, max_load: float) -> float:
        if self.previous is None:  # no balancer acts before the first phase
            return max_load
        floor = load_floor(step.problem.moved_to(mapping))
        return min(max_load, floor)  # a recording may use PEs that no balancer can

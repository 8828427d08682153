"""Balancing each phase from its recorded placement, with its loads known in advance."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trimtab.analysis.placements.capacity import MemoryUse, memory_of, memory_use, pe_table, pushed_over
from trimtab.analysis.placements.known_totals import BalanceSummary
from trimtab.analysis.placements.notes import coverage_note, flaws
from trimtab.analysis.placements.traffic import TimeByByteCost, crossing_bytes
from trimtab.balancers.balancer import Balancer, Placement
from trimtab.balancers.bounds import ROUNDING, Bounds
from trimtab.balancers.limits import Limits
from trimtab.balancers.names import RECORDED
from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.model.loads import FOREIGN, Loads, Phase
from trimtab.model.result import Result


class BalancedRow(MemoryUse):
    """The columns of summary.csv. Those of memory come last."""

    phase: int
    max_load_before: float
    max_load: float
    migrations: int
    load_bound: float
    migrations_bound: int
    within_budget: bool
    reached_load: bool
    stranded: int
    pinned_moved: int
    memory_moved: float
    over_capacity: float
    coverage: float
    max_time_before: float
    max_time: float
    time_bound: float
    crossing_bytes_before: float
    crossing_bytes: float
    max_memory_before: float


@dataclass(frozen=True)
class Balanced:
    placement: Placement
    summary: BalancedRow
    notes: list[str]
    problem: Problem

    @property
    def interest(self) -> tuple[float, float]:
        """The phase to look at closely is the furthest over a memory limit, or else has most to gain."""
        row = self.summary
        return float(np.nan_to_num(row["memory_excess"])), row["max_time_before"] - row["time_bound"]


def problem_of(phase: Phase) -> Problem:
    if not phase.pes.available.any():
        raise InputError(f"phase {phase.id}: no processor (PE) is available")
    return Problem.of(phase)


def balance_phase(phase: Phase, balancer: Balancer, limits: Limits, capacity: float | None = None) -> Balanced:
    problem = problem_of(phase)
    placement = balancer.place(problem, limits, phase.id)
    mapping = placement.mapping
    moved = mapping != problem.home
    max_load = problem.max_load(mapping)
    migrations = problem.migrations(mapping)
    allowed = balancer.allowed(limits, len(mapping))
    bounds = Bounds(problem)
    load_bound = bounds.load(allowed)
    row = BalancedRow(
        phase=phase.id,
        max_load_before=problem.max_load(problem.home),
        max_load=max_load,
        migrations=migrations,
        load_bound=load_bound,
        migrations_bound=bounds.migrations(max_load),
        within_budget=allowed is None or migrations <= allowed,
        reached_load=limits.max_load is None or max_load <= limits.max_load * (1 + ROUNDING),
        stranded=int(problem.stranded(mapping).sum()),
        pinned_moved=int((moved & ~problem.migratable).sum()),
        memory_moved=memory_of(phase, moved),
        over_capacity=pushed_over(problem, mapping, capacity),
        coverage=phase.coverage,
        max_time_before=problem.max_time(problem.home),
        max_time=problem.max_time(mapping),
        time_bound=load_bound,
        crossing_bytes_before=crossing_bytes(problem, problem.home),
        crossing_bytes=crossing_bytes(problem, mapping),
        max_memory_before=memory_use(problem, problem.home)["max_memory"],
        **memory_use(problem, mapping),
    )
    notes = list(balancer.departures(problem))
    if (problem.home == FOREIGN).any():
        notes.append("Some objects arrive from outside, so the load before balancing leaves them out.")
    return Balanced(placement, row, notes, problem)


def balance(loads: Loads, balancer: Balancer, limits: Limits, phase_id: int | None = None) -> Result:
    """Return the tables of `trimtab balance`."""
    mappings = []
    rows = []
    candidates = []
    notes = list(loads.notes)
    detail = None
    needs_moves = False
    before = TimeByByteCost()
    after = TimeByByteCost()
    for phase in _chosen_phases(loads, phase_id):
        balanced = balance_phase(phase, balancer, limits, loads.pe_capacity)
        mappings.append(_mapping_table(phase, balanced.placement.mapping))
        rows.append(balanced.summary)
        notes += balanced.notes
        needs_moves |= balanced.problem.needs_moves
        before.add(balanced.problem, balanced.problem.home)
        after.add(balanced.problem, balanced.placement.mapping)
        if detail is None or balanced.interest > detail.interest:
            detail = balanced
        if (tried := balanced.placement.candidates) is not None:
            candidates.append(tried.assign(phase=phase.id)[["phase", *tried.columns]])
    tables = {"mapping": pd.concat(mappings, ignore_index=True), "summary": pd.DataFrame(rows)}
    if candidates:
        tables["candidates"] = pd.concat(candidates, ignore_index=True)
    assert detail is not None
    tables["pe_loads"] = pe_table(
        detail.problem, {RECORDED: detail.problem.home, balancer.name: detail.placement.mapping}
    )
    notes += flaws(balancer.name, tables["summary"])
    notes += coverage_note(tables["summary"])
    costs = detail.problem.costs_per_byte
    summary = BalanceSummary(
        strategy=balancer.name,
        budget=limits.budget_label,
        unit=loads.unit,
        memory_unit=loads.memory_unit,
        byte_cost=costs.byte,
        homing_cost=costs.homing,
        detail_phase=detail.summary["phase"],
        break_even_byte_cost=None if costs.byte else after.overtaken_at(before),
        needs_moves=needs_moves,
    )
    return Result("balance", tables, dict(summary), notes)


def _chosen_phases(loads: Loads, phase_id: int | None) -> Iterable[Phase]:
    if phase_id is None:
        return loads
    ids = loads.phase_ids
    if phase_id not in ids:
        raise InputError(f"the trace has no phase {phase_id}; its {len(ids)} phases run from {ids[0]} to {ids[-1]}")
    return [loads.phase(phase_id)]


def _mapping_table(phase: Phase, mapping: Ints) -> pd.DataFrame:
    """Return the rows of mapping.csv. `mapping` holds the PEs' positions, and the table their ids."""
    pe = np.where(mapping == FOREIGN, FOREIGN, phase.pes.ids[mapping])
    return pd.DataFrame({"phase": phase.id, "object": phase.objects, "pe": pe})

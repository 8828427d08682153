"""Balancing each phase from its recorded placement, with its loads known in advance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from trimtab.balancers.balancer import Balancer, Placement
from trimtab.balancers.bounds import ROUNDING, Bounds
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Ints
from trimtab.model.loads import FOREIGN, Loads, Phase
from trimtab.model.result import Result


@dataclass(frozen=True)
class Balanced:
    placement: Placement
    summary: dict[str, Any]
    notes: list[str]


def problem_of(phase: Phase) -> Problem:
    if not phase.pes.available.any():
        raise InputError(f"phase {phase.id}: no PE is available")
    return Problem.of(phase)


def balance_phase(phase: Phase, balancer: Balancer, limits: Limits, capacity: float | None = None) -> Balanced:
    problem = problem_of(phase)
    placement = balancer.place(problem, limits, phase.id)
    mapping, bounds = placement.mapping, Bounds(problem)
    allowed = balancer.allowed(limits, len(mapping))
    max_load, migrations = problem.max_load(mapping), problem.migrations(mapping)
    summary = {
        "phase": phase.id,
        "max_load_before": problem.max_load(problem.home),
        "max_load": max_load,
        "migrations": migrations,
        "load_bound": bounds.load(allowed),
        "migrations_bound": bounds.migrations(max_load),
        "within_budget": allowed is None or migrations <= allowed,
        "reached_load": limits.max_load is None or max_load <= limits.max_load * (1 + ROUNDING),
        "stranded": int(problem.stranded(mapping).sum()),
        "pinned_moved": int(((mapping != problem.home) & ~problem.migratable).sum()),
        "memory_moved": memory_of(phase, mapping != problem.home),
        "over_capacity": pushed_over(phase, problem, mapping, capacity),
        "coverage": phase.coverage,
    }
    foreign = ["Foreign objects are on no PE before balancing, so max_load_before leaves their load out."]
    return Balanced(placement, summary, balancer.departures(problem) + foreign * bool((problem.home == FOREIGN).any()))


def coverage_note(rows: pd.DataFrame) -> list[str]:
    if rows["coverage"].min() > 1 - ROUNDING:
        return []
    return [
        f"The trace gives a load for {rows['coverage'].mean():.1%} of the time that its objects and containers ran "
        f"({rows['coverage'].min():.1%} in the worst phase). The rest is left out, so true loads are higher."
    ]


def memory_of(phase: Phase, objects: Flags) -> float:
    return np.nan if phase.memory is None else float(np.nansum(phase.memory[objects]))


def pushed_over(phase: Phase, problem: Problem, mapping: Ints, capacity: float | None) -> float:
    """The PEs that `mapping` puts past their load or memory capacity, and the recording did not."""
    has_memory = phase.memory is not None and phase.pes.memory is not None
    if capacity is None and not has_memory:
        return np.nan

    def over(placement: Ints) -> Flags:
        past = problem.pe_loads(placement) > (np.inf if capacity is None else capacity)
        if phase.memory is not None and phase.pes.memory is not None:
            sizes = np.nan_to_num(phase.memory) * (1 if phase.presence is None else phase.presence)
            held = np.bincount(placement + 1, sizes, len(past) + 1)[1:]
            past |= held > phase.pes.memory
        return past

    return float((over(mapping) & ~over(problem.home)).sum())


def flaws(strategy: str, summary: pd.DataFrame) -> list[str]:
    """A sentence for each way in which the results are not what was asked for."""
    checks = {
        "within_budget": (False, "broke its migration budget"),
        "reached_load": (False, "did not reach the load asked for"),
        "stranded": (True, "left objects on an unavailable PE, or on none,"),
        "pinned_moved": (True, "moved objects that are not migratable"),
    }
    counts = {
        what: int((summary[column].astype(bool) == bad).sum())
        for column, (bad, what) in checks.items()
        if column in summary
    }
    return [f"{strategy} {what} in {count} of {len(summary)} phases." for what, count in counts.items() if count]


def balance(loads: Loads, balancer: Balancer, limits: Limits, phase_id: int | None = None) -> Result:
    """The tables of `trimtab balance`."""
    strategy = balancer.name
    if phase_id is not None and phase_id not in loads.phase_ids:
        ids = loads.phase_ids
        raise InputError(f"the trace has no phase {phase_id}; its {len(ids)} phases run from {ids[0]} to {ids[-1]}")
    mappings, summaries, candidates, notes = [], [], [], list(loads.notes)
    for phase in loads if phase_id is None else [loads.phase(phase_id)]:
        balanced = balance_phase(phase, balancer, limits, loads.pe_capacity)
        mapping = balanced.placement.mapping
        pe = np.where(mapping == FOREIGN, FOREIGN, phase.pes.ids[mapping])
        mappings.append(pd.DataFrame({"phase": phase.id, "object": phase.objects, "pe": pe}))
        summaries.append(balanced.summary)
        notes += balanced.notes
        if (table := balanced.placement.candidates) is not None:
            candidates.append(table.assign(phase=phase.id)[["phase", *table.columns]])
    tables = {"mapping": pd.concat(mappings, ignore_index=True), "summary": pd.DataFrame(summaries)}
    if candidates:
        tables["candidates"] = pd.concat(candidates, ignore_index=True)
    summary = {"strategy": strategy, "budget": limits.budget_label, "unit": loads.unit}
    return Result(
        "balance", tables, summary, notes + flaws(strategy, tables["summary"]) + coverage_note(tables["summary"])
    )

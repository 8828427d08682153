"""A model of balancing PEs that run at different frequencies: time = work / speed + stall."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem, home_speed
from trimtab.balancers.strategies.trim import BALANCER as TRIM
from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.model.loads import Loads, Phase
from trimtab.model.result import Result
from trimtab.studies.balance.known_loads import problem_of
from trimtab.studies.frequency.options import FrequencyReplay
from trimtab.studies.replay.causal import Replayer, Setting, Step

SWEEP_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
SWEEP_PHASES = 4


def two_term(phase: Phase, speed: Floats, stall_share: float | Floats) -> Problem:
    """The phase's loads hold at speed 1; only the part that is not stalled scales with `speed`."""
    pes = replace(problem_of(phase).pes, speed=speed)
    work, stall = phase.load * (1 - stall_share), phase.load * stall_share
    return Problem(work / home_speed(phase.home, pes) + stall, work, stall, phase.home, phase.migratable, pes)


def _wall_time(true: Problem) -> Problem:
    pes = replace(true.pes, speed=np.ones(len(true.pes)))
    return replace(true, work=true.load, stall=np.zeros(len(true.load)), pes=pes)


def _time_times_speed(true: Problem) -> Problem:
    return replace(true, work=true.load * home_speed(true.home, true.pes), stall=np.zeros(len(true.load)))


def _both_terms(true: Problem) -> Problem:
    # Where speed cannot matter the two views are one, and so should their searches be.
    return true if true.work.any() and (true.pes.speed != 1).any() else _wall_time(true)


VIEWS: dict[str, Callable[[Problem], Problem]] = {
    "wall time": _wall_time,
    "time x speed": _time_times_speed,
    "both terms": _both_terms,
}


def _known_loads(true: Problem, view: str, limits: Limits, phase_id: int) -> tuple[float, int]:
    mapping = TRIM.place(VIEWS[view](true), limits, phase_id).mapping
    return true.max_load(mapping), true.migrations(mapping)


def _speeds(phase: Phase, study: FrequencyReplay) -> Floats:
    ghz = np.full(len(phase.pes), study.reference_ghz)
    for rule in study.frequencies:
        if unknown := sorted(set(rule.pes or ()) - set(phase.pes.ids.tolist())):
            raise InputError(f"frequencies: phase {phase.id} has no PE {unknown[0]}")
        if rule.from_phase <= phase.id and (rule.to_phase is None or phase.id <= rule.to_phase):
            ghz[np.isin(phase.pes.ids, phase.pes.ids if rule.pes is None else rule.pes)] = rule.ghz
    return ghz / study.reference_ghz


def _shares(phase: Phase, stall_share: float | None) -> float | Floats:
    if stall_share is not None:
        return stall_share
    if phase.stall_share is None:
        raise InputError("stall_share: trace needs a stall_share column in the objects table")
    return phase.stall_share


def frequency_replay(loads: Loads, study: FrequencyReplay, stall_share: float | None, basis: str) -> Result:
    """Balance with trim under each view, and score all on the two-term time. None takes the trace's shares."""
    limits = Limits(study.budget)
    replayers = {view: Replayer(Setting(TRIM, study.period, limits), see) for view, see in VIEWS.items()}
    rows, step, stalled, total = [], None, 0.0, 0.0
    for phase in loads:
        true = two_term(phase, _speeds(phase, study), _shares(phase, stall_share))
        step, stalled, total = Step.after(step, phase, true), stalled + true.stall.sum(), total + phase.load.sum()
        for view, replayer in replayers.items():
            causal = replayer.run(step)
            rows.append(("causal", view, phase.id, causal["max_load"], causal["migrations"]))
            rows.append(("known loads", view, phase.id, *_known_loads(true, view, limits, phase.id)))
    phases = pd.DataFrame(rows, columns=["mode", "view", "phase", "max_load", "migrations"])
    totals = phases.groupby(["mode", "view"], sort=False)[["max_load", "migrations"]].sum().reset_index()
    tables = {
        "phases": phases,
        "totals": _with_loss(totals.rename(columns={"max_load": "total_time"}), ["mode"]),
        "sweep": _sweep(loads, study.spreads, limits),
    }
    summary = {
        "unit": loads.unit,
        "reference_ghz": study.reference_ghz,
        "stall_share": stalled / total if total else 0.0,
        "share_basis": basis,
    }
    labelled = {name: table.assign(basis="projected") for name, table in tables.items()}
    return Result("frequency", labelled, summary, list(loads.notes))


def _sweep(loads: Loads, spreads: Sequence[float], limits: Limits) -> pd.DataFrame:
    """Known-loads time when PE speeds fall evenly from 1 to 1 - spread."""
    chosen = np.unique(np.linspace(0, len(loads.phase_ids) - 1, SWEEP_PHASES).astype(int))
    phases, rows = [loads.phase(loads.phase_ids[at]) for at in chosen], []
    for spread, share, view in product(spreads, SWEEP_SHARES, VIEWS):
        problems = [two_term(phase, np.linspace(1, 1 - spread, len(phase.pes)), share) for phase in phases]
        times = [_known_loads(true, view, limits, phase.id)[0] for true, phase in zip(problems, phases, strict=True)]
        rows.append((spread, share, view, sum(times)))
    return _with_loss(
        pd.DataFrame(rows, columns=["spread", "stall_share", "view", "total_time"]), ["spread", "stall_share"]
    )


def _with_loss(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    informed = table["total_time"].where(table["view"] == "both terms").groupby([table[key] for key in keys])
    return table.assign(lost_pct=100 * (table["total_time"] / informed.transform("max") - 1))

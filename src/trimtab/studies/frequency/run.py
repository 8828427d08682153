"""A frequency-aware replay: trim balances under each view, and all are scored on the true time."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.analysis.counts.stall_share import fitted_share
from trimtab.analysis.replay.causal import Replayer, Setting, Step
from trimtab.balancers.limits import Limits
from trimtab.balancers.problem import Problem
from trimtab.balancers.strategies.trim import BALANCER as TRIM
from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.model.loads import Loads, Phase
from trimtab.model.result import Result
from trimtab.studies.frequency.options import FittedShare, FrequencyReplay
from trimtab.studies.frequency.stored import FrequencySummary
from trimtab.studies.frequency.views import BOTH_TERMS, VIEWS, two_term

CAUSAL = "causal"
KNOWN_LOADS = "known loads"
SWEEP_SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)
SWEEP_PHASES = 4
"""The sweep balances a phase once for each spread, share and view, so it takes only a few."""


class ViewRow(NamedTuple):
    mode: str
    view: str
    phase: int
    max_load: float
    migrations: int


def frequency_replay(loads: Loads, study: FrequencyReplay, stall_share: float | None, basis: str) -> Result:
    """Balance the trace under each view of the PEs' speeds.

    A `stall_share` of None takes the trace's shares. `basis` says in words where the share comes from.
    """
    limits = Limits(study.budget)
    replayers = {view: Replayer(Setting(TRIM, study.period, limits), see) for view, see in VIEWS.items()}
    rows = []
    total_stall = 0.0
    total_load = 0.0
    speeds_differ = False
    step = None
    for phase in loads:
        true = two_term(phase, _speeds(phase, study), _shares(phase, stall_share))
        step = Step.after(step, phase, true)
        speeds_differ |= bool(np.ptp(true.pes.speed) > 0)
        total_stall += true.stall.sum()
        total_load += phase.load.sum()
        for view, replayer in replayers.items():
            causal = replayer.run(step)
            rows.append(ViewRow(CAUSAL, view, phase.id, causal["max_load"], causal["migrations"]))
            rows.append(_with_known_loads(true, view, limits, phase.id))
    phases = pd.DataFrame(rows)
    tables = {"phases": phases, "totals": _totals(phases), "sweep": _sweep(loads, study.spreads, limits)}
    summary = FrequencySummary(
        unit=loads.unit,
        reference_ghz=study.reference_ghz,
        stall_share=total_stall / total_load if total_load else 0.0,
        share_basis=basis,
        speeds_differ=speeds_differ,
    )
    labelled = {name: table.assign(basis="projected") for name, table in tables.items()}
    return Result("frequency", labelled, dict(summary), list(loads.notes))


def _speeds(phase: Phase, study: FrequencyReplay) -> Floats:
    ids = phase.pes.ids
    ghz = np.full(len(ids), study.reference_ghz)
    for rule in study.frequencies:
        pes = ids.tolist() if rule.pes is None else rule.pes
        if unknown := set(pes) - set(ids.tolist()):
            raise InputError(f"frequencies: phase {phase.id} has no processor (PE) {min(unknown)}")
        has_begun = phase.id >= rule.from_phase
        has_ended = rule.to_phase is not None and phase.id > rule.to_phase
        if has_begun and not has_ended:
            ghz[np.isin(ids, pes)] = rule.ghz
    return ghz / study.reference_ghz


def _shares(phase: Phase, stall_share: float | None) -> float | Floats:
    if stall_share is not None:
        return stall_share
    if phase.stall_share is None:
        raise InputError("stall_share: trace needs a stall_share column in the objects table")
    return phase.stall_share


def _with_known_loads(true: Problem, view: str, limits: Limits, phase_id: int) -> ViewRow:
    seen = VIEWS[view](true)
    mapping = TRIM.place(seen, limits, phase_id).mapping
    return ViewRow(KNOWN_LOADS, view, phase_id, true.max_load(mapping), true.migrations(mapping))


def _totals(phases: pd.DataFrame) -> pd.DataFrame:
    sums = phases.groupby(["mode", "view"], sort=False)[["max_load", "migrations"]].sum()
    totals = sums.reset_index().rename(columns={"max_load": "total_time"})
    return _with_loss(totals, ["mode"])


def _sweep(loads: Loads, spreads: Sequence[float], limits: Limits) -> pd.DataFrame:
    """Return the time with known loads when PE speeds fall evenly from 1 to 1 - spread."""
    positions = np.unique(np.linspace(0, len(loads.phase_ids) - 1, SWEEP_PHASES).astype(int))
    phases = [loads.phase(loads.phase_ids[position]) for position in positions]
    rows = []
    for spread, share, view in product(spreads, SWEEP_SHARES, VIEWS):
        times = []
        for phase in phases:
            speeds = np.linspace(1, 1 - spread, len(phase.pes))
            true = two_term(phase, speeds, share)
            times.append(_with_known_loads(true, view, limits, phase.id).max_load)
        rows.append({"spread": spread, "stall_share": share, "view": view, "total_time": sum(times)})
    return _with_loss(pd.DataFrame(rows), ["spread", "stall_share"])


def _with_loss(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Adds how much longer each row takes than the one with the same `keys` that knows both terms."""
    informed = table.assign(total_time=table["total_time"].where(table["view"] == BOTH_TERMS))
    informed_time = informed.groupby(keys)["total_time"].transform("max")
    return table.assign(lost_pct=100 * (table["total_time"] / informed_time - 1))


def run(options: FrequencyReplay, trace: Loads, stall_share: dict[str, Result]) -> Result:
    """Replay the trace at the given frequencies. `stall_share` holds the CPI study that the option names, if any."""
    share, basis = _share_and_basis(options, stall_share)
    return frequency_replay(trace, options, share, basis)


def _share_and_basis(options: FrequencyReplay, cpi_studies: dict[str, Result]) -> tuple[float | None, str]:
    asked = options.stall_share
    if isinstance(asked, FittedShare):
        return fitted_share(cpi_studies[str(asked.cpi)], asked.workload, asked.where)
    if asked == "trace":
        return None, "from the trace"
    return asked, "assumed"

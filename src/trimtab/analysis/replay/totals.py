"""Every setting of a grid taken through a trace, and the totals of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np
import pandas as pd

from trimtab.analysis.placements.known_loads import balance_phase, problem_of
from trimtab.analysis.placements.notes import coverage_note
from trimtab.analysis.placements.traffic import TimeByByteCost
from trimtab.analysis.replay.causal import Labels, PhaseRow, Replayer, Setting, Step
from trimtab.analysis.replay.choice import SettingChoice, choose, overtaking
from trimtab.analysis.replay.grid import Grid
from trimtab.analysis.replay.held_out import Unrest
from trimtab.analysis.replay.notes import charm_options, flaws_of_settings, gap_note
from trimtab.analysis.replay.persistence import Persistence, persistence
from trimtab.analysis.replay.pricing import FREE_MOVES, Pricing
from trimtab.analysis.replay.summary import SETTING, CostBasis, ReplaySummary, Total
from trimtab.balancers.balancer import Balancer, built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.names import NONE, TRIM
from trimtab.model.arrays import Floats
from trimtab.model.loads import Costs, Loads
from trimtab.model.result import Result

THRIFTY_BUDGETS = ("5%", 1)


def settings_of(study: Grid, balancers: Sequence[Balancer], threads: int = 1) -> list[Setting]:
    budgets = [Limits(budget, candidates=study.candidates, threads=threads) for budget in study.budgets]
    return grid(balancers, study.periods, budgets)


def with_thrifty_ones(settings: list[Setting], study: Grid, pricing: Pricing) -> list[Setting]:
    """Add small budgets to the default grid, where moves may be dear."""
    usual = Grid()
    if pricing.basis != CostBasis.UNKNOWN or (study.strategies, study.budgets) != (usual.strategies, usual.budgets):
        return settings
    limits = [replace(settings[-1].limits, max_moves=budget) for budget in THRIFTY_BUDGETS]
    return [*settings, *grid([built_in(TRIM)], study.periods, limits)]


def grid(balancers: Sequence[Balancer], periods: Sequence[int], budgets: Sequence[Limits]) -> list[Setting]:
    """Return every combination that can differ. A balancer that takes no budget is judged against the loosest."""
    settings = []
    for balancer in balancers:
        if not balancer.ever_moves:
            settings.append(Setting(balancer))
            continue
        chosen = budgets if balancer.takes_budget else _loosest(budgets)
        its_periods = [1] if balancer.learner else periods
        settings += [Setting(balancer, period, limits) for period, limits in product(its_periods, chosen)]
    return list(dict.fromkeys(settings))


def _loosest(budgets: Sequence[Limits]) -> list[Limits]:
    """Return the largest count and the largest share, since which of those is looser depends on the phase."""
    if any(limits.is_unlimited for limits in budgets):
        return [Limits()]
    counts = [limits for limits in budgets if limits.percent is None]
    shares = [limits for limits in budgets if limits.percent is not None]
    kinds = [sorted(kind, key=_size) for kind in (counts, shares) if kind]
    kinds.sort(key=lambda kind: _size(kind[0]))
    return [kind[-1] for kind in kinds]


def _size(limits: Limits) -> int:
    """Return the migrations that a budget allows among so many objects that no two shares round to the same."""
    many_objects = 10**9
    return built_in(NONE).allowed(limits, many_objects) or 0


@dataclass
class _Pass:
    """What one pass over a trace gathers."""

    rows: dict[Setting, list[PhaseRow]]
    persistence: list[Persistence] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    most_objects: int = 0
    most_pes: int = 0
    has_movable: bool = False
    has_recurring: bool = False  # among the movable objects
    costs: Costs = field(default_factory=Costs)
    by_byte_cost: dict[Labels, TimeByByteCost] = field(default_factory=lambda: defaultdict(TimeByByteCost))
    unrest: Unrest = field(default_factory=lambda: Unrest(np.inf, 0))


def replay(loads: Loads, settings: Sequence[Setting], pricing: Pricing = FREE_MOVES) -> Result:
    """Return the causal tables of `trimtab replay`, and the setting to use."""
    asked = list(dict.fromkeys(settings))
    # Speed-ups are against no balancing, which is replayed even if it was not asked for.
    unbalanced = next((setting for setting in asked if setting.strategy == NONE), Setting(built_in(NONE)))
    replayed = _one_pass(loads, asked, unbalanced, pricing)
    unbalanced_phases = pd.DataFrame(replayed.rows[unbalanced])
    unbalanced_total = sum(row["max_time"] for row in replayed.rows[unbalanced])
    phases = pd.DataFrame([row for setting in asked for row in replayed.rows[setting]])
    by_setting = phases.groupby(SETTING, sort=False)
    with_unbalanced = _all_totals(replayed, pricing, unbalanced_total)
    totals = with_unbalanced.iloc[: by_setting.ngroups].copy()
    times = _times(replayed)
    choice = choose(with_unbalanced, times, replayed.unrest)
    summary = ReplaySummary(
        unit=loads.unit,
        is_cluster=loads.is_cluster,
        may_be_charm=loads.may_be_charm,
        phase_spacing=_spacing(loads.phase_ids),
        memory_unit=loads.memory_unit,
        phases=len(loads.phase_ids),
        objects=replayed.most_objects,
        pes=replayed.most_pes,
        cost_basis=pricing.basis.value,
        migration_cost=pricing.costs.move,
        migration_byte_cost=pricing.costs.byte,
        step_cost=pricing.costs.step,
        phase_overhead=pricing.phase_overhead,
        unbalanced_total=unbalanced_total,
        candidates=min(setting.limits.candidates_on(replayed.most_pes) for setting in asked),
        recommended=choice.recommended,
        recommended_charm=_recommended_charm(choice, with_unbalanced, times, replayed.unrest),
        byte_cost=replayed.costs.byte,
        homing_cost=replayed.costs.homing,
        unbalanced_max_memory=float(unbalanced_phases["max_memory"].max()),
        unbalanced_crossing_bytes=float(unbalanced_phases["crossing_bytes"].sum(min_count=1)),
        overtaking=[],
        no_object_recurs=len(loads.phase_ids) > 1 and replayed.has_movable and not replayed.has_recurring,
        evidence=choice.evidence,
    )
    if choice.recommended["strategy"] != NONE and not summary["byte_cost"] and phases["crossing_bytes"].any():
        summary["overtaking"] = overtaking(choice.recommended, with_unbalanced, replayed.by_byte_cost)
    tables = {
        "phases": phases,
        "persistence": pd.DataFrame(replayed.persistence, columns=Persistence._fields),
        "totals": totals,
    }
    if pricing.fit:
        tables["costs"] = pricing.fit.table()
    notes = list(dict.fromkeys([*loads.notes, *replayed.notes]))
    notes += gap_note(loads.phase_ids)
    notes += flaws_of_settings(by_setting, loads.memory_unit)
    notes += coverage_note(phases)
    return Result("replay", tables, dict(summary), notes)


def _all_totals(replayed: _Pass, pricing: Pricing, unbalanced_total: float) -> pd.DataFrame:
    """Return a row for each setting that was replayed, in that order."""
    phases = pd.DataFrame([row for rows in replayed.rows.values() for row in rows])
    by_setting = phases.groupby(SETTING, sort=False)
    totals = _totals(by_setting, pricing, unbalanced_total)
    options = {setting.labels: charm_options(setting, replayed.most_objects) for setting in replayed.rows}
    totals["charm_options"] = [options[labels] for labels in totals.index]
    totals = totals.join(_model_totals(by_setting))
    balancings, moves, _ = paid_for = _paid_for(by_setting)
    least, most = pricing.least_and_most(*paid_for)
    saved = unbalanced_total - totals["total_max_time"] - pricing.costs.step * balancings
    return totals.assign(
        balancings=balancings.astype(int),
        total_time_low=totals["total_max_time"] + least,
        total_time_high=totals["total_max_time"] + most,
        break_even_s=saved.clip(lower=0) / np.where(moves > 0, moves, np.nan),
    ).reset_index()


def _paid_for(by_setting: pd.api.typing.DataFrameGroupBy) -> tuple[Floats, Floats, Floats]:
    """Return each setting's balancings, migrations, and bytes moved."""
    balancings, moves, size_bytes = by_setting[["is_balanced", "migrations", "memory_moved"]].sum().to_numpy(float).T
    return balancings, moves, size_bytes


def _times(replayed: _Pass) -> Floats:
    """Return a row for each row of the totals, and a column for each phase."""
    by_labels = {setting.labels: [row["max_time"] for row in rows] for setting, rows in replayed.rows.items()}
    return np.array(list(by_labels.values()))


def _recommended_charm(choice: SettingChoice, totals: pd.DataFrame, times: Floats, unrest: Unrest) -> Total | None:
    if not choice.recommended["charm_options"]:
        choice = choose(totals[(totals["charm_options"] != "") | (totals["strategy"] == NONE)], times, unrest)
    return None if choice.recommended["strategy"] == NONE else choice.recommended


def _one_pass(loads: Loads, asked: Sequence[Setting], unbalanced: Setting, pricing: Pricing) -> _Pass:
    """Replay every setting. A large trace reads each phase on demand, so one pass serves every setting."""
    settings = [*asked, unbalanced]
    replayers = {setting: Replayer(setting, costs=pricing.costs, feared=pricing.feared) for setting in settings}
    gathered = _Pass(rows={setting: [] for setting in settings})
    previous = None
    times_before: Floats = np.empty(0)
    for phase in loads:
        step = Step.after(previous, phase, problem_of(phase))
        gathered.most_objects = max(gathered.most_objects, len(phase.objects))
        gathered.most_pes = max(gathered.most_pes, len(phase.pes))
        gathered.costs = phase.costs
        gathered.has_movable |= bool(phase.migratable.any())
        gathered.has_recurring |= bool((step.was_there_before & phase.migratable).any())
        if previous is not None:
            gathered.persistence.append(persistence(previous, step))
        for setting, replayer in replayers.items():
            row = replayer.run(step, loads.pe_capacity)
            row["max_time"] += pricing.phase_overhead
            gathered.rows[setting].append(row)
            times = gathered.by_byte_cost[setting.labels]
            times.add(step.problem, replayer.mapping)
            paid = float(pricing.costs.of(row["is_balanced"], row["migrations"], row["memory_moved"]))
            times.add_migrations(paid, 0 if pricing.costs.byte or pricing.fit else row["memory_moved"])
            gathered.notes += setting.balancer.departures(step.problem)
        times_now = step.problem.pe_times(replayers[unbalanced].mapping)
        gathered.unrest = Unrest.between(np.append(times_before, np.nan)[step.earlier_pe], times_now)
        times_before = times_now
        previous = step
    return gathered


def _totals(by_setting: pd.api.typing.DataFrameGroupBy, pricing: Pricing, unbalanced_total: float) -> pd.DataFrame:
    sums = by_setting[["max_load", "load_bound", "migrations", "crossing_bytes", "memory_moved"]].sum(min_count=1)
    total_time = by_setting["max_time"].sum() + pricing.costs.of(*_paid_for(by_setting))
    return pd.DataFrame(
        {
            "total_time": total_time,
            "speedup": unbalanced_total / total_time,
            "total_load": sums["max_load"],
            "total_bound": sums["load_bound"],
            "migrations": sums["migrations"],
            "crossing_bytes": sums["crossing_bytes"],
            "memory_moved": sums["memory_moved"],
            "within_budget": by_setting["within_budget"].all(),
            "stranded": by_setting["stranded"].sum(),
            "over_capacity": by_setting["over_capacity"].max(),
        }
    )


def _model_totals(by_setting: pd.api.typing.DataFrameGroupBy) -> pd.DataFrame:
    return by_setting.agg(
        total_max_time=("max_time", "sum"),
        transfer_time=("transfer_time", "sum"),
        max_memory=("max_memory", "max"),
        memory_excess=("memory_excess", "max"),
        within_memory=("memory_excess", lambda excess: not (excess.iloc[1:] > 0).any()),
    ).astype({"within_memory": bool})


def _spacing(phase_ids: Sequence[int]) -> int:
    if len(phase_ids) == 1:
        return 1
    return int(np.median(np.diff(phase_ids)))


def known_loads(loads: Loads, settings: Sequence[Setting]) -> pd.DataFrame:
    """Return each phase balanced from its recorded placement, for each strategy and budget of the grid."""
    placing = [setting for setting in settings if not setting.balancer.follows_the_trace]
    if not placing:
        placing = [Setting(built_in(NONE))]
    whatever_the_period = dict.fromkeys((setting.balancer, setting.limits) for setting in placing)
    rows = []
    for phase in loads:
        by_function = {}  # auto shares trim's
        for balancer, limits in whatever_the_period:
            key = (balancer.function, limits)
            if key not in by_function:
                by_function[key] = balance_phase(phase, balancer, limits, loads.pe_capacity).summary
            rows.append({"strategy": balancer.name, "budget": limits.budget_label, **by_function[key]})
    return pd.DataFrame(rows)

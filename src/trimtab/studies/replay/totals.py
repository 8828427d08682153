"""Replay as a study: a grid of settings, their totals, and the one to use."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from trimtab.balancers.balancer import Balancer, built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.names import NONE, RECORDED
from trimtab.model.loads import Loads
from trimtab.model.result import Result
from trimtab.studies.balance.known_loads import balance_phase, coverage_note, flaws, problem_of
from trimtab.studies.replay.causal import Replayer, Setting, Step, persistence
from trimtab.studies.replay.grid import Grid

SETTING = ["strategy", "period", "budget"]


def grid(balancers: Sequence[Balancer], periods: Sequence[int], budgets: Sequence[Limits]) -> list[Setting]:
    """Every combination that can differ. A balancer that takes no budget is judged against the loosest."""
    settings = []
    for balancer in balancers:
        if not balancer.ever_moves:
            settings.append(Setting(balancer))
            continue
        chosen = budgets if balancer.takes_budget else _loosest(budgets)
        settings += [Setting(balancer, period, limits) for period, limits in product(periods, chosen)]
    return list(dict.fromkeys(settings))


def _loosest(budgets: Sequence[Limits]) -> list[Limits]:
    """The largest count and the largest share, since which of those is looser depends on the phase."""
    if any(limits.is_unlimited for limits in budgets):
        return [Limits()]
    by_size = sorted(budgets, key=lambda limits: built_in(NONE).allowed(limits, 10**9) or 0)
    return list({limits.percent is None: limits for limits in by_size}.values())


def settings_of(study: Grid, balancers: Sequence[Balancer], threads: int = 1) -> list[Setting]:
    budgets = [Limits(budget, None, study.candidates, threads) for budget in study.budgets]
    return grid(balancers, study.periods, budgets)


def replay(loads: Loads, settings: Sequence[Setting], migration_cost: float = 0.0) -> Result:
    """The tables of `trimtab replay`. One pass over the trace serves every setting."""
    asked = list(dict.fromkeys(settings))
    unbalanced = next((setting for setting in asked if setting.strategy == "none"), Setting(built_in(NONE)))
    replayers = [Replayer(setting) for setting in dict.fromkeys([*asked, unbalanced])]
    rows: dict[Setting, list[dict[str, Any]]] = {replayer.setting: [] for replayer in replayers}
    predictions: list[dict[str, Any]] = []
    notes, step, objects, pes = dict.fromkeys(loads.notes), None, 0, 0
    for phase in loads:
        previous, step = step, Step.after(step, phase, problem_of(phase))
        objects, pes = max(objects, len(phase.objects)), max(pes, len(phase.pes))
        predictions += [persistence(previous, step)] if previous else []
        for replayer in replayers:
            rows[replayer.setting].append(replayer.run(step, loads.pe_capacity))
            notes |= dict.fromkeys(replayer.setting.balancer.departures(step.problem))
    phases = pd.DataFrame([row for setting in asked for row in rows[setting]])
    summary = {
        "unit": loads.unit,
        "is_cluster": loads.is_cluster,
        "may_be_charm": loads.may_be_charm,
        "phase_spacing": int(np.median(np.diff(loads.phase_ids))) if predictions else 1,
        "memory_unit": loads.memory_unit,
        "phases": len(loads.phase_ids),
        "objects": objects,
        "pes": pes,
        "migration_cost": migration_cost,
        "unbalanced_total": sum(row["max_load"] for row in rows[unbalanced]),
        "candidates": min(setting.limits.candidates for setting in asked),
    }
    columns = ["phase", "common_objects", "correlation", "relative_error"]
    tables = {"phases": phases, "persistence": pd.DataFrame(predictions, columns=columns)}
    return concluded(Result("replay", tables, summary, [*notes, *_gap_note(loads.phase_ids)]), asked)


def concluded(result: Result, settings: Sequence[Setting]) -> Result:
    """`result` with the totals of its phases table, and a recommendation."""
    phases, summary = result.tables["phases"], result.summary
    groups = phases.groupby(SETTING, sort=False)
    totals = groups[["max_load", "load_bound", "migrations", "crossing_bytes", "memory_moved"]].sum(min_count=1)
    totals = totals.rename(columns={"max_load": "total_load", "load_bound": "total_bound"})
    totals.insert(0, "total_time", totals["total_load"] + totals["migrations"] * summary["migration_cost"])
    totals.insert(1, "speedup", summary["unbalanced_total"] / totals["total_time"])
    totals = totals.assign(within_budget=groups["within_budget"].all(), stranded=groups["stranded"].sum())
    totals = totals.assign(over_capacity=groups["over_capacity"].max()).reset_index()
    options = {tuple(setting.labels.values()): _charm_options(setting, summary["objects"]) for setting in settings}
    totals["charm_options"] = [options[key] for key in totals[SETTING].itertuples(index=False, name=None)]
    summary = summary | {
        "recommended": _best(totals),
        "recommended_charm": _best(totals[totals["charm_options"] != ""]),
    }
    notes = [note for key, rows in groups for note in flaws(describe(*key), rows)]
    return Result(
        result.study, result.tables | {"totals": totals}, summary, result.notes + notes + coverage_note(phases)
    )


def describe(strategy: str, period: int, budget: str) -> str:
    if strategy in ("none", RECORDED):
        return strategy
    when = "every phase" if period == 1 else f"every {period} phases"
    return f"{strategy} {when}" + ("" if budget == "unlimited" else f" with a budget of {budget}")


def _best(totals: pd.DataFrame) -> dict[str, Any] | None:
    """The fewest migrations within 0.1% of the least total. A broken budget counts only if no balancer kept it."""
    sound = totals[(totals["strategy"] != RECORDED) & (totals["stranded"] == 0)]
    if sound["within_budget"][sound["strategy"] != "none"].any():
        sound = sound[sound["within_budget"]]
    close = sound[sound["total_time"] <= sound["total_time"].min() * 1.001]
    ranked = close.sort_values(["migrations", "total_time"], kind="stable").to_dict("records")
    return ranked[0] if ranked else None


def _charm_options(setting: Setting, objects: int) -> str:
    balancer = setting.balancer
    allowed = balancer.allowed(setting.limits, objects)
    if allowed is None or not balancer.takes_budget or not balancer.charm_options:
        return balancer.charm_options.format(percent=100)
    # The option takes a whole percentage, which may not give this budget exactly.
    asked = setting.limits.percent or 0
    allows = {whole: balancer.share_of(objects, Fraction(whole)) for whole in range(101)}
    percent = min(allows, key=lambda whole: (abs(allows[whole] - allowed), abs(whole - asked)))
    options = balancer.charm_options.format(percent=percent)
    return options if allows[percent] == allowed else f"{options}, which allows {allows[percent]} migrations"


def _gap_note(phase_ids: Sequence[int]) -> list[str]:
    if len(phase_ids) == 1:
        return ["The trace has one phase, so a causal replay has nothing to score; see the known-loads results."]
    if (np.diff(phase_ids) == 1).all():
        return []
    return [
        f"Phase ids have gaps ({len(phase_ids)} phases from {phase_ids[0]} to {phase_ids[-1]}). "
        "Periods and totals count the phases in the trace, not their ids."
    ]


def known_loads(loads: Loads, settings: Sequence[Setting]) -> pd.DataFrame:
    """Each phase balanced from its recorded placement, for each strategy and budget of the grid."""
    pairs = dict.fromkeys(
        (setting.balancer, setting.limits) for setting in settings if not setting.balancer.follows_the_trace
    )
    return pd.DataFrame(
        {"strategy": balancer.name, "budget": limits.budget_label}
        | balance_phase(phase, balancer, limits, loads.pe_capacity).summary
        for phase in loads
        for balancer, limits in pairs or [(built_in(NONE), Limits())]
    )

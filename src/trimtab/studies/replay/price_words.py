"""What moves cost, and what follows where that is unknown, in words."""

import pandas as pd

from trimtab.analysis.replay.notes import name_of
from trimtab.analysis.replay.summary import CostBasis, ReplaySummary, Total
from trimtab.report.words import count, listing, number

_FOR_EACH = {
    "phase_overhead": "phase",
    "step_cost": "balancing",
    "migration_cost": "move",
    "migration_byte_cost": "byte moved",
}


def _how_to_measure(summary: ReplaySummary) -> str:
    if summary["is_cluster"]:
        return "To measure it, see how much load moving one task adds to a window, and give that as the migration cost."
    replay = "replay that trace with no step cost" if summary["step_cost"] else "replay that trace"
    return f"To measure it, record a few phases with the strategy greedy through `trimtab.live`, and {replay}."


def _break_even(setting: Total, summary: ReplaySummary) -> str:
    return f"{number(setting['break_even_s'] or 0)} {summary['unit']}"


def on_the_cost(best: Total, summary: ReplaySummary) -> list[str]:
    unit = summary["unit"]
    if summary["cost_basis"] == CostBasis.FITTED:
        low, high = (number(total) for total in (best["total_time_low"], best["total_time_high"]))
        return [f"That has the costs of balancing that this trace shows, which allow {low} to {high} {unit}."]
    if summary["cost_basis"] == CostBasis.GIVEN:
        return []
    return [
        "The cost of a move is unknown, so this is the setting that loses least over plausible costs. "
        f"It stops paying once a move costs {_break_even(best, summary)}. {_how_to_measure(summary)}"
    ]


def measure_first(risky: Total, summary: ReplaySummary) -> str:
    is_unknown = summary["cost_basis"] == CostBasis.UNKNOWN
    return (
        f"Do not balance before you know what a move costs{'' if is_unknown else ' more closely'}, since each of "
        f"these settings may slow the run. In a model, {name_of(risky)} makes {count(risky['migrations'], 'move')} "
        f"for a speed-up of {'at most' if is_unknown else 'about'} {risky['speedup']:.2f}, and stops paying once a "
        f"move costs {_break_even(risky, summary)}. "
        f"{_how_to_measure(summary) if is_unknown else 'A longer run with more moves would tell.'}"
    )


def on_the_fit(costs: pd.DataFrame | None, unit: str) -> list[str]:
    if costs is None:
        return []
    parts = [
        f"{row.estimate:.3g} {unit} for each {_FOR_EACH[row.cost]} ({row.low:.2g} to {row.high:.2g})"
        for row in costs.itertuples()
    ]
    hint = "Give these costs to a live auto too, since it starts from far higher ones."
    return [f"Fitted to the phases' wall times, with 95% intervals, the run paid {listing(parts)}. {hint}"]


def charged(summary: ReplaySummary) -> str:
    costs = {name: float(summary[name]) for name in _FOR_EACH}  # type: ignore[literal-required]
    parts = [f"{cost:g} {summary['unit']} for each {_FOR_EACH[name]}" for name, cost in costs.items() if cost]
    if summary["cost_basis"] == CostBasis.UNKNOWN:
        parts.append("an unknown cost for each move, which the totals leave out")
    return listing(parts) or "nothing for moves"

"""A setting in words and as Charm++'s options, and the notes on a replay."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np
import pandas as pd

from trimtab.analysis.placements.memory_words import over_limit_note
from trimtab.analysis.placements.notes import flaws
from trimtab.analysis.replay.causal import Setting
from trimtab.analysis.replay.summary import Overtaking, Total, labels_of
from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.names import AUTO, NONE, RECORDED


def describe(strategy: str, period: int, budget: str) -> str:
    if strategy == NONE:
        return "no balancing"
    if strategy == RECORDED:
        return "the recorded placement"
    name = strategy if strategy == AUTO else f"{strategy} {how_often(period)}"
    if budget == UNLIMITED:
        return name
    return f"{name} with a budget to move {objects_allowed(budget)}"


def name_of(setting: Total | Overtaking) -> str:
    return describe(*labels_of(setting))


def how_often(period: int) -> str:
    return "every phase" if period == 1 else f"every {period} phases"


def objects_allowed(budget: str) -> str:
    if budget.endswith("%"):
        return f"{budget} of the objects"
    return "1 object" if budget == "1" else f"{int(budget):,} objects"


def gap_note(phase_ids: Sequence[int]) -> list[str]:
    if (np.diff(phase_ids) == 1).all():
        return []
    return [
        f"Phase ids have gaps ({len(phase_ids)} phases from {phase_ids[0]} to {phase_ids[-1]}). "
        "Periods and totals count the phases in the trace, not their ids."
    ]


def flaws_of_settings(by_setting: pd.api.typing.DataFrameGroupBy, memory_unit: str) -> list[str]:
    notes = []
    for labels, phases in by_setting:
        name = describe(*labels)
        notes += flaws(name, phases)
        notes += over_limit_note(name, phases, memory_unit)
    return notes


def charm_options(setting: Setting, objects: int) -> str:
    """Return the command-line options for a setting; empty for a balancer that Charm++ lacks."""
    balancer = setting.balancer
    allowed = balancer.allowed(setting.limits, objects)
    if allowed is None or not balancer.takes_budget or not balancer.charm_options:
        return balancer.charm_options.format(percent=100)
    # The option takes a whole percentage, which may not give this budget exactly.
    allowed_at = {percent: balancer.share_of(objects, Fraction(percent)) for percent in range(101)}
    least_miss = min(abs(migrations - allowed) for migrations in allowed_at.values())
    closest = [percent for percent, migrations in allowed_at.items() if abs(migrations - allowed) == least_miss]
    asked = setting.limits.percent or Fraction(0)
    chosen = min(closest, key=lambda percent: abs(percent - asked))
    options = balancer.charm_options.format(percent=chosen)
    if least_miss:
        return f"{options}, which allows {allowed_at[chosen]} migrations"
    return options

"""A setting in words, and the notes on a replay."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.names import AUTO, NONE, RECORDED
from trimtab.studies.balance.memory_words import over_limit_note
from trimtab.studies.balance.notes import flaws


def describe(strategy: str, period: int, budget: str) -> str:
    if strategy in (NONE, RECORDED):
        return strategy
    when = "every phase" if period == 1 else f"every {period} phases"
    name = strategy if strategy == AUTO else f"{strategy} {when}"
    if budget == UNLIMITED:
        return name
    return f"{name} with a budget of {budget}"


def gap_note(phase_ids: Sequence[int]) -> list[str]:
    if len(phase_ids) == 1:
        return ["The trace has one phase, so a causal replay has nothing to score; see the known-loads results."]
    if (np.diff(phase_ids) == 1).all():
        return []
    return [
        f"Phase ids have gaps ({len(phase_ids)} phases from {phase_ids[0]} to {phase_ids[-1]}). "
        "Periods and totals count the phases in the trace, not their ids."
    ]


def flaws_of_settings(by_setting: pd.api.typing.DataFrameGroupBy, memory_unit: str) -> list[str]:
    notes = []
    for (strategy, period, budget), phases in by_setting:
        notes += flaws(describe(strategy, period, budget), phases)
        notes += over_limit_note(describe(strategy, period, budget), phases, memory_unit)
    return notes

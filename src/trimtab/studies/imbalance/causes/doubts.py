"""How far the answer holds: what the trace lacks, and what the model cannot follow."""

from enum import StrEnum

import numpy as np
import pandas as pd

from trimtab.model.calls import Library
from trimtab.names import listed
from trimtab.studies.imbalance.causes import messages
from trimtab.studies.imbalance.causes.dependencies import Wait
from trimtab.studies.imbalance.causes.run_model import RunModel

MUCH_UNMATCHED = 0.05
"""If a larger share of the critical path is calls that could not be matched, the first finding says so."""


class Doubt(StrEnum):
    """A reason why the predictions may not hold. The weightiest is first."""

    ANY_SOURCE = "any_source"
    UNMATCHED = "unmatched"
    MISSING_RANKS = "missing_ranks"
    CYCLE = "cycle"
    INFERRED_COMMUNICATORS = "inferred_communicators"
    NO_CALLS = "no_calls"


def unmatched_ms(critical_path: pd.DataFrame) -> float:
    unmatched = critical_path[critical_path["state"] == Wait.UNMATCHED]
    return float((unmatched["end_ms"] - unmatched["start_ms"]).sum())


def doubts_and_notes(model: RunModel, critical_path: pd.DataFrame) -> tuple[list[Doubt], list[str]]:
    calls = model.calls
    names = model.rows.names
    trace = model.rows.ranks
    collectives = model.collectives
    doubts = []
    notes = _on_clocks(model)

    stated = messages.ranks_that_take_any_source(calls, model.messages)
    seeming = np.setdiff1d(messages.ranks_that_seem_to_take_any_source(calls, model.messages), stated)
    for ranks, verb in ((stated, "take"), (seeming, "seem to take")):
        if len(ranks):
            doubts.append(Doubt.ANY_SOURCE)
            notes.append(
                f"Receives of {listed(names[ranks])} {verb} a message from any source. The replay keeps the recorded "
                "order of messages, so it cannot follow work that is handed out on demand."
            )
    if lost := trace.unmatched_messages + model.messages.outside_calls:
        notes.append(
            f"Unmatched messages: {lost:,}, beside {len(model.messages.send):,} that were matched. "
            "They lack their other end, or start or end outside any call."
        )
    if collectives.unmatched or collectives.lacking_members:
        notes.append(
            f"Of the calls of collectives, {collectives.unmatched:,} could not be matched with any other rank's, "
            f"and {collectives.lacking_members:,} with only some."
        )
    unmatched = unmatched_ms(critical_path) / model.replay.run_ms
    if unmatched > MUCH_UNMATCHED:
        doubts.append(Doubt.UNMATCHED)
    if unmatched > MUCH_UNMATCHED or lost or collectives.unmatched:
        notes.append(
            f"Calls that could not be matched are {unmatched:.1%} of the critical path. The replay keeps their length."
        )
    if trace.missing:
        doubts.append(Doubt.MISSING_RANKS)
    if len(cut := model.replay.cut_calls):
        doubts.append(Doubt.CYCLE)
        first = cut[calls.end[cut].argmin()]
        notes.append(
            f"The dependencies form a cycle, first on {names[calls.rank[first]]} at {calls.end[first]:.10g} ms, so "
            f"the trace's times or messages are wrong. The replay cut it in {len(cut):,} of the calls."
        )
    if collectives.inferred:
        doubts.append(Doubt.INFERRED_COMMUNICATORS)
        notes.append(
            "The collectives do not match in order on all ranks, as happens with sub-communicators that the trace "
            f"does not name. {collectives.inferred:,} calls were grouped by the times at which they end."
        )
    elif len(collectives.instances.call) and model.has_unnamed_communicator:
        notes.append("The trace names no communicator, so collectives are matched by their order on each rank.")
    if calls.is_nonblocking.any():
        notes.append("A nonblocking collective is taken to complete in the first wait that ends late enough.")
    if np.isin(calls.library, (Library.NONE, Library.PROFILER)).all() and not len(model.messages.send):
        doubts.append(Doubt.NO_CALLS)
    return list(dict.fromkeys(doubts)), notes


def _on_clocks(model: RunModel) -> list[str]:
    if not model.offsets.are_evident:
        return []
    offsets = model.offsets.ms
    worst = np.abs(offsets).argmax()
    direction = "ahead" if offsets[worst] > 0 else "behind"
    return [
        f"The ranks' clocks are offset, {model.rows.names[worst]}'s the most: {abs(offsets[worst]):.4g} ms "
        f"{direction}. All results are corrected for that; ranks.csv has the offsets."
    ]

"""A trace of ranks, made ready to replay: on one clock, with its calls matched, and with what did not match."""

from dataclasses import dataclass

import numpy as np

from trimtab.errors import InputError
from trimtab.model.arrays import Flags
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model import collectives
from trimtab.studies.imbalance.causes.model.calls import NO_ROW, Calls, calls_of
from trimtab.studies.imbalance.causes.model.clocks import Offsets, clock_offsets
from trimtab.studies.imbalance.causes.model.dependencies import Wait, joined, pairs
from trimtab.studies.imbalance.causes.model.messages import (
    PlacedMessages,
    message_dependencies,
    placed_messages,
    waits_for_progress,
)
from trimtab.studies.imbalance.causes.model.progress import progress_waits
from trimtab.studies.imbalance.causes.model.replay import CallReplay
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.stray_waits import stray_waits


class NoWorkError(InputError):
    """There is nothing to replay."""


@dataclass(frozen=True)
class RunModel:
    replay: CallReplay
    offsets: Offsets
    messages: PlacedMessages
    collectives: collectives.Matched
    has_unnamed_communicator: bool
    stray_waits: int
    is_explained: Flags
    """By call. The time of the others is taken as fixed, though it may be waiting for another rank."""

    @property
    def calls(self) -> Calls:
        return self.replay.calls

    @property
    def rows(self) -> RankRows:
        return self.calls.rows


def model_of(rows: RankRows, from_ms: float = -np.inf, to_ms: float = np.inf) -> RunModel:
    recorded = calls_of(rows)
    messages = placed_messages(recorded)
    communicators = collectives.communicators(recorded)
    offsets = clock_offsets(recorded, communicators, messages)
    calls = recorded.shifted(offsets.ms)
    matched = collectives.matched(calls, communicators)
    has_unnamed = not all(communicator.is_named for communicator in communicators)
    instances = matched.instances
    completion = collectives.completions(calls, instances, messages.receive)
    by_definition = joined(
        [
            pairs(calls.inner_source, calls.inner_target, Wait.TRANSFER),
            message_dependencies(calls, messages),
            collectives.collective_dependencies(calls, instances, completion),
        ]
    )
    stray = stray_waits(calls, instances, by_definition, has_unnamed)
    needing_help = (waits_for_progress(messages), collectives.waits_for_last_completion(calls, instances, completion))
    waiter, helper, wait = map(np.concatenate, zip(*needing_help, strict=True))
    dependencies = joined([by_definition, stray, progress_waits(calls, by_definition, waiter, helper, wait)])
    is_explained = (calls.row == NO_ROW) | calls.doing(Operation.START_SEND, Operation.START_RECEIVE)
    for known in (by_definition.member, dependencies.waiter, waiter, instances.call):
        is_explained[known] = True
    replay = CallReplay(calls.clipped(max(from_ms, _start_up_end(calls)), to_ms), dependencies)
    if replay.run_ms <= 0 or not replay.calls.work.any():
        begin, end = calls.span
        where = "" if np.isinf([from_ms, to_ms]).all() else " inside the chosen range"
        raise NoWorkError(f"no rank works{where} in their run, which lasts from {begin:.10g} to {end:.10g} ms")
    return RunModel(replay, offsets, messages, matched, has_unnamed, len(stray.waiter), is_explained[calls.owner])


def _start_up_end(calls: Calls) -> float:
    """Return when the run begins, or -inf for its first row.

    Without MPI_Init, ranks that all begin with one collective are starting up until the last of them is there.
    """
    begins = np.flatnonzero(calls.is_first & calls.is_main)
    if calls.rows.is_init.any() or not calls.doing(Operation.ALL_TO_ALL)[begins + 1].all():
        return -np.inf
    latest = float(calls.start[begins].max())
    # A table may leave out the work before a rank's only call.
    has_one_call_each = len(calls) <= 3 * calls.ranks  # with each rank's beginning and end
    return -np.inf if has_one_call_each else latest

"""A trace of ranks, made ready to replay: on one clock, with its calls matched, and with what did not match."""

from dataclasses import dataclass

import numpy as np

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats
from trimtab.model.calls import Operation
from trimtab.studies.imbalance.causes.model import collectives
from trimtab.studies.imbalance.causes.model.calls import NO_ROW, Calls
from trimtab.studies.imbalance.causes.model.clocks import Offsets, clock_offsets, through_samples
from trimtab.studies.imbalance.causes.model.collective_waits import (
    collective_dependencies,
    completions,
    waits_for_last_completion,
)
from trimtab.studies.imbalance.causes.model.dependencies import Dependencies, Wait, joined, pairs, released
from trimtab.studies.imbalance.causes.model.habits import CLOCKS
from trimtab.studies.imbalance.causes.model.intervals import Intervals
from trimtab.studies.imbalance.causes.model.left_out import left_out, without
from trimtab.studies.imbalance.causes.model.messages import (
    RECEIVING,
    PlacedMessages,
    message_dependencies,
    placed_messages,
    waits_for_progress,
    with_unrecorded_probes,
)
from trimtab.studies.imbalance.causes.model.neighbours import messages_between_neighbours
from trimtab.studies.imbalance.causes.model.pipeline import Pipeline, pipeline_of
from trimtab.studies.imbalance.causes.model.progress import progress_waits
from trimtab.studies.imbalance.causes.model.replay import CallReplay
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.stray_waits import stray_waits
from trimtab.studies.imbalance.causes.model.streams import calls_of
from trimtab.studies.imbalance.causes.model.unknown_time import unexplained


class NoWorkError(InputError):
    """There is nothing to replay."""


@dataclass(frozen=True)
class RunModel:
    replay: CallReplay
    """The likely reading."""
    known: CallReplay
    """The one with no guessed dependency."""
    unknown_ms: Floats
    """By call: the time that may be a wait, or may be as fixed as a transfer is."""
    as_recorded: Calls
    """On one clock, with the time that is `left_out` still in."""
    left_out: Intervals
    offsets: Offsets
    messages: PlacedMessages
    pipeline: Pipeline | None
    collectives: collectives.Matched
    has_unnamed_communicator: bool
    stray_waits: int
    is_explained: Flags
    """By call. The others may be waiting for another rank."""
    clipped_ms: Floats
    """By call: the work before it that lies outside the chosen range."""

    @property
    def calls(self) -> Calls:
        return self.replay.calls

    @property
    def rows(self) -> RankRows:
        return self.calls.rows


def model_of(rows: RankRows, from_ms: float = -np.inf, to_ms: float = np.inf, region: str | None = None) -> RunModel:
    recorded = calls_of(rows)
    messages = placed_messages(recorded)
    communicators = collectives.communicators(recorded)
    offsets = rows.habits.of(CLOCKS, lambda: clock_offsets(recorded, communicators, messages), through_samples)
    on_one_clock = recorded.corrected(offsets.true_time)
    whole = with_unrecorded_probes(on_one_clock, messages)
    if len(whole.transfers) and not len(messages.send):
        messages = messages_between_neighbours(whole, offsets.error_ms) or messages
    if len(whole.transfers) and len(np.union1d(whole.rank[messages.send], whole.rank[messages.receive])) == whole.ranks:
        offsets = offsets._replace(are_pinned=True)  # both sides of such a message are in it at once
    pipeline = pipeline_of(whole, messages)
    matched = collectives.matched(whole, communicators, pipeline.stage if pipeline else None)
    has_unnamed = not all(communicator.is_named for communicator in communicators)
    known, is_matched, strays = _known_dependencies(whole, messages, matched.instances, has_unnamed, offsets.error_ms)
    shared = _recorded_on_all_ranks(whole, communicators)
    is_matched[matched.lacking_members] = (shared.end - shared.start < whole.end - whole.start)[matched.lacking_members]

    as_recorded = calls = shared.clipped(max(from_ms, _start_up_end(whole)), to_ms)
    is_clipped = (calls.start != whole.start) | (calls.end != whole.end)
    is_loose = (whole.start != on_one_clock.start) | whole.of_kind(rows.kinds.isin(list(rows.unnamed_calls)).tolist())
    if not offsets.are_pinned:
        is_loose |= calls.doing(*RECEIVING, Operation.SEND)
    found = unexplained(calls, released(known, calls.start), is_matched, is_clipped, is_loose, offsets.error_ms)
    likely = joined([known, found.guesses])
    stretches = offsets.on_one_clock(left_out(rows, region))
    if len(stretches.lane):
        calls = without(CallReplay(calls, likely), stretches, starts_together=region is not None)
        found = unexplained(calls, released(known, calls.start), is_matched, is_clipped, is_loose, offsets.error_ms)
    replay = CallReplay(calls, likely)
    if not calls.work.any() and (rows.stretch is None or rows.stretch.is_alone):
        raise no_work_error(*whole.span, has_range=not np.isinf([from_ms, to_ms]).all())
    return RunModel(
        replay=replay,
        known=CallReplay(calls, known, replay) if found.guesses.gates else replay,
        unknown_ms=found.ms,
        as_recorded=as_recorded,
        left_out=stretches,
        offsets=offsets,
        messages=messages,
        pipeline=pipeline,
        collectives=matched,
        has_unnamed_communicator=has_unnamed,
        stray_waits=strays,
        is_explained=is_matched[calls.owner],
        clipped_ms=shared.work - as_recorded.work,
    )


def no_work_error(begin: float, end: float, has_range: bool) -> NoWorkError:
    where = " inside the chosen range" if has_range else ""
    return NoWorkError(f"no rank works{where} in their run, which lasts from {begin:.10g} to {end:.10g} ms")


def _known_dependencies(
    calls: Calls, messages: PlacedMessages, instances: collectives.Instances, has_unnamed: bool, clock_error_ms: float
) -> tuple[Dependencies, Flags, int]:
    """Return them, which calls they account for, and how many are stray waits."""
    completion = completions(calls, instances, messages.receive)
    by_definition = joined(
        [
            pairs(calls.inner_source, calls.inner_target, Wait.TRANSFER),
            message_dependencies(calls, messages, clock_error_ms),
            collective_dependencies(calls, instances, completion),
        ]
    )
    stray = stray_waits(calls, instances, by_definition, has_unnamed)
    needing_help = (waits_for_progress(messages), waits_for_last_completion(calls, instances, completion))
    waiter, helper, wait = map(np.concatenate, zip(*needing_help, strict=True))
    known = joined([by_definition, stray, progress_waits(calls, by_definition, waiter, helper, wait)])
    never_waits = calls.doing(Operation.START_SEND, Operation.START_RECEIVE, Operation.PAUSE)
    is_matched = ((calls.row == NO_ROW) & ~calls.is_unseen) | never_waits
    for accounted_for in (known.waiter, waiter, instances.call):
        is_matched[accounted_for] = True
    # An exchange whose send is known may still be waiting for a message that is not.
    is_matched[by_definition.member] |= ~calls.doing(Operation.EXCHANGE)[by_definition.member]
    is_matched[calls.transfers[np.isin(calls.transfers, messages.send, kind="table")]] = True
    return _without_the_cuts(calls, known) if calls.rows.stretch else known, is_matched, len(stray.waiter)


def _without_the_cuts(calls: Calls, known: Dependencies) -> Dependencies:
    """Drop the waits for messages that cross a cut. All ranks meet there, so none of those can hold anybody up."""
    is_marker = calls.row == NO_ROW
    is_crossed = np.zeros(known.gates, bool)
    is_crossed[known.member_gate[is_marker[known.member]]] = True
    return known.with_waiters(~(is_crossed[known.waiter_gate] | is_marker[known.waiter]))


def _recorded_on_all_ranks(calls: Calls, communicators: list[collectives.Communicator]) -> Calls:
    """Cut the calls to the common steps, if their numbers show that the ranks were recorded for different ones."""
    if (
        calls.rows.with_start_up
        or calls.rows.stretch
        or not any(one.is_numbered and one.is_cut for one in communicators)
    ):
        return calls
    begins, ends = calls.start[calls.is_first & calls.is_main], calls.end[calls.is_last & calls.is_main]
    return calls.clipped(begins.max(), ends.min())


def _start_up_end(calls: Calls) -> float:
    """Return when the run begins, or -inf for its first row.

    Without MPI_Init, ranks that all begin with one collective are starting up until the last of them is there.
    """
    begins = np.flatnonzero(calls.is_first & calls.is_main)
    if calls.rows.with_start_up or calls.rows.begins_in_step or not calls.doing(Operation.ALL_TO_ALL)[begins + 1].all():
        return -np.inf
    latest = float(calls.start[begins].max())
    # A table may leave out the work before a rank's only call.
    has_one_call_each = len(calls) <= 3 * calls.ranks  # with each rank's beginning and end
    return -np.inf if has_one_call_each else latest

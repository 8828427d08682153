"""The calls of gloo and NCCL, which run beside a rank's work, and the parts of them that it waits out.

gloo records a send or receive from its post until the program has waited for it. That is a marker and a wait, both on
the main stream.
"""

import numpy as np

from trimtab.model.arrays import Floats, Ints
from trimtab.model.calls import Library
from trimtab.studies.imbalance.causes.model.builder import CallsBuilder, Place, times_in_span
from trimtab.studies.imbalance.causes.model.calls import NO_ROW
from trimtab.studies.imbalance.causes.model.dependencies import TOLERANCE_MS
from trimtab.studies.imbalance.causes.model.intervals import Intervals, first_to_end, uncovered
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.support.lanes import last_at_or_before

QUEUED_MS = 0.05
"""A call that starts this soon after the last one on its stream was waiting for the stream, not for its launch."""
LATE_END_MS = 10
LATE_END_SHARE = 0.25
"""gloo's thread wakes the main one before it records a call's end, and may lose its CPU in between. A wait that ends
within this time of the call, and within this share of its own length, was for that call."""


def add_overlapped_calls(builder: CallsBuilder, on_side_streams: Ints, requests: Ints) -> None:
    rows = builder.rows
    chosen = np.append(on_side_streams, requests)
    is_request = np.arange(len(chosen)) >= len(on_side_streams)
    rank = rows.rank[chosen]
    start, end = times_in_span(rows, chosen)
    follows = np.flatnonzero(np.diff(rows.resource[on_side_streams]) == 0) + 1
    start[follows] = np.maximum(start[follows], end[follows - 1])
    _, work = rows.by_rank(rows.is_evident_work)
    end[~is_request] = _without_late_ends(rows, on_side_streams, work, start[~is_request], end[~is_request])
    call, bare_start, bare_end = _not_covered_by_work(work, rank, start, end)
    # Work that resumed before the call ended was not waiting for its end, unless that is only a rounded time.
    lasts_to_the_end = bare_end >= end[call] - TOLERANCE_MS
    is_wait = lasts_to_the_end | ~is_request[call]
    call, lasts_to_the_end = call[is_wait], lasts_to_the_end[is_wait]
    waits = Intervals(rank[call], bare_start[is_wait], bare_end[is_wait])
    is_part = ~is_request[call]
    waits.start[~is_part] = np.maximum(waits.start, _last_posts(rank[is_request], start[is_request], waits))[~is_part]
    launch_time = _not_inside(waits, rank, start)

    side = (times[~is_request] for times in (start, end, launch_time))
    calls, done = _add_side_streams(builder, on_side_streams, *side)
    lane, part_start, part_end = Intervals._make(column[is_part] for column in waits)
    builder.parts = builder.add(lane, lane, part_start, part_end, Place.CALL, NO_ROW)
    builder.owners = calls[call[is_part]]
    builder.link(done[call[is_part & lasts_to_the_end]], builder.parts[lasts_to_the_end[is_part]])

    wait_start = _not_inside(waits, rank, end)
    wait_end = wait_start.copy()
    wait_start[call[~is_part]] = waits.start[~is_part]
    wait_end[call[~is_part]] = waits.end[~is_part]
    lane = rank[is_request]
    builder.posts = builder.add(lane, lane, launch_time[is_request], launch_time[is_request], Place.LAUNCH, NO_ROW)
    place = np.where(wait_end > wait_start, Place.CALL, Place.INSTANT_CALL)[is_request]
    builder.waits = builder.add(lane, lane, wait_start[is_request], wait_end[is_request], place, requests)


def _last_posts(rank: Ints, time: Floats, waits: Intervals) -> Floats:
    """Return the time of the rank's last post before each wait ends. A thread that posts is not waiting yet."""
    order = np.lexsort((time, rank))
    return np.append(time[order], -np.inf)[last_at_or_before(rank[order], time[order], waits.lane, waits.end)]


def _not_inside(waits: Intervals, rank: Ints, time: Floats) -> Floats:
    """Move each time that lies inside a wait back to its start. What happens then does not need the wait's end."""
    wait = last_at_or_before(waits.lane, waits.start, rank, time)
    start, end = (np.append(times, -np.inf)[wait] for times in (waits.start, waits.end))
    return np.where(time < end, start, time)


def _add_side_streams(
    builder: CallsBuilder, chosen: Ints, start: Floats, end: Floats, launch_time: Floats
) -> tuple[Ints, Ints]:
    """Return the calls, and what starts when each is done."""
    if not len(chosen):
        return chosen, chosen
    rows = builder.rows
    rank = rows.rank[chosen]
    stream = len(rows.names) + rows.resource[chosen]
    is_first = np.diff(stream, prepend=-1) > 0
    is_last = np.append(is_first[1:], True)
    free_since = np.where(is_first, rows.span[0][rank], np.roll(end, 1))
    place = 3 * np.arange(len(chosen))  # the wait to be ready, the call, and perhaps a closing marker
    ready = builder.add(stream, rank, free_since, start, place, NO_ROW)
    calls = builder.add(stream, rank, start, end, place + 1, chosen)
    # What starts when a call is done: the next one's wait to be ready, or else a closing marker.
    done = np.roll(ready, -1)
    done[is_last] = builder.add(stream[is_last], rank[is_last], end[is_last], end[is_last], place[is_last] + 2, NO_ROW)

    is_launched = is_first | (start - free_since > QUEUED_MS) | (rows.library[chosen] == Library.PROFILER)
    launcher = rank[is_launched]
    launches = builder.add(launcher, launcher, launch_time[is_launched], launch_time[is_launched], Place.LAUNCH, NO_ROW)
    builder.link(launches, ready[is_launched])
    return calls, done


def _not_covered_by_work(work: Intervals, rank: Ints, start: Floats, end: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the stretches of these calls that no work covers: the call of each, its start and its end.

    Where several are open, as with a model's buckets of gradients, the rank is waiting for the next to end.
    """
    call, open_time = first_to_end(rank, start, end)
    stretch, bare = uncovered(open_time, work)
    return call[stretch], bare.start, bare.end


def _without_late_ends(rows: RankRows, chosen: Ints, work: Intervals, start: Floats, end: Floats) -> Floats:
    rank = rows.rank[chosen]
    is_for_a_thread = (rows.library[chosen] == Library.GLOO) & ~rows.is_gpu_rank[rank]
    call, bare_start, bare_end = _not_covered_by_work(work, rank, start, end)
    most_ms = np.where(is_for_a_thread[call], LATE_END_MS, QUEUED_MS)  # the next kernel may begin a little early
    is_wait = end[call] - bare_end <= np.minimum(most_ms, LATE_END_SHARE * (bare_end - bare_start))
    corrected = end.copy()
    np.minimum.at(corrected, call[is_wait], bare_end[is_wait])
    return corrected

"""Time that is taken out of the run: the tracer's own, and all that lies outside a chosen function."""

from fnmatch import fnmatchcase

import numpy as np

from trimtab.errors import InputError
from trimtab.studies.imbalance.causes.model.calls import Calls
from trimtab.studies.imbalance.causes.model.intervals import Intervals, covered_ms, innermost, uncovered
from trimtab.studies.imbalance.causes.model.replay import CallReplay
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.support.names import listed


def left_out(rows: RankRows, region: str | None) -> Intervals:
    """Return the stretches by rank, on the ranks' own clocks."""
    nobodys = rows.by_rank(rows.is_nobodys & rows.is_on_main_thread)[1]
    if region is None:
        return nobodys
    whole = Intervals(np.arange(len(rows.names)), *rows.span)
    _, outside = uncovered(whole, _inside(rows, region))
    return innermost(*(np.append(one, other) for one, other in zip(outside, nobodys, strict=True)))[1]


def _inside(rows: RankRows, region: str) -> Intervals:
    if rows.ranks.is_exact:
        raise InputError(
            "region: a recording samples functions, so it lacks their beginnings and ends; use --from-ms and --to-ms"
        )
    is_region = rows.where_kind(region.__eq__)
    if not is_region.any():
        is_region = rows.where_kind(lambda kind: fnmatchcase(kind.casefold(), region.casefold()))
    is_region &= rows.is_on_main_thread
    if not is_region.any():
        functions = rows.kinds[np.unique(rows.kind[rows.is_frame])]
        raise InputError(f"region: no function is named {region!r}; the ranks' main threads have {listed(functions)}")
    return rows.by_rank(is_region)[1]


def without(replay: CallReplay, stretches: Intervals, starts_together: bool) -> Calls:
    """Return the calls as they would be if these stretches took no time. The ranks still wait for each other."""
    calls = replay.calls
    main = np.flatnonzero(calls.is_main)
    work = calls.work.copy()
    work[main] -= covered_ms(Intervals(calls.rank[main], (calls.start - work)[main], calls.start[main]), stretches)
    transfer = replay.transfer.copy()
    for stream in (main, *_side_streams(calls)):
        transfer[stream] -= covered_ms(
            Intervals(calls.rank[stream], replay.released[stream], calls.end[stream]), stretches
        )
    return replay.retimed(work.clip(0), transfer, starts_together)


def _side_streams(calls: Calls) -> list[np.ndarray]:
    side = np.flatnonzero(~calls.is_main)
    return np.split(side, np.flatnonzero(calls.is_first[side])[1:]) if len(side) else []

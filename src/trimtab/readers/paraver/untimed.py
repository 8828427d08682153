"""Time in which Extrae does not tell work from waiting. Each figure is of the thread that has most, in ticks."""

import numpy as np
import pandas as pd

from trimtab.model.trace import Role
from trimtab.readers.paraver import codes
from trimtab.readers.paraver.spans import NO_SPAN, open_at, pieces_between, until_the_next
from trimtab.readers.paraver.timeline import Timeline


def work_among_polls(timeline: Timeline) -> float:
    """Return the work between the first poll that fails and the count of them, which may all be waiting."""
    stretches = []
    for type_ in codes.FAILED_POLLS:
        events = timeline.records.of_types(type_)
        by_lane = events.groupby("lane")["time"]
        counted = events.assign(start=by_lane.shift(fill_value=0), end=events["time"])[events["value"] > 0]
        is_never_counted = (events["value"] == 0) & by_lane.shift(-1).isna()
        stretches += [counted, events.assign(start=events["time"], end=timeline.ends[events["lane"]])[is_never_counted]]
    return _most_within(timeline, pd.concat(stretches).sort_values(["lane", "start"]), of_work=True)


def gaps_among_bursts(timeline: Timeline) -> float:
    """Return the time between the long bursts of burst mode, which may all be short ones."""
    modes = until_the_next(timeline.records.of_types(codes.TRACING_MODE), timeline.ends)
    return _most_within(timeline, modes[modes["value"] == codes.BURSTS_ONLY], of_work=False)


def _most_within(timeline: Timeline, stretches: pd.DataFrame, of_work: bool) -> float:
    if stretches.empty:
        return 0.0
    work = timeline.pieces[timeline.pieces["role"] == Role.BUSY]
    pieces = pieces_between(stretches, work)
    lane, start = pieces["lane"].to_numpy(), pieces["start"].to_numpy()
    counts = (open_at(stretches, lane, start) != NO_SPAN) & ((open_at(work, lane, start) != NO_SPAN) == of_work)
    return float(np.bincount(lane, (pieces["end"] - start) * counts).max(initial=0))

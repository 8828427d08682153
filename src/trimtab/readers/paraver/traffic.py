"""The messages between ranks, and the communicators and roots of collectives."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Ints
from trimtab.model.calls import Operation, call_named
from trimtab.readers.paraver.codes import COMMUNICATOR, IS_ROOT
from trimtab.readers.paraver.spans import NO_SPAN, open_at
from trimtab.readers.paraver.timeline import Timeline


class Messages(NamedTuple):
    table: pd.DataFrame
    """As in Ranks, but with lanes, and with times in the trace's unit."""
    unmatched: int
    within_a_process: int
    """Paraver draws a task's dependency or a kernel's launch as a message too."""


def _doing(timeline: Timeline, *operations: Operation) -> Flags:
    """Return whether each call is one of these. The last entry is for NO_SPAN."""
    kind = timeline.calls["kind"].to_numpy()
    return np.append(np.isin([call_named(name).operation for name in timeline.kinds], operations)[kind], False)


def collective_columns(timeline: Timeline, rank_names: pd.Index) -> pd.DataFrame:
    """Return communicator, root and communicator_rank, by call. Extrae marks only the root's own call."""
    records = timeline.records
    processes = records.heading.processes

    def marked(type_: int) -> pd.DataFrame:
        events = records.of_types(type_)
        events["call"] = open_at(timeline.calls, events["lane"].to_numpy(), events["time"].to_numpy(), with_end=True)
        events["process"] = records.heading.process_of(events["lane"])
        return events[events["call"] != NO_SPAN].drop_duplicates("call").set_index("call")

    members = marked(COMMUNICATOR).join(processes, on="process")
    roots = marked(IS_ROOT).query("value != 0")
    by_communicator = members.groupby(["application", "value"])
    names = [
        f"communicator {number:.0f}" + (f" of application {application}" if application > 1 else "")
        for application, number in by_communicator.size().index
    ]
    communicator = pd.Categorical(pd.array(names, dtype="str"))[by_communicator.ngroup().to_numpy(int)]
    scans = members[_doing(timeline, Operation.SCAN)[members.index]]
    columns = {
        "communicator": pd.Series(communicator, members.index),
        "root": pd.Series(pd.Categorical.from_codes(roots["process"], rank_names), roots.index),
        "communicator_rank": _places(scans, records.communicators),
    }
    return pd.DataFrame(columns, timeline.calls.index).dropna(axis=1, how="all")


def _places(calls: pd.DataFrame, communicators: dict[tuple[int, int], list[int]]) -> pd.Series:
    """Return each caller's number among the members of its communicator."""
    callers = list(calls[["application", "value", "rank"]].itertuples(index=False, name=None))
    used = {caller[:2] for caller in callers}
    place = {(*key, rank): at for key in used for at, rank in enumerate(communicators.get(key, []))}
    return pd.Series([place.get(caller, np.nan) for caller in callers], calls.index, float)


def messages_of(timeline: Timeline, lanes: Ints, until: float) -> Messages:
    """Return the messages between these lanes, up to that time."""
    stated = timeline.records.messages
    process = timeline.records.heading.process_of
    call = open_at(timeline.calls, stated["sender"].to_numpy(), stated["send"].to_numpy(), with_end=True)
    is_inner = (process(stated["sender"]) == process(stated["receiver"])) & (call == NO_SPAN)
    is_whole = stated["sender"].isin(lanes) & stated["receiver"].isin(lanes)
    is_whole &= stated[["send", "receive"]].max(axis=1) <= until
    is_whole &= (stated["receive"] > 0) | (stated["send"] == 0)  # the merger leaves 0 for a receive that it never found
    is_kept = (is_whole & ~is_inner).to_numpy()
    stated, call = stated[is_kept].reset_index(drop=True), call[is_kept]
    table = stated[["sender", "receiver"]].assign(send_ms=stated["send"], receive_ms=stated["receive"])
    table["any_source"] = False  # a record names the sender that came, not the one that was asked for
    table["size_bytes"] = stated["size"].where(stated["size"] >= 0)
    # Extrae does not say which wait completes a nonblocking send, or which message a probe found.
    if _doing(timeline, Operation.SEND, Operation.EXCHANGE)[call].all() and not _doing(timeline, Operation.PROBE).any():
        name = np.array([call_named(kind).name for kind in timeline.kinds], str)[
            timeline.calls["kind"].to_numpy()[call]
        ]
        done = stated["send"].where(name != "bsend")
        table = table.assign(posted_ms=stated["post"], send_done_ms=done, is_synchronous=name == "ssend")
    return Messages(table, int((~is_whole & ~is_inner).sum()), int(is_inner.sum()))

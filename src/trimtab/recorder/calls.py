"""The table of the calls that the recorder wraps. Every wrapper is generated from it.

A call's parameters are listed by name. Those in TYPES can be looked at; any other is passed on as a machine word.
The statements are C, and use the functions of c/items.c.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

TYPES = {
    "int": "dest source tag recvtag root length",
    "int *": "flag index outcount indices",
    "COUNT": "count",
    "const COUNT *": "counts",
    "MPI_Datatype": "type",
    "MPI_Comm": "comm",
    "MPI_Comm *": "newcomm",
    "MPI_Win": "win",
    "MPI_Win *": "newwin",
    "MPI_Status *": "status statuses",
    "MPI_Request *": "request requests",
    "MPI_Message *": "message",
}
"""COUNT is int, or MPI_Count in the forms for large counts, whose names end in _c."""


@dataclass(frozen=True)
class WrappedCall:
    name: str
    """Without MPI_."""
    parameters: str
    after: str = ""
    """Records what the call did, if it succeeded."""
    before: str = ""
    found: str = ""
    """For a test or a nonblocking probe: the condition under which it found what it looked for."""
    awaits: str = "0"
    """A number for the request or message that it looks for. Failed polls for the same are part of its wait."""
    is_written_by_hand: bool = False


_SEND = "buffer count type dest tag comm"
_RECEIVE = "buffer count type source tag comm"
_EXCHANGE = "buffer count type dest tag recvbuf recvcount recvtype source recvtag comm"
_REPLACE = "buffer count type dest tag source recvtag comm"
_MESSAGE = "comm, dest, tag, count, type"
_STATUS = "MPI_Status own; if (status == MPI_STATUS_IGNORE) status = &own;"
_ONE = f"{_STATUS} keep_requests(t, 1, request);"
_ANY = f"{_STATUS} keep_requests(t, length, requests);"
_MANY = "keep_requests(t, length, requests); if (statuses == MPI_STATUSES_IGNORE) statuses = t->statuses;"
_ONE_DONE = "completed(t, 0, status);"
_ANY_DONE = "if (*index != MPI_UNDEFINED) completed(t, *index, status);"
_ALL_DONE = "for (int at = 0; at < length; at++) completed(t, at, statuses + at);"
_SOME_DONE = "for (int at = 0; at < *outcount; at++) completed(t, indices[at], statuses + at);"
_ENVELOPE = "envelope(comm, source, tag)"
_HANDLE = "request ? ID(*request) : 0"
_ARRAY = "ID(requests)"
_KEEP_MESSAGE = "MPI_Message matched = *message;"


def _messages() -> Iterator[WrappedCall]:
    for name in ("Send", "Ssend", "Bsend", "Rsend"):
        yield WrappedCall(name, _SEND, f"sent(t, {_MESSAGE});")
        yield WrappedCall(f"I{name.lower()}", f"{_SEND} request", f"posted_send(t, put_isend, {_MESSAGE}, *request);")
        yield WrappedCall(f"{name}_init", f"{_SEND} request", f"posted_send(t, put_send_init, {_MESSAGE}, *request);")
    received = "received(t, put_receive, comm, source, status);"
    yield WrappedCall("Recv", f"{_RECEIVE} status", received, _STATUS, awaits=_ENVELOPE)
    for name, put in (("Irecv", "put_ireceive"), ("Recv_init", "put_receive_init")):
        yield WrappedCall(name, f"{_RECEIVE} request", f"posted_receive(t, {put}, comm, source, tag, *request);")
    both_posted = (
        f"posted_send(t, put_isend, {_MESSAGE}, *request);"
        "posted_receive(t, put_ireceive, comm, source, recvtag, *request);"
    )
    for name, parameters in (("Sendrecv", _EXCHANGE), ("Sendrecv_replace", _REPLACE)):
        yield WrappedCall(name, f"{parameters} status", f"sent(t, {_MESSAGE}); {received}", _STATUS)
        yield WrappedCall(f"I{name.lower()}", f"{parameters} request", both_posted)
    yield WrappedCall("Mrecv", "buffer count type message status", "put_claimed(t, ID(matched), 0);", _KEEP_MESSAGE)
    yield WrappedCall(
        "Imrecv", "buffer count type message request", "put_claimed(t, ID(matched), ID(*request));", _KEEP_MESSAGE
    )


def _probes() -> Iterator[WrappedCall]:
    probed = "received(t, put_probe, comm, source, status);"
    matched = f"{probed} matched(t, comm, source, status, *message);"
    yield WrappedCall("Probe", "source tag comm status", probed, _STATUS, awaits=_ENVELOPE)
    yield WrappedCall("Iprobe", "source tag comm flag status", probed, _STATUS, "*flag", _ENVELOPE)
    yield WrappedCall("Mprobe", "source tag comm message status", matched, _STATUS, awaits=_ENVELOPE)
    yield WrappedCall("Improbe", "source tag comm flag message status", matched, _STATUS, "*flag", _ENVELOPE)


def _requests() -> Iterator[WrappedCall]:
    yield WrappedCall("Wait", "request status", _ONE_DONE, _ONE, awaits=_HANDLE)
    yield WrappedCall("Waitany", "length requests index status", _ANY_DONE, _ANY, awaits=_ARRAY)
    yield WrappedCall("Waitall", "length requests statuses", _ALL_DONE, _MANY, awaits=_ARRAY)
    yield WrappedCall("Waitsome", "length requests outcount indices statuses", _SOME_DONE, _MANY, awaits=_ARRAY)
    yield WrappedCall("Test", "request flag status", _ONE_DONE, _ONE, "*flag", _HANDLE)
    yield WrappedCall("Testany", "length requests index flag status", _ANY_DONE, _ANY, "*flag", _ARRAY)
    yield WrappedCall("Testall", "length requests flag statuses", _ALL_DONE, _MANY, "*flag", _ARRAY)
    yield WrappedCall("Testsome", "length requests outcount indices statuses", _SOME_DONE, _MANY, "*outcount", _ARRAY)
    yield WrappedCall(
        "Request_get_status",
        "handle flag status",
        _ONE_DONE,
        f"{_STATUS} MPI_Request asked = (MPI_Request)handle; keep_requests(t, 1, &asked);",
        found="*flag",
        awaits="ID((MPI_Request)handle)",
    )
    yield WrappedCall("Start", "request", "put_start(t, ID(*request));")
    yield WrappedCall(
        "Startall", "length requests", "for (int at = 0; at < length; at++) put_start(t, ID(requests[at]));"
    )
    yield WrappedCall("Cancel", "request", before="may_be_cancelled = true;")
    yield WrappedCall("Request_free", "request", "put_freed(t, ID(freed));", "MPI_Request freed = *request;")


_REDUCE = "sendbuf recvbuf count type op"
_BLOCKS = "sendbuf sendcount sendtype recvbuf count type"
_GATHERED = "sendbuf sendcount sendtype recvbuf counts displacements type"
_SCATTERED = "sendbuf sendcounts displacements sendtype recvbuf count type"
_VARYING = "sendbuf sendcounts senddisplacements sendtype recvbuf counts displacements"
_SENDERS = "senders(t, comm, COUNTS(counts))"
_NEIGHBOURS = "neighbours(t, comm, COUNTS(counts))"
_COLLECTIVES = {
    "Barrier": ("comm", "false"),
    "Bcast": ("buffer count type root comm", "!count"),
    "Reduce": (f"{_REDUCE} root comm", "!count"),
    "Allreduce": (f"{_REDUCE} comm", "!count"),
    "Scan": (f"{_REDUCE} comm", "!count"),
    "Exscan": (f"{_REDUCE} comm", "!count"),
    "Reduce_scatter_block": (f"{_REDUCE} comm", "!count"),
    "Reduce_scatter": ("sendbuf recvbuf counts type op comm", "!counts[rank_in(comm)]"),
    "Gather": (f"{_BLOCKS} root comm", "is_root(comm, root) && !count"),
    "Scatter": (f"{_BLOCKS} root comm", "!is_root(comm, root) && !count"),
    "Allgather": (f"{_BLOCKS} comm", "!count"),
    "Alltoall": (f"{_BLOCKS} comm", "!count"),
    "Gatherv": (f"{_GATHERED} root comm", f"is_root(comm, root) && {_SENDERS}"),
    "Scatterv": (f"{_SCATTERED} root comm", "!is_root(comm, root) && !count"),
    "Allgatherv": (f"{_GATHERED} comm", _SENDERS),
    "Alltoallv": (f"{_VARYING} type comm", _SENDERS),
    "Alltoallw": (f"{_VARYING} types comm", _SENDERS),
    "Neighbor_allgather": (f"{_BLOCKS} comm", "neighbours(t, comm, NO_COUNTS)"),
    "Neighbor_alltoall": (f"{_BLOCKS} comm", "neighbours(t, comm, NO_COUNTS)"),
    "Neighbor_allgatherv": (f"{_GATHERED} comm", _NEIGHBOURS),
    "Neighbor_alltoallv": (f"{_VARYING} type comm", _NEIGHBOURS),
    "Neighbor_alltoallw": (f"{_VARYING} types comm", _NEIGHBOURS),
}
"""The parameters, and whether only some members send to this rank. Finding that out records who they are."""


def _collectives() -> Iterator[WrappedCall]:
    for name, (parameters, is_sparse) in _COLLECTIVES.items():
        root = "root_of(root)" if "root" in parameters.split() else "NO_ROOT"
        fields = f"t, ID(comm), {root}, {is_sparse}"
        yield WrappedCall(name, parameters, f"put_collective({fields});")
        yield WrappedCall(f"I{name.lower()}", f"{parameters} request", f"put_icollective({fields}, ID(*request));")


_FROM_ALL_OF_A_COMMUNICATOR = {
    "Comm_dup": "comm newcomm",
    "Comm_dup_with_info": "comm info newcomm",
    "Comm_create": "comm group newcomm",
    "Comm_split": "comm color key newcomm",
    "Comm_split_type": "comm kind key info newcomm",
    "Cart_create": "comm dimensions sizes periods reorder newcomm",
    "Cart_sub": "comm kept newcomm",
    "Graph_create": "comm nodes ends edges reorder newcomm",
    "Dist_graph_create": "comm nodes sources degrees targets weights info reorder newcomm",
    "Dist_graph_create_adjacent": "comm ins sources inweights outs targets outweights info reorder newcomm",
    "Intercomm_merge": "comm high newcomm",
}
_WINDOWS = {
    "Win_create": "base size unit info comm newwin",
    "Win_allocate": "size unit info comm base newwin",
    "Win_allocate_shared": "size unit info comm base newwin",
    "Win_create_dynamic": "info comm newwin",
}


def _groups() -> Iterator[WrappedCall]:
    for name, parameters in _FROM_ALL_OF_A_COMMUNICATOR.items():
        yield WrappedCall(name, parameters, "met(t, ID(comm)); made(t, *newcomm, ID(comm));")
    among_the_new = "made(t, *newcomm, {}); if (*newcomm != MPI_COMM_NULL) met(t, ID(*newcomm));"
    yield WrappedCall("Comm_create_group", "comm group tag newcomm", among_the_new.format("ID(comm)"))
    yield WrappedCall("Intercomm_create", "comm leader bridge remote tag newcomm", among_the_new.format(0))
    copied = "put_icollective(t, ID(comm), NO_ROOT, false, ID(*request)); copied(t, ID(*newcomm), comm);"
    yield WrappedCall("Comm_idup", "comm newcomm request", copied)
    yield WrappedCall("Comm_idup_with_info", "comm info newcomm request", copied)
    for name in ("Comm_free", "Comm_disconnect"):
        yield WrappedCall(name, "newcomm", "forgotten(t, ID(freed));", "MPI_Comm freed = *newcomm;")
    for name, parameters in _WINDOWS.items():
        yield WrappedCall(name, parameters, "met(t, ID(comm)); copied(t, ID(*newwin), comm);")
    yield WrappedCall("Win_fence", "promise win", "met(t, ID(win));")
    yield WrappedCall("Win_free", "newwin", "met(t, ID(freed)); forgotten(t, ID(freed));", "MPI_Win freed = *newwin;")


_ONLY_TIMED = {
    1: "Win_complete Win_wait Win_unlock_all Win_flush_all Win_flush_local_all File_close File_sync",
    2: "Buffer_detach Win_lock_all Win_unlock Win_flush Win_flush_local Comm_join File_delete File_set_size "
    "File_preallocate File_set_info File_set_atomicity",
    3: "Win_start Win_post File_seek_shared File_read_all_end File_write_all_end File_read_at_all_end "
    "File_write_at_all_end File_read_ordered_end File_write_ordered_end",
    4: "Win_lock File_read_all_begin File_write_all_begin File_read_ordered_begin File_write_ordered_begin",
    5: "Comm_accept Comm_connect File_open File_read File_write File_read_all File_write_all File_read_shared "
    "File_write_shared File_read_ordered File_write_ordered File_read_at_all_begin File_write_at_all_begin",
    6: "File_set_view File_read_at File_write_at File_read_at_all File_write_at_all",
    7: "Fetch_and_op Compare_and_swap",
    8: "Put Get Comm_spawn",
    9: "Accumulate Comm_spawn_multiple",
    12: "Get_accumulate",
}
"""By their number of parameters: calls that can block, and whose other side is not recorded."""

BLOCKING_IN_LIBC = {
    "sleep": 1,
    "usleep": 1,
    "nanosleep": 2,
    "clock_nanosleep": 4,
    "select": 5,
    "poll": 3,
    "read": 3,
    "write": 3,
    "pread": 4,
    "pwrite": 4,
    "pread64": 4,
    "pwrite64": 4,
    "fsync": 1,
    "fdatasync": 1,
}
"""With their number of parameters. A sample would wake a thread that is in one of these, so they are timed instead."""
SLEEPS = ("sleep", "usleep", "nanosleep", "clock_nanosleep", "select")


def wrapped_calls() -> list[WrappedCall]:
    """Return every call, also in its form for large counts. A build keeps those that its mpi.h declares."""
    by_hand = {"Init": "argc argv", "Init_thread": "argc argv wanted given", "Finalize": "", "Abort": "comm code"}
    calls = [WrappedCall(name, parameters, is_written_by_hand=True) for name, parameters in by_hand.items()]
    calls += [*_messages(), *_probes(), *_requests(), *_collectives(), *_groups()]
    for words, names in _ONLY_TIMED.items():
        calls += [WrappedCall(name, " ".join(f"word{at}" for at in range(words))) for name in names.split()]
    return [*calls, *(replace(call, name=f"{call.name}_c") for call in calls)]

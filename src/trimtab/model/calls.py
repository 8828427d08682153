"""What a call of MPI, gloo or NCCL does, by its name."""

import re
from enum import IntEnum
from typing import NamedTuple

CYCLE_END = "end of profiling cycle"
"""The kind of a rank's time from the end of its own recording to the start of the next cycle."""
STEP = re.compile(r"ProfilerStep#(\d{1,9})")
"""The kind of one of PyTorch's profiled steps."""
RECORDER_PAUSE = "trimtab writes out"
TRACER_FLUSH = "the tracer writes out"
RECORDING_OFF = "recording is off"
"""These two kinds belong to nobody, and their time is taken out of the run."""
ADDED_DELAY = "the delay that trimtab added"
FAILED_POLLS = "MPI_Failed_polls"
"""The time in tests and probes that the program gave up on, with nothing found."""


class Library(IntEnum):
    NONE = 0
    MPI = 1
    GLOO = 2
    NCCL = 3  # and any other library that communicates in a GPU's kernels
    PROFILER = 4


class Operation(IntEnum):
    NONE = 0
    INIT = 1
    FINALIZE = 2
    SEND = 3
    START_SEND = 4
    RECEIVE = 5
    START_RECEIVE = 6
    EXCHANGE = 7
    PROBE = 8
    WAIT = 9
    WAIT_ALL = 10
    ALL_TO_ALL = 11
    FROM_ROOT = 12
    TO_ROOT = 13
    OTHER = 14
    SCAN = 15
    NEIGHBOURS = 16
    MEETING = 17  # a fence, or making a communicator or window: the members may wait for each other, but need not
    PAUSE = 18  # the tracer's own time


COLLECTIVES = (
    Operation.ALL_TO_ALL,
    Operation.FROM_ROOT,
    Operation.TO_ROOT,
    Operation.SCAN,
    Operation.NEIGHBOURS,
    Operation.MEETING,
)
TRANSFERS = (Operation.SEND, Operation.RECEIVE, Operation.EXCHANGE)


class Call(NamedTuple):
    library: Library = Library.NONE
    operation: Operation = Operation.NONE
    name: str = ""
    """The same on every rank that takes part, such as allreduce."""
    is_nonblocking: bool = False
    """For a collective: it only starts here, and a later wait completes it."""
    takes_any: bool = False
    """It takes whichever message or request is ready first."""

    @property
    def must_synchronise(self) -> bool:
        """Whether no member can leave before the last has come. One with a count for each member may skip some."""
        is_collective = self.operation == Operation.ALL_TO_ALL and self.library != Library.PROFILER
        return is_collective and not self.is_nonblocking and not self.has_counts

    @property
    def has_counts(self) -> bool:
        return self.name.removeprefix("i") in ("allgatherv", "alltoallv", "alltoallw")

    @property
    def is_poll(self) -> bool:
        """Whether it returns at once, with or without what it looks for."""
        return self.name.startswith("test") or self.name in ("iprobe", "improbe", "requestgetstatus")


_NAMES = {
    Operation.INIT: "init initthread",
    Operation.FINALIZE: "finalize",
    Operation.SEND: "send ssend bsend rsend",
    Operation.START_SEND: "isend issend ibsend irsend start startall isendrecv isendrecvreplace",
    Operation.RECEIVE: "recv mrecv recvanysource",
    Operation.START_RECEIVE: "irecv imrecv",
    Operation.EXCHANGE: "sendrecv sendrecvreplace",
    Operation.PROBE: "probe mprobe iprobe improbe",
    Operation.WAIT: "wait waitany test testany requestgetstatus",
    Operation.WAIT_ALL: "waitall waitsome testall testsome",
    Operation.ALL_TO_ALL: (
        "barrier allreduce allgather allgatherv alltoall alltoallv alltoallw reducescatter reducescatterblock "
        "sparseallreduce generic"
    ),
    Operation.FROM_ROOT: "bcast broadcast scatter scatterv",
    Operation.TO_ROOT: "reduce gather gatherv",
    Operation.SCAN: "scan exscan",
    Operation.NEIGHBOURS: "neighborallgather neighborallgatherv neighboralltoall neighboralltoallv neighboralltoallw",
    Operation.MEETING: (
        "commdup commdupwithinfo commcreate commcreategroup commsplit commsplittype cartcreate cartsub graphcreate "
        "distgraphcreate distgraphcreateadjacent intercommcreate intercommmerge wincreate winallocate "
        "winallocateshared wincreatedynamic winfence winfree"
    ),
}
_OPERATIONS = {name: operation for operation, names in _NAMES.items() for name in names.split()}
_TAKE_ANY = {"waitany", "waitsome", "testany", "testsome", "recvanysource"}
_MPI = re.compile(r"\s*(?:\w*:\s*)?p?mpi_(\w+?)(?:_f08|_c)?_*\s*(?:\(.*)?", re.IGNORECASE)  # NVTX puts a domain first
_REPLAYED = re.compile(r"action_(\w+)", re.IGNORECASE)  # SimGrid's replay of a recorded run
_GLOO = re.compile(r"gloo:(\w+?)(?:_base|_coalesced|_into_tensor\w*)?")
_NCCL = re.compile(r"(?:void )?nccl(?:Symk?)?(?:Dev)?(?:Kernel_([A-Za-z]+)|([A-Za-z]+?)(?:Ring|Tree|Kernel)).*")
_RCCL = re.compile(r"(?:void )?(?:rccl_main_kernel|rcclGenericKernel|mscclKernel_).*")  # one kernel for any collective
_STATED = re.compile(r".* \[as ([a-z]+)\]", re.DOTALL)


def doing(kind: str, call: str) -> str:
    """Return the kind of a GPU's task that makes this call, where the task's own name does not say so."""
    return f"{kind} [as {call}]"


def call_named(kind: str) -> Call:
    """Return what a task of this kind does. A task that is no such call gets the library NONE."""
    if kind == CYCLE_END:
        return Call(Library.PROFILER, Operation.ALL_TO_ALL, kind)
    if kind == RECORDER_PAUSE:
        return Call(Library.PROFILER, Operation.PAUSE, kind)
    if (match := _STATED.fullmatch(kind)) and match[1] in _OPERATIONS:
        return _call(Library.NCCL, match[1])
    if match := _MPI.fullmatch(kind):
        return _call(Library.MPI, match[1])
    if match := _GLOO.fullmatch(kind):
        return _call(Library.GLOO, match[1])
    if match := _NCCL.fullmatch(kind):
        return _call(Library.NCCL, match[1] or match[2])
    if _RCCL.fullmatch(kind):
        return _call(Library.NCCL, "generic")
    if match := _REPLAYED.fullmatch(kind):
        replayed = _call(Library.MPI, match[1])
        if replayed.operation != Operation.OTHER:
            return replayed
    return Call()


def _call(library: Library, spelling: str) -> Call:
    name = spelling.lower().replace("_", "")
    if name in _OPERATIONS:
        return Call(library, _OPERATIONS[name], name, takes_any=name in _TAKE_ANY)
    blocking = _OPERATIONS.get(name.removeprefix("i").replace("commidup", "commdup"))
    if blocking in COLLECTIVES:
        return Call(library, blocking, name, is_nonblocking=True)
    return Call(library, Operation.OTHER, name)

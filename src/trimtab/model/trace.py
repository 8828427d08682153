"""A task trace: what each resource did, and when."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum

import pandas as pd

COUNTS = ("instructions", "cycles", "ref_cycles")
READINGS = ("cpu_ms", "queued_ms", *COUNTS)
"""The columns that say what a row used. It is queued while it is ready to run and has no CPU."""


class Role(IntEnum):
    """What a task means for busy time."""

    BUSY = 0
    IDLE = 1  # takes its time away from any task that encloses it
    ANNOTATION = 2  # ignored: whatever encloses it keeps the time


def no_messages() -> pd.DataFrame:
    types = {"sender": "category", "receiver": "category", "send_ms": float, "receive_ms": float, "any_source": bool}
    return pd.DataFrame(columns=list(types)).astype(types)


class Experiment(StrEnum):
    UNCHANGED = "unchanged"
    RANK_STRETCHED = "rank_stretched"
    OTHERS_STRETCHED = "others_stretched"


@dataclass(frozen=True)
class Rerun:
    """Another run of the traced program, made to test whether `rank` holds it up."""

    experiment: Experiment
    rank: str
    factors: dict[str, float]
    """By which the recorder stretched the work of ranks, beyond any stretch of the traced run."""
    run_ms: float
    work_ms: dict[str, float]
    """By rank, without any stretch. It tells how fast the host was."""


@dataclass(frozen=True)
class Ranks:
    """The processes of a parallel program, and what passed between them."""

    of_resource: pd.Series
    """The rank's name, by resource. A resource that is left out belongs to no rank."""
    messages: pd.DataFrame = field(default_factory=no_messages)
    """sender and receiver are resources. send_ms lies in the call that sends, on the sender's clock, and receive_ms in
    the call that completes the receive, on the receiver's. any_source says that the receive named no sender.
    A trace that follows requests also has posted_ms, in the call that posts the receive; send_done_ms, in the call
    that completes the send; probed_ms, in a probe that found the message; size_bytes; and is_synchronous."""
    unmatched_messages: int = 0
    """Sends without their receive, and receives without their send. `messages` leaves them out."""
    missing: Sequence[str] = ()
    """Ranks that the run had and the trace lacks."""
    copies: int = 0
    """How many of the trace's ranks only repeat another, from a second file of one process."""
    clock_error_ms: float | None = None
    """How far the ranks' clocks may disagree, if that was measured. They are then not corrected again."""
    counts_kernel: bool = True
    """Whether the rows' counts cover the time in the kernel too, as their CPU time does."""
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    """What else the trace knows of the processes. These go into the result as they are."""
    reruns: Sequence[Rerun] = ()
    is_old_conversion: bool = False
    """Whether release 1 converted the trace. It kept no messages, communicators or roots."""
    untimed_polls_ms: float = 0.0
    """The most work of one thread that may be waiting, since polls in it were only counted."""
    untimed_bursts_ms: float = 0.0
    """The most waiting of one thread that may be work, since only long bursts of work were recorded."""

    @property
    def is_exact(self) -> bool:
        """Whether the trace is trimtab's own recording, which leaves nothing about its calls to be guessed."""
        return self.clock_error_ms is not None

    @property
    def launched(self) -> int:
        """How many ranks the run had."""
        return self.of_resource.nunique() - self.copies + len(self.missing)


@dataclass(frozen=True)
class Tasks:
    """A task trace.

    `rows` has resource and kind (categorical), start_ms, end_ms, role and perhaps duration_ms.
    For collectives it may have communicator and root (categorical; a root is a rank's name), empty on other rows;
    also communicator_rank for a scan, completed_ms for a nonblocking one, and is_sparse (1 or empty) for one that waits
    only for the messages that it receives. collective_number counts a communicator's collectives alike on all ranks.
    A GPU's row may have launched_ms, when its host asked for it. Any row may have READINGS.
    `resources` is indexed by name, with resource_type, node and perhaps the thread's own name.
    Times count from `origin_ms`, so that a trace with an epoch origin keeps its precision.
    """

    rows: pd.DataFrame
    resources: pd.DataFrame
    origin_ms: int = 0
    notes: Sequence[str] = ()
    ranks: Ranks | None = None
    """None for a trace of workers. In a trace of one rank, only resources of one type are peers."""

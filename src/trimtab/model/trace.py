"""A task trace: what each resource did, and when."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import pandas as pd


class Role(IntEnum):
    """What a task means for busy time."""

    BUSY = 0
    IDLE = 1  # takes its time away from any task that encloses it
    ANNOTATION = 2  # ignored: whatever encloses it keeps the time


def no_messages() -> pd.DataFrame:
    types = {"sender": "category", "receiver": "category", "send_ms": float, "receive_ms": float, "any_source": bool}
    return pd.DataFrame(columns=list(types)).astype(types)


@dataclass(frozen=True)
class Ranks:
    """The processes of a parallel program, and what passed between them."""

    of_resource: pd.Series
    """The rank's name, by resource. A resource that is left out belongs to no rank."""
    messages: pd.DataFrame = field(default_factory=no_messages)
    """sender and receiver are resources. send_ms lies in the call that sends, on the sender's clock, and receive_ms in
    the call that completes the receive, on the receiver's. any_source says that the receive named no sender."""
    unmatched_messages: int = 0
    """Sends without their receive, and receives without their send. `messages` leaves them out."""
    missing: Sequence[str] = ()
    """Ranks that the run had and the trace lacks."""
    copies: int = 0
    """How many of the trace's ranks only repeat another, from a second file of one process."""

    @property
    def launched(self) -> int:
        """How many ranks the run had."""
        return self.of_resource.nunique() - self.copies + len(self.missing)


@dataclass(frozen=True)
class Tasks:
    """A task trace.

    `rows` has resource and kind (categorical), start_ms, end_ms, role and perhaps duration_ms.
    For collectives it may have communicator and root (categorical; a root is a rank's name), empty on other rows.
    `resources` is indexed by name, with resource_type, node and perhaps the thread's own name.
    Times count from `origin_ms`, so that a trace with an epoch origin keeps its precision.
    """

    rows: pd.DataFrame
    resources: pd.DataFrame
    origin_ms: int = 0
    notes: Sequence[str] = ()
    ranks: Ranks | None = None
    """None for a trace of workers. In a trace of one rank, only resources of one type are peers."""

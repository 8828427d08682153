"""What a reader of traces declares."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from trimtab.model.cluster import Cluster
from trimtab.model.loads import Loads
from trimtab.model.trace import Tasks

Trace = Loads | Tasks | Cluster


@dataclass(frozen=True)
class ReadOptions:
    time_unit: str | None = None
    state_type: str | None = None
    machine_memory_bytes: float | None = None
    scratch: Callable[[], Path] | None = None
    """Makes a folder that lasts as long as the trace is in use."""


@dataclass(frozen=True)
class Reader:
    name: str
    gives: type[Trace]
    recognises: Callable[[Path], bool]
    """Whether a file or folder is in this format."""
    files: Callable[[Path], list[Path]]
    """Every file whose content or presence can change what `read` gives.

    The workflow checksums these before they are read, so this parses no trace. It notices an added file
    through `workflow.sources.listing`, which must name each of them too.
    """
    read: Callable[[Path, ReadOptions], Trace]
    order: int
    """Readers are asked in this order, the surest first."""
    has_states: bool = False
    """Whether a time unit and a state type apply."""

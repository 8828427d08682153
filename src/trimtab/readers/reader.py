"""The declaration of a reader of traces, and the list of all readers."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.loads import Loads
from trimtab.model.long_trace import Shard, Span
from trimtab.model.trace import Tasks
from trimtab.readers.kinds import TRY_IMBALANCE, TRY_REPLAY, InputKind, Use

Trace = Loads | Tasks | Cluster

_DECLARATION = re.compile(rb"\nREADER\b")


@dataclass(frozen=True)
class ReadOptions:
    time_unit: str | None = None
    state_type: str | None = None
    machine_memory_bytes: float | None = None
    scratch: Callable[[], Path] | None = None
    """Makes a folder that lasts as long as the trace is in use."""


@dataclass(frozen=True)
class InPieces:
    """How to store a long trace of tasks in columns, without ever holding it whole."""

    expected_rows: Callable[[Path], int]
    module: str
    """It has `store_rows` and `store_messages`, as a `LongSource` has, with the trace's path first."""

    def store_rows(self, path: Path, shard: Shard, folder: Path, wanted: Span, threads: int) -> None:
        import_module(self.module).store_rows(path, shard, folder, wanted, threads)

    def store_messages(self, path: Path, shard: Shard, of_rows: Sequence[Path], folder: Path) -> None:
        import_module(self.module).store_messages(path, shard, of_rows, folder)


@dataclass(frozen=True)
class Reader:
    name: str
    gives: type[Trace]
    recognises: Callable[[Path], bool]
    """Tells whether a file or folder is in this format."""
    files: Callable[[Path], list[Path]]
    """Lists every file whose content or presence can change what `read` gives.

    The workflow checksums these before they are read, so this parses no trace. It notices an added file
    through `workflow.sources.listing`, which must name each of them too.
    """
    read: Callable[[Path, ReadOptions], Trace]
    order: int = 100
    """Readers are asked in this order, the surest first."""
    description: str = ""
    """Completes "this is ..." in messages, as "a Paje trace" does."""
    options: tuple[str, ...] = ()
    """The user's options that apply, by their names in ReadOptions. Any other is refused."""
    suffixes: tuple[str, ...] = ()
    """A file that no reader recognises is read in this format if its name ends in one of these."""
    uses: tuple[Use, ...] = ()
    """The uses of the trace, the main one first. Tasks and Loads need not state theirs."""
    convert: Callable[[Path, Path, ReadOptions], None] | None = None
    """Writes the trace into a folder for `trimtab convert`. Without it, what `read` gives is written as tables."""
    in_pieces: InPieces | None = None
    memory_for_a_byte: float = 0
    """The least memory that `read` takes for each byte of the files. What cannot fit is refused before it is read."""

    @property
    def kind(self) -> InputKind:
        uses = self.uses or (Use.TASKS if self.gives is Tasks else Use.LOADS,)
        advice = TRY_IMBALANCE if Use.TASKS in uses else TRY_REPLAY
        return InputKind(self.description or f"a trace in the {self.name} format", advice, uses)

    def too_large_error(self, path: Path) -> InputError:
        return InputError(
            f"{path}: {self.kind.description} is not read whole; give it to a study, such as imbalance or replay"
        )


@cache
def all_readers() -> dict[str, Reader]:
    """Return, by name and in order, the READER of each module in this package that declares one."""
    folder = Path(__file__).parent
    files = [file.relative_to(folder) for file in folder.rglob("*.py") if _DECLARATION.search(file.read_bytes())]
    names = [".".join(file.with_suffix("").parts).removesuffix(".__init__") for file in files]
    declared = [import_module(f"{__package__}.{name}").READER for name in names]
    return {reader.name: reader for reader in sorted(declared, key=lambda reader: (reader.order, reader.name))}

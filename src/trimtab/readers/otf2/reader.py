"""OTF2 archives, as Score-P and EZTrace write them. Needs the `otf2` extra."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Floats, Ints
from trimtab.model.calls import RECORDING_OFF, TRACER_FLUSH, Library
from trimtab.model.trace import Ranks, Role, Tasks, no_messages
from trimtab.readers.otf2.definitions import Definitions, Region
from trimtab.readers.otf2.events import FLUSH, OFF, Otf2Events
from trimtab.readers.ranks import calls_of, of_ranks
from trimtab.readers.reader import Reader
from trimtab.readers.tables.tasks import UNNAMED_KIND, WAITING, assemble
from trimtab.storage.files import entries, reading
from trimtab.storage.folders import files_under
from trimtab.support.names import listed

_UNDEFINED_REGION = Region(name=-1, is_barrier=False)
_END_OF_FILE = b"\x02\x01"
_TAIL_BYTES = 1024
_CHANNEL = ["from_rank", "to_rank", "communicator", "tag"]


def anchor_file(path: Path) -> Path | None:
    return next((file for file in entries(path) if file.suffix == ".otf2"), None)


def read_otf2(path: Path) -> Tasks:
    try:
        import _otf2
    except ImportError:
        raise InputError(f"{path}: reading OTF2 needs the otf2 extra: pip install '.[otf2]' in a clone") from None
    anchor = anchor_file(path)
    if anchor is None:
        raise InputError(f"{path}: no file here ends in .otf2; name that file, or the folder that holds it")
    try:
        reader = _otf2.Reader_Open(str(anchor))
        try:
            _otf2.Reader_SetSerialCollectiveCallbacks(reader)
            definitions = Definitions(_otf2, reader)
            whole = [location for location in definitions.locations if _has_whole_file(anchor, location)]
            events = Otf2Events(_otf2, reader, whole)
        finally:
            _otf2.Reader_Close(reader)
    except _otf2.Error as error:
        raise InputError(f"{anchor}: not a complete OTF2 archive ({error})") from None
    if not definitions.ticks_per_second:
        raise InputError(f"{anchor}: not a complete OTF2 archive (it does not say how fast its clock ticks)")
    lost = [at for at in sorted(definitions.locations.keys() - whole) if definitions.locations[at].has_events]
    return _Archive(anchor, definitions, events, lost).tasks()


def _has_whole_file(anchor: Path, location: int) -> bool:
    """Tell whether a location's events are complete. The library makes up events past the end of a cut file."""
    folder = anchor.with_suffix("")
    file = folder / f"{location}.evt"
    if not file.is_file():
        return any(folder.glob("*.sion"))  # SIONlib keeps many locations in one file
    with reading(file), file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - _TAIL_BYTES))
        return stream.read().rstrip(b"\0\t\n\r\x1a ").endswith(_END_OF_FILE)  # a copy may add a line's end or padding


class _Archive:
    def __init__(self, path: Path, definitions: Definitions, events: Otf2Events, lost: list[int]) -> None:
        self.path = path
        self.definitions = definitions
        self.events = events
        self.lost = lost
        self.origin = min(events.start, default=0)
        self.locations = list(dict.fromkeys(location for location, _ in events.labels))

    def tasks(self) -> Tasks:
        tasks = assemble(self.path, self._task_rows(), self._resource_table(), self._notes())
        of_resource = pd.Series({self.definitions.resource(at): self.definitions.rank(at) for at in self.locations})
        is_one_mixed_process = of_resource.nunique() == 1 and tasks.resources["resource_type"].nunique() > 1
        if not (is_one_mixed_process or calls_of(tasks.rows, Library.MPI).any()):
            return tasks
        messages, unmatched = self._messages()
        lost = dict.fromkeys(self.definitions.rank(location) for location in self.lost)
        recorded = set(of_resource)
        missing = [rank for rank in lost if rank not in recorded]
        return of_ranks(tasks, Ranks(of_resource, messages, unmatched, missing))

    def _ms(self, ticks: Ints) -> Floats:
        return (ticks - np.uint64(self.origin)).astype(np.int64) * (1000 / self.definitions.ticks_per_second)

    def _task_rows(self) -> pd.DataFrame:
        described = [(self.definitions.resource(at), *self._kind_and_role(region)) for at, region in self.events.labels]
        labels = pd.DataFrame(described, columns=["resource", "kind", "role"])
        labels = labels.astype({"resource": "category", "kind": "category", "role": np.int8})
        rows = labels.take(np.asarray(self.events.label)).reset_index(drop=True)
        rows["start_ms"] = self._ms(np.asarray(self.events.start))
        rows["end_ms"] = self._ms(np.asarray(self.events.end))
        if len(self.events.collectives):
            collectives = self.events.collectives.table().astype({"row": np.int64})
            collectives = collectives.drop_duplicates("row").set_index("row")
            rows["communicator"] = _names_of_rows(
                collectives[["communicator", "location"]], self.definitions.communicator
            )
            rows["root"] = _names_of_rows(collectives[["location", "communicator", "root"]], self._peer_rank)
        return rows

    def _kind_and_role(self, number: int) -> tuple[str, Role]:
        if number in (FLUSH, OFF):
            return TRACER_FLUSH if number == FLUSH else RECORDING_OFF, Role.IDLE
        region = self.definitions.regions.get(number, _UNDEFINED_REGION)
        kind = self.definitions.text(region.name) or UNNAMED_KIND
        return kind, Role.IDLE if region.is_barrier or WAITING.fullmatch(kind) else Role.BUSY

    def _resource_table(self) -> pd.DataFrame:
        definitions = self.definitions
        resources = pd.DataFrame(
            [("CPU" if definitions.locations[at].is_cpu else "GPU", definitions.node(at)) for at in self.locations],
            [definitions.resource(location) for location in self.locations],
            ["resource_type", "node"],
        )
        if resources.index.has_duplicates:
            raise InputError(f"{self.path}: two locations are named {resources.index[resources.index.duplicated()][0]}")
        return resources

    def _notes(self) -> list[str]:
        notes = []
        if lost := [self.definitions.resource(location) for location in self.lost]:
            notes.append(f"Left out, since their event files are missing or cut short: {listed(lost)}.")
        if cut_short := [self.definitions.resource(location) for location in self.events.cut_short]:
            notes.append(
                f"The trace is cut short on {listed(cut_short)}. Regions that are never left last until the last event."
            )
        if self.events.never_entered:
            notes.append(
                f"{self.events.never_entered:,} events leave a region that was never entered; they are left out."
            )
        return notes

    def _peer_rank(self, location: int, communicator: int, rank: int) -> str | None:
        peer = self.definitions.peer(location, communicator, rank)
        return None if peer is None else self.definitions.rank(peer)

    def _messages(self) -> tuple[pd.DataFrame, int]:
        """Pair each channel's nth send with its nth receive, as MPI does. Also return how many ends are unmatched."""
        sends = self.events.sends.table()
        receives = self.events.receives.table()
        if sends.empty or receives.empty:
            return no_messages(), len(sends) + len(receives)
        sends["done"] = sends["time"]
        done = pd.Series(self.events.send_done, dtype=np.uint64).reindex(
            sends.index.intersection(self.events.send_done)
        )
        sends.loc[done.index, "done"] = done
        receives["done"] = receives["time"]
        pairs = self._in_turn(sends, own="from_rank", peer="to_rank").merge(
            self._in_turn(receives, own="to_rank", peer="from_rank"), on=[*_CHANNEL, "turn"], suffixes=("", "_received")
        )
        messages = pd.DataFrame(
            {
                "sender": pairs["resource"],
                "receiver": pairs["resource_received"],
                "send_ms": self._ms(pairs["time"].to_numpy()),
                "receive_ms": self._ms(pairs["time_received"].to_numpy()),
                "any_source": False,  # OTF2 records the sender that came, not the one that was asked for
                "posted_ms": self._ms(pairs["posted_time_received"].to_numpy()),
                "send_done_ms": np.where(pairs["done"] > 0, self._ms(pairs["done"].to_numpy()), np.nan),
                "size_bytes": pairs["size"].to_numpy(float),
            }
        )
        return messages, len(sends) + len(receives) - 2 * len(messages)

    def _in_turn(self, ends: pd.DataFrame, own: str, peer: str) -> pd.DataFrame:
        """Number the ends within each channel. Channels join ranks, since any thread of a rank may send or receive."""
        ends = ends.sort_values(["posted_time", "posted_position"])
        ends["resource"] = _names_of_rows(ends[["location"]], self.definitions.resource)
        ends[own] = _names_of_rows(ends[["location"]], self.definitions.rank)
        ends[peer] = _names_of_rows(ends[["location", "communicator", "peer"]], self._peer_rank)
        ends = ends.dropna(subset=peer)
        return ends[[*_CHANNEL, "resource", "time", "posted_time", "done", "size"]].assign(
            turn=ends.groupby(_CHANNEL).cumcount()
        )


def _names_of_rows(numbers: pd.DataFrame, name_of: Callable[..., str | None]) -> pd.Series:
    """Return a categorical name for each row. `name_of` is called once for each distinct row."""
    distinct = numbers.drop_duplicates().itertuples(index=False)
    names = pd.Categorical(pd.array([name_of(*row) for row in distinct], dtype="str"))
    return pd.Series(names[numbers.groupby(list(numbers), sort=False).ngroup().to_numpy()], numbers.index)


def _archive_files(path: Path) -> list[Path]:
    """Return the anchor, the definitions beside it, and the folder of events."""
    anchor = anchor_file(path)
    if anchor is None:
        return []
    return [anchor, *files_under(anchor.with_suffix(".def")), *files_under(anchor.with_suffix(""))]


READER = Reader(
    "otf2",
    Tasks,
    recognises=lambda path: anchor_file(path) is not None,
    files=_archive_files,
    read=lambda path, _: read_otf2(path),
    order=60,
    memory_for_a_byte=2,
    description="an OTF2 trace",
)

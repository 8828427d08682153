"""The timed events of one Chrome trace file, as columns. The file is streamed."""

import re
import string
from array import array
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from functools import lru_cache
from itertools import count
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec
import numpy as np

from trimtab.model.arrays import Flags, Ints
from trimtab.model.calls import Library, Operation, call_named
from trimtab.readers.chrome.times import MAX_NS, lengths_in_ns, nanoseconds
from trimtab.readers.json_stream import JsonStream
from trimtab.storage.files import head_of_text, open_text, reading

UNNAMED = "task"
_ARRAY_OF_NUMBERS = re.compile(rb"\s*\[[\s\[]*-?\d")
"""Such as the memory timeline that PyTorch's profiler exports."""
_EVENT_ON_A_LINE = re.compile(rb'\s*\{(?![^\n]*"traceEvents")(?=[^\n]*"ph"\s*:)[^\n]*\}\s*\n')
_EVENTS_AT_ONCE = 2000
NO_NUMBER = -1
NUMBERS = ("correlation", "sequence", "step")
"""The arguments that differ from event to event. A correlation ties a kernel to the call that launched it."""

call_of_kind = lru_cache(maxsize=1 << 14)(call_named)  # every rank's file has the same kinds


class EventType(IntEnum):
    COMPLETE = 0
    BEGIN = 1
    END = 2
    THREAD_NAME = 3
    PROCESS_NAME = 4
    WITHOUT_LENGTH = 5
    UNREAD = 6


_TIMED = {"X": EventType.COMPLETE, "x": EventType.COMPLETE, "B": EventType.BEGIN, "E": EventType.END}
_NAMING = {("M", "thread_name"): EventType.THREAD_NAME, ("M", "process_name"): EventType.PROCESS_NAME}
_WITHOUT_LENGTH = frozenset("MiInRCstfNODc")
"""The phases of metadata, instants, marks, counters, flows, objects and clock syncs."""


class Rows(NamedTuple):
    label: Ints
    start: Ints
    end: Ints
    event: Ints  # among the file's timed events; -1 for a row that was added


class Label(NamedTuple):
    """The fields that many events have in common."""

    resource: str
    pid: str
    kind: str
    category: str
    group: str | None = None
    members: str | None = None
    """The group's ranks, as text."""
    collective: str | None = None
    peer: int | None = None

    @property
    def is_communication_kernel(self) -> bool:
        call = call_of_kind(self.kind)
        return call.library == Library.NCCL and call.operation != Operation.OTHER


@dataclass
class ChromeHeader:
    rank: int | None = None
    world_size: int = 0
    group_count: int = 0
    base_ns: int = 0
    members: dict[str, str] = field(default_factory=dict)
    """The ranks of each of this rank's groups, as text."""


class _Args(msgspec.Struct, frozen=True, gc=False):
    name: Any = None
    group: Any = msgspec.field(default=None, name="Process Group Name")
    members: Any = msgspec.field(default=None, name="Process Group Ranks")
    collective: Any = msgspec.field(default=None, name="Collective name")
    source: Any = msgspec.field(default=None, name="Src Rank")
    target: Any = msgspec.field(default=None, name="Dst Rank")
    sequence: Any = msgspec.field(default=None, name="Seq")
    correlation: Any = None
    step: Any = None


if TYPE_CHECKING:
    _Phase = str
else:  # named in advance, a letter is not made and hashed anew for each event
    _Phase = Literal[("", *string.printable)]


class _Event(msgspec.Struct, gc=False):
    """One event of the trace. Its `ts` stays text, since a double cannot hold an epoch time to the nanosecond."""

    ph: _Phase = ""
    pid: int | str | None = 0
    tid: int | str | None = 0
    name: str | None = None
    cat: str | None = ""
    ts: msgspec.Raw = msgspec.Raw(b"null")
    dur: float | None = None
    args: _Args = _Args()


_DECODER = msgspec.json.Decoder(list[_Event], strict=False)  # some tracers quote their numbers


class ChromeEvents:
    """A file's X, B and E events, as arrays. Times are in nanoseconds, without the header's base."""

    def __init__(self, path: Path) -> None:
        self.header = ChromeHeader()
        self.labels: dict[Label, int] = {}
        self.thread_names: dict[str, str] = {}
        self.process_names: dict[str, str] = {}
        self.unread: Counter[str] = Counter()  # by phase
        self.not_objects: list[int] = []
        self.number = array("q")  # among all the file's events
        self.phase = array("b")
        self.label = array("i")
        self.time = array("q")
        self.duration = array("q")
        self.stated = {name: (array("q"), array("q")) for name in NUMBERS}
        """The timed events that have each of the NUMBERS, and its values."""
        self.is_a_trace = False
        self._seen = 0
        with reading(path), open_text(path) as text:
            head = head_of_text(path)
            if not _ARRAY_OF_NUMBERS.match(head):
                self._read(JsonStream(text, path), bool(_EVENT_ON_A_LINE.match(head)))

    def _read(self, stream: JsonStream, opens_with_an_event: bool) -> None:
        if stream.peek() == "[" or opens_with_an_event:
            # The format lets a bare array go without its closing bracket. DFTracer also leaves out the commas.
            self._read_events(stream, is_loose=True)
        else:
            for key in stream.keys():  # noqa: SIM118
                if key == "traceEvents":
                    self._read_events(stream)
                elif key == "nodes" and not self.is_a_trace:  # PyTorch's execution trace, which may be very large
                    return
                else:
                    self._read_header(key, stream.value())
        if stream.peek():
            raise stream.error("text follows the end of the trace")

    def _read_header(self, key: object, value: object) -> None:
        if key == "baseTimeNanoseconds":
            self.header.base_ns = _whole_number(value) or 0
        elif key == "distributedInfo" and isinstance(value, dict):
            self.header.rank = _whole_number(value.get("rank"))
            self.header.world_size = _whole_number(value.get("world_size")) or 0
            self.header.group_count = _whole_number(value.get("pg_count")) or 0
            groups = value["pg_config"] if isinstance(value.get("pg_config"), list) else []
            self.header.members = {
                _encodable_text(group.get("pg_name")): _encodable_text(group.get("ranks"))
                for group in groups
                if isinstance(group, dict)
            }

    def _read_events(self, stream: JsonStream, is_loose: bool = False) -> None:
        self.is_a_trace = True
        waiting: list[_Event] = []
        for batch in stream.batches(_decode_events, self._convert, is_loose):
            waiting += batch
            self._seen += len(batch)
            if len(waiting) >= _EVENTS_AT_ONCE:
                self._add(waiting)
                waiting = []
        self._add(waiting)

    def _convert(self, value: object) -> _Event:
        """Make an event from any JSON value, whatever the types of its fields."""
        if not isinstance(value, dict):
            self.not_objects.append(self._seen)
            return _Event(ph="M")  # it has a note of its own
        args = value["args"] if isinstance(value.get("args"), dict) else {}
        return _Event(
            ph=_encodable_text(value.get("ph")),
            pid=_encodable_text(value.get("pid", 0)).removesuffix(".0"),
            tid=_encodable_text(value.get("tid", 0)).removesuffix(".0"),
            name=_encodable_text(value.get("name") or ""),
            cat=_encodable_text(value.get("cat", "")),
            ts=msgspec.Raw(ascii(str(value.get("ts"))).strip("'")),
            dur=_number(value.get("dur")),
            args=_Args(*map(args.get, _Args.__struct_encode_fields__)),
        )

    def _add(self, events: list[_Event]) -> None:
        """Append the events to the arrays. Python code runs for each distinct label, not for each event."""
        distinct: dict[tuple[Any, ...], int] = defaultdict(count().__next__)
        code = np.array([distinct[one.ph, one.pid, one.tid, one.name, one.cat] for one in events], np.intp)
        described = np.array([self._describe(*fields) for fields in distinct], np.int32).reshape(-1, 3)
        phase, label, is_call = described[code].T
        for at in np.flatnonzero(is_call):
            label[at] = self.labels.setdefault(_label_of_a_call(events[at]), len(self.labels))
        for at in np.flatnonzero(phase == EventType.THREAD_NAME):
            named = events[at]
            if isinstance(named.args.name, str):
                self.thread_names[f"{named.pid}:{named.tid}"] = _encodable_text(named.args.name).strip()
        for at in np.flatnonzero(phase == EventType.PROCESS_NAME):
            named = events[at]
            if isinstance(named.args.name, str):
                self.process_names[str(named.pid)] = _encodable_text(named.args.name).strip()
        self.unread.update(map(attrgetter("ph"), _chosen(events, phase == EventType.UNREAD)))
        is_timed = phase <= EventType.END
        timed = _chosen(events, is_timed)
        self._add_numbers(timed)
        is_complete = phase == EventType.COMPLETE
        duration = np.zeros(len(events), np.int64)
        duration[is_complete] = lengths_in_ns([event.dur for event in _chosen(events, is_complete)])
        self.duration.frombytes(duration[is_timed].tobytes())
        self.time.frombytes(nanoseconds([event.ts for event in timed]).tobytes())
        self.number.frombytes((self._seen - len(events) + np.flatnonzero(is_timed)).tobytes())
        self.phase.frombytes(phase[is_timed].astype(np.int8).tobytes())
        self.label.frombytes(label[is_timed].tobytes())

    def _add_numbers(self, timed: list[_Event]) -> None:
        numbered = [
            (at, args)
            for at, event in enumerate(timed, len(self.time))
            if (args := event.args).correlation is not None or args.sequence is not None or args.step is not None
        ]
        for name, (events, numbers) in self.stated.items():
            for at, args in numbered:
                if isinstance(value := getattr(args, name), int) and 0 <= value < MAX_NS:
                    events.append(at)
                    numbers.append(value)

    def _describe(
        self, ph: str, pid: object, tid: object, name: str | None, category: str | None
    ) -> tuple[int, int, bool]:
        """Return the phase, the label, and whether it is a call of gloo or NCCL, whose arguments say more."""
        if ph not in _TIMED:
            other = EventType.WITHOUT_LENGTH if ph in _WITHOUT_LENGTH else EventType.UNREAD
            return _NAMING.get((ph, name or ""), other), 0, False
        label = _label(pid, tid, name, category)
        is_call = call_of_kind(label.kind).library in (Library.GLOO, Library.NCCL)
        return _TIMED[ph], self.labels.setdefault(label, len(self.labels)), is_call


def _chosen(events: list[_Event], is_chosen: Flags) -> list[_Event]:
    return events if is_chosen.all() else [events[at] for at in np.flatnonzero(is_chosen).tolist()]


def _label(pid: object, tid: object, name: str | None, category: str | None) -> Label:
    return Label(f"{pid}:{tid}", str(pid), name or UNNAMED, category or "")


def _label_of_a_call(event: _Event) -> Label:
    args = event.args
    group, members, collective = (
        None if value is None else _encodable_text(value) for value in (args.group, args.members, args.collective)
    )
    peer = _whole_number(args.source if args.target is None else args.target)
    label = _label(event.pid, event.tid, event.name, event.cat)
    return label._replace(group=group, members=members, collective=collective, peer=peer)


def _decode_events(text: str) -> list[_Event] | None:
    try:
        return _DECODER.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return None


def _whole_number(value: object) -> int | None:
    """Parse a whole number, also from 3.0 and "3", which a script that rewrote the trace may leave."""
    digits = str(value).removesuffix(".0")
    return int(digits) if re.fullmatch(r"[0-9]{1,19}", digits) and int(digits) < MAX_NS else None


def _number(value: object) -> float | None:
    try:
        return float(str(value))
    except ValueError:
        return None


def _encodable_text(value: object) -> str:
    """Return the value as text that a file can hold. JSON can spell half of a surrogate pair."""
    return str(value).encode(errors="replace").decode()

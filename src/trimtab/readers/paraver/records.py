"""The lines of a .prv file as tables of numbers. Times stay in the trace's own unit."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.readers.paraver.codes import USED_TYPES
from trimtab.readers.paraver.heading import Heading, parse_heading
from trimtab.storage.files import open_text, reading, too_long_error

BLOCK_CHARS = 1 << 22
_MOST_LINE_CHARS = 1 << 25
"""The heading and a communicator list every process."""
_STATE, _EVENTS, _MESSAGE = 1, 2, 3
_FORMS = (
    r"1(:\d+){7}",
    r"2(:\d+){5}(:\d+:-?\d+(\.\d+)?)+",
    r"3(:\d+){12}(:-?\d+){2}",
    r"4(:-?\d+)+",  # older tracers repeat a collective, whose events name it too
    r"c(:-?\d+){3,}",
    r"i(:-?\d+)+",  # an intercommunicator, which only names two communicators
    r"#.*",
    r"",
)
_LINE = f"^({'|'.join(_FORMS)})$"
_EXPECTED = {
    "1": "a state is 8 whole numbers, joined by colons",
    "2": "a line of events is 6 whole numbers and then pairs of type and value, joined by colons",
    "3": "a message is 15 whole numbers, joined by colons",
    "c": "a communicator is c, its application, number and size, and its members, joined by colons",
}
_LARGEST = 2.0**64
_MESSAGE_FIELDS = {"send": 5, "post": 11, "receive": 12, "size": 13}
"""The logical send, the logical receive, the physical receive, and the bytes."""


@dataclass(frozen=True)
class Records:
    heading: Heading
    states: pd.DataFrame
    """lane, start, end and state, by lane and time."""
    events: pd.DataFrame
    """lane, time, type and value, by lane and time, and then as in the file. Only the types in use are kept."""
    messages: pd.DataFrame
    """sender and receiver (lanes), send, post, receive and size."""
    communicators: dict[tuple[int, int], list[int]]
    """The members' ranks, by application and number."""
    last_time: float
    """Of the state or event that begins last."""
    broken_line: int | None
    """The last line, if the file stops in the middle of it."""
    old_collectives: int

    def of_types(self, *types: int) -> pd.DataFrame:
        return self.events[self.events["type"].isin(types)].reset_index(drop=True)


def read_records(path: Path, counters: Collection[int]) -> Records:
    with reading(path), open_text(path) as text:
        parser = _Parser(path, parse_heading(text.readline(_MOST_LINE_CHARS), path), [*USED_TYPES, *counters])
        while block := text.read(BLOCK_CHARS):
            rest = text.readline(_MOST_LINE_CHARS)
            if len(rest) == _MOST_LINE_CHARS:
                raise too_long_error(path, parser.next_line + block.count("\n"))
            parser.add(block + rest)
    return parser.records()


@dataclass(frozen=True)
class _Lines:
    """Lines of one kind. All their numbers are in `fields`, and each line's begin at `first`."""

    path: Path
    heading: Heading
    number: Ints
    first: Ints
    size: Ints
    fields: Floats

    def field(self, at: int) -> Floats:
        return self.fields[self.first + at]

    def only(self, chosen: Flags) -> "_Lines":
        return _Lines(self.path, self.heading, self.number[chosen], self.first[chosen], self.size[chosen], self.fields)

    def refuse(self, is_wrong: Flags, problem: str) -> None:
        if is_wrong.any():
            raise InputError(f"{self.path}, line {self.number[is_wrong.argmax()]}: {problem}")

    def lanes(self, at: int = 2) -> Ints:
        lanes = self.heading.lanes(self.field(at), self.field(at + 1), self.field(at + 2))
        self.refuse(lanes < 0, "the heading lists no such application, process or thread")
        return lanes


class _Parser:
    def __init__(self, path: Path, heading: Heading, types: list[int]) -> None:
        self.types = types
        self.path = path
        self.heading = heading
        self.next_line = 2
        self.tables: list[tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]] = []
        self.communicators: dict[tuple[int, int], list[int]] = {}
        self.last_time = 0.0
        self.old_collectives = 0
        self.broken_line: int | None = None
        self.add("")  # so that a file without records has its tables too

    def add(self, block: str) -> None:
        """Take whole lines. Only the file's last may lack its line break."""
        texts = pc.ascii_trim(pc.split_pattern(pa.array([block]), "\n").flatten(), " \t:")
        numbers = self.next_line + np.arange(len(texts))
        self.next_line = int(numbers[-1])
        is_valid = np.asarray(pc.match_substring_regex(texts, _LINE))
        if not is_valid[:-1].all():
            raise self._malformed(texts[int(is_valid.argmin())].as_py(), int(numbers[is_valid.argmin()]))
        if not is_valid[-1]:
            self.broken_line = self.next_line
        for at in np.flatnonzero(is_valid & np.asarray(pc.starts_with(texts, "c"))):
            self._add_communicator(texts[int(at)].as_py(), int(numbers[at]))
        self.old_collectives += int((is_valid & np.asarray(pc.starts_with(texts, "4"))).sum())
        is_record = is_valid & np.asarray(pc.match_substring_regex(texts, "^[123]"))
        lines = self._numbers(texts.filter(is_record), numbers[is_record])
        states, events, messages = (lines.only(lines.field(0) == kind) for kind in (_STATE, _EVENTS, _MESSAGE))
        self.last_time = max(self.last_time, states.field(5).max(initial=0), events.field(5).max(initial=0))
        self.tables.append((_states(states), _events(events, self.types), _messages(messages)))

    def _malformed(self, text: str, number: int) -> InputError:
        expected = _EXPECTED.get(text.partition(":")[0], "a record begins with 1:, 2:, 3: or c:")
        return InputError(f"{self.path}, line {number}: {text[:60]!r} is no Paraver record; {expected}")

    def _add_communicator(self, text: str, number: int) -> None:
        fields = text.split(":")[1:]
        if max(map(len, fields)) > len(str(int(_LARGEST))):
            raise self._malformed(text, number)
        application, communicator, _, *members = map(int, fields)
        self.communicators[application, communicator] = [member - 1 for member in members]

    def _numbers(self, texts: pa.Array, numbers: Ints) -> _Lines:
        # A double holds any value of 64 bits roughly, and 100 days of nanoseconds exactly.
        split = pc.split_pattern(texts, ":")
        offsets = np.asarray(split.offsets)
        fields = np.asarray(split.flatten().cast(pa.float64()))
        lines = _Lines(self.path, self.heading, numbers, offsets[:-1], np.diff(offsets), fields)
        lines.refuse(np.logical_or.reduceat(np.abs(fields) > _LARGEST, lines.first), "a number has more than 64 bits")
        return lines

    def records(self) -> Records:
        states, events, messages = (pd.concat(parts, ignore_index=True) for parts in zip(*self.tables, strict=True))
        self.tables.clear()
        states = states.take(np.lexsort((-states["end"], states["start"], states["lane"]))).reset_index(drop=True)
        events = events.take(np.lexsort((events["time"], events["lane"]))).reset_index(drop=True)
        return Records(
            self.heading,
            states,
            events,
            messages,
            self.communicators,
            self.last_time,
            self.broken_line,
            self.old_collectives,
        )


def _states(lines: _Lines) -> pd.DataFrame:
    lines.refuse(lines.field(6) < lines.field(5), "the state ends before it begins")
    table = pd.DataFrame({"lane": lines.lanes(), "start": lines.field(5), "end": lines.field(6)})
    return table.assign(state=lines.field(7))[table["end"] > table["start"]]


def _events(lines: _Lines, types: list[int]) -> pd.DataFrame:
    pairs = (lines.size - 6) // 2
    line = np.repeat(np.arange(len(pairs)), pairs)
    at = lines.first[line] + 6 + 2 * (np.arange(len(line)) - (np.cumsum(pairs) - pairs)[line])
    is_used = np.isin(lines.fields[at], types)
    line, at = line[is_used], at[is_used]
    where = {"lane": lines.lanes()[line], "time": lines.field(5)[line]}
    return pd.DataFrame(where | {"type": lines.fields[at].astype(np.int32), "value": lines.fields[at + 1]})


def _messages(lines: _Lines) -> pd.DataFrame:
    peers = {"sender": lines.lanes(), "receiver": lines.lanes(8)}
    return pd.DataFrame(peers | {name: lines.field(at) for name, at in _MESSAGE_FIELDS.items()})

"""The events of a Paje file: its definitions one by one, and its states and links as columns."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.model.arrays import Floats, Ints, code_type, lane_time_keys
from trimtab.readers.paje.states import Containers
from trimtab.readers.paje.words import BadLine, Block, blocks, origin_for, parse_time, parse_times, time_on_line

ROOT = "0"
UNDEFINED = -1
_OLD_FIELD_NAMES = {
    "ContainerType": "Type",
    "EntityType": "Type",
    "SourceContainer": "StartContainer",
    "DestContainer": "EndContainer",
}


class Action(IntEnum):
    PUSH = 0
    SET = 1
    POP = 2
    RESET = 3
    START_LINK = 4
    END_LINK = 5
    DEFINE = 6
    OTHER = 7


class _Layout(NamedTuple):
    """The action of an event, and the fields that name its container and its value."""

    action: Action
    container: str | None = None
    value: str | None = None


_LAYOUTS = {
    "PajePushState": _Layout(Action.PUSH, "Container", "Value"),
    "PajeSetState": _Layout(Action.SET, "Container", "Value"),
    "PajePopState": _Layout(Action.POP, "Container"),
    "PajeResetState": _Layout(Action.RESET, "Container"),
    "PajeStartLink": _Layout(Action.START_LINK, "StartContainer", "Key"),
    "PajeEndLink": _Layout(Action.END_LINK, "EndContainer", "Key"),
    "PajeCreateContainer": _Layout(Action.DEFINE),
    "PajeDestroyContainer": _Layout(Action.DEFINE),
}


@dataclass
class _EventDef:
    name: str
    fields: list[str] = field(default_factory=list)

    @property
    def is_timed(self) -> bool:
        return not self.name.startswith("PajeDefine")

    @property
    def layout(self) -> _Layout:
        layout = _LAYOUTS.get(self.name, _Layout(Action.OTHER if self.is_timed else Action.DEFINE))
        is_link = layout.action in (Action.START_LINK, Action.END_LINK)
        can_be_paired = {"Type", layout.container, layout.value} <= set(self.fields)
        return _Layout(Action.OTHER) if is_link and not can_be_paired else layout

    def positions(self, line: int) -> list[int]:
        """Return the places of time, type, container and value among a line's words; 0 for one that is not read."""
        layout = self.layout
        needed = ["Time" if self.is_timed else None, layout.container and "Type", layout.container, layout.value]
        for name in needed:
            if name and name not in self.fields:
                raise BadLine(line, f"{self.name} needs {name!r}, which is not defined")
        return [self.fields.index(name) + 1 if name else 0 for name in needed]


class Aliases:
    """The meaning of each word. A word that is defined again has its new meaning from that line on."""

    def __init__(self) -> None:
        self._meanings: dict[Hashable, list[tuple[int, str]]] = defaultdict(list)

    def define(self, word: Hashable, name: str, line: int) -> None:
        if word not in self or self[word] != name:
            self._meanings[word].append((line, name))

    def declare(self, fields: dict[str, str], name: str, line: int) -> None:
        if fields["Name"] not in self:
            self.define(fields["Name"], name, line)
        self.define(fields.get("Alias", fields["Name"]), name, line)

    def __contains__(self, word: Hashable) -> bool:
        return word in self._meanings

    def __getitem__(self, word: Hashable) -> str:
        if word not in self:
            raise KeyError(word)
        return self._meanings[word][-1][1]

    def resolve(self, words: Sequence[Hashable], word: Ints, line: Ints) -> tuple[Ints, list[str]]:
        """Return each use's position among the sorted names, or UNDEFINED; and those names."""
        histories: list[Sequence[tuple[int, str | None]]] = [self._meanings.get(each) or [(0, None)] for each in words]
        known = [(at, since, name) for at, history in enumerate(histories) for since, name in history]
        names = sorted({name for _, _, name in known if name is not None})
        positions: dict[str | None, int] = {name: at for at, name in enumerate(names)}
        meanings = np.array([positions.get(name, UNDEFINED) for _, _, name in known], code_type(len(names)))
        if len(known) == len(words):
            return meanings[word], names
        defined = lane_time_keys(*np.array([(at, since) for at, since, _ in known]).T)
        first = np.searchsorted(defined.real, word)
        return meanings[np.maximum(first, np.searchsorted(defined, lane_time_keys(word, line)) - 1)], names


class Destruction(NamedTuple):
    container: str
    line: int
    time: Decimal


class PajeEvents:
    """Reads a file. Its states and links are batches of line, action, time, and the words type, container, value."""

    def __init__(self, path: Path) -> None:
        self.containers = Containers()
        self.type_aliases = Aliases()
        self.container_aliases = Aliases()
        self.value_aliases = Aliases()  # by type and word
        self.destructions: list[Destruction] = []
        self.states: list[pa.RecordBatch] = []
        self.links: list[pa.RecordBatch] = []
        self.origin: int | None = None
        self.latest = Decimal(0)
        self.unfinished_line: int | None = None
        self.is_cut_short = False
        self._event_defs: dict[str, _EventDef] = {}
        self._defining = _EventDef("")
        self._children: dict[str, list[str]] = defaultdict(list)
        self.type_aliases.define(ROOT, ROOT, 0)
        self.container_aliases.define(ROOT, ROOT, 0)
        for block in blocks(path):
            if not block.is_whole:
                self.unfinished_line = block.next_line - 1
            try:
                self._read(block)
            except BadLine:
                if block.is_whole:
                    raise
                self.is_cut_short = True

    def _read(self, block: Block) -> None:
        is_header = block.initial == ord("%")
        is_event = ~is_header & (block.initial != ord("#"))
        done = 0
        for row in np.flatnonzero(is_header).tolist():
            self._read_events(block, done + np.flatnonzero(is_event[done:row]))
            self._read_header(" ".join(block.words_of(row))[1:].split(), int(block.line[row]))
            done = row
        self._read_events(block, done + np.flatnonzero(is_event[done:]))

    def _read_header(self, words: list[str], line: int) -> None:
        if words[:1] == ["EventDef"] and len(words) == 3:
            self._defining = _EventDef(words[1])
            self._event_defs[words[2]] = self._defining
        elif len(words) == 2:
            self._defining.fields.append(_OLD_FIELD_NAMES.get(words[0], words[0]))
        elif words != ["EndEventDef"]:
            raise BadLine(line, "not a line of an event definition")

    def _read_events(self, block: Block, rows: Ints) -> None:
        if not len(rows):
            return
        line = block.line[rows]
        first = block.first[rows]
        event_defs, event = self._event_defs_of(block, rows)
        first_lines = (int(line[np.argmax(event == at)]) for at in range(len(event_defs)))
        positions = np.array([each.positions(at) for each, at in zip(event_defs, first_lines, strict=True)]).T
        action = np.array([each.layout.action for each in event_defs], np.int8)[event]
        for at in np.flatnonzero(action == Action.DEFINE):
            self._define(event_defs[event[at]], block.words_of(rows[at]), int(line[at]))

        def columns(chosen: Ints) -> dict[str, pa.Array]:
            time, entity_type, container, value = (block.words(first[chosen] + at[event[chosen]]) for at in positions)
            return {
                "line": pa.array(line[chosen], pa.uint32()),
                "action": pa.array(action[chosen]),
                "time": time,
                "type": pc.dictionary_encode(entity_type),
                "container": pc.dictionary_encode(container),
                "value": value,
            }

        timed = np.flatnonzero((positions[0][event] > 0) & (action > Action.RESET))
        if len(timed):
            words = block.words(first[timed] + positions[0][event[timed]])
            self._reach(words, parse_times(words, line[timed], 0))
        if len(states := np.flatnonzero(action <= Action.RESET)):
            self._add_states(columns(states))
        if len(links := np.flatnonzero((action == Action.START_LINK) | (action == Action.END_LINK))):
            self.links.append(pa.record_batch(columns(links)))

    def _event_defs_of(self, block: Block, rows: Ints) -> tuple[list[_EventDef], Ints]:
        """Return the event definitions that occur, and the position of each line's among them."""
        numbers = pc.dictionary_encode(block.words(block.first[rows]))
        event = numbers.indices.to_numpy()
        event_defs = []
        for at, number in enumerate(numbers.dictionary.to_pylist()):
            if number not in self._event_defs:
                raise BadLine(block.line[rows[np.argmax(event == at)]], f"event {number[:40]!r} has no %EventDef")
            event_defs.append(self._event_defs[number])
        is_short = block.count[rows] <= np.array([len(each.fields) for each in event_defs])[event]
        if is_short.any():
            name = event_defs[event[is_short.argmax()]].name
            raise BadLine(block.line[rows[is_short.argmax()]], f"{name} has too few fields; the file may be damaged")
        return event_defs, event

    def _add_states(self, columns: dict[str, pa.Array]) -> None:
        lines = columns["line"].to_numpy()
        if self.origin is None:
            self.origin = origin_for(time_on_line(columns["time"][0].as_py(), int(lines[0])))
        times = parse_times(columns["time"], lines, self.origin)
        self._reach(columns["time"], times)
        columns["time"] = pa.array(times)
        columns["value"] = pc.dictionary_encode(columns["value"])
        self.states.append(pa.record_batch(columns))

    def _reach(self, words: pa.Array, times: Floats) -> None:
        self.latest = max(self.latest, parse_time(words[times.argmax()].as_py()))

    def _define(self, event: _EventDef, words: list[str], line: int) -> None:
        fields = dict(zip(event.fields, words[1:], strict=False))
        try:
            if event.name == "PajeCreateContainer":
                self._create(fields, line)
            elif event.name == "PajeDestroyContainer":
                self._destroy(self.container_aliases[fields["Name"]], line, parse_time(fields["Time"]))
            elif event.name == "PajeDefineEntityValue":
                word = self.type_aliases[fields["Type"]], fields.get("Alias", fields["Name"])
                self.value_aliases.define(word, fields["Name"], line)
            else:
                self.type_aliases.declare(fields, fields["Name"], line)
        except KeyError as error:
            raise BadLine(line, f"{event.name} needs {error}, which is not defined") from None
        except ValueError as error:
            raise BadLine(line, str(error)) from None

    def _create(self, fields: dict[str, str], line: int) -> None:
        parent = self.container_aliases[fields["Container"]]
        container_type = self.type_aliases[fields["Type"]]
        name = self.containers.add(fields["Name"], container_type, parent, parse_time(fields["Time"]))
        self.container_aliases.declare(fields, name, line)
        self._children[parent].append(name)

    def _destroy(self, container: str, line: int, time: Decimal) -> None:
        doomed = [container]
        while doomed:
            name = doomed.pop()
            self.destructions.append(Destruction(name, line, time))
            doomed += self._children.pop(name, [])

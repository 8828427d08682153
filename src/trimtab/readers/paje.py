"""Paje trace files, read directly."""

import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from trimtab.errors import InputError
from trimtab.model.trace import Tasks
from trimtab.readers.files import head, numbered_lines, only_file
from trimtab.readers.paje_states import States, parse_time
from trimtab.readers.reader import Reader

_FIELD = re.compile(r'"([^"]*)"|(\S+)')
_OLD_FIELD_NAMES = {
    "ContainerType": "Type",
    "EntityType": "Type",
    "SourceContainer": "StartContainer",
    "DestContainer": "EndContainer",
}


def read_paje(path: Path, time_unit: str | None = None, state_type: str | None = None) -> Tasks:
    machine = _Machine()
    for number, name, fields in _events(path):
        try:
            machine.handle(name, fields)
        except KeyError as error:
            raise InputError(f"{path}, line {number}: {name} needs {error}, which is not defined") from None
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return machine.finish().tasks(path, time_unit, state_type)


def _events(path: Path) -> Iterator[tuple[int, str, dict[str, str]]]:
    definitions: dict[str, tuple[str, list[str]]] = {}
    defining: list[str] = []
    for number, line in numbered_lines(path):
        words = [quoted or bare for quoted, bare in _FIELD.findall(line)] if '"' in line else line.split()
        if not words or words[0].startswith("#"):
            continue
        if words[0].startswith("%"):
            words = line.strip()[1:].split()
            if words[:1] == ["EventDef"] and len(words) == 3:
                _, name, number_in_file = words
                defining = []
                definitions[number_in_file] = name, defining
            elif len(words) == 2:
                defining.append(_OLD_FIELD_NAMES.get(words[0], words[0]))
            elif words != ["EndEventDef"]:
                raise InputError(f"{path}, line {number}: not a line of an event definition")
            continue
        if words[0] not in definitions:
            raise InputError(f"{path}, line {number}: event {words[0][:40]!r} has no %EventDef")
        name, fields = definitions[words[0]]
        if len(words) <= len(fields):
            raise InputError(f"{path}, line {number}: {name} has too few fields; the file may be truncated")
        yield number, name, dict(zip(fields, words[1:], strict=False))


class _Machine:
    """Follows the events, and keeps a stack of open states for each container and state type."""

    def __init__(self) -> None:
        self.states = States()
        self.types = {"0": "0"}
        self.containers = {"0": "0"}
        self.children: dict[str, list[str]] = defaultdict(list)
        self.values: dict[tuple[str, str], str] = {}
        self.open: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.latest = Decimal(0)

    def handle(self, event: str, fields: dict[str, str]) -> None:
        if event == "PajeDefineEntityValue":
            self.values[self.types[fields["Type"]], fields.get("Alias", fields["Name"])] = fields["Name"]
        elif event.startswith("PajeDefine"):
            self.types.setdefault(fields["Name"], fields["Name"])
            self.types[fields.get("Alias", fields["Name"])] = fields["Name"]
        else:
            time = parse_time(fields["Time"])
            self.latest = max(self.latest, time)
            if event == "PajeCreateContainer":
                self._create(fields)
            elif event == "PajeDestroyContainer":
                self._destroy(self.containers[fields["Name"]], time)
            elif event.endswith("State"):
                self._change_state(event, fields, time)
            elif event in ("PajeStartLink", "PajeEndLink"):
                is_start = event == "PajeStartLink"
                container = self.containers[fields["StartContainer" if is_start else "EndContainer"]]
                top = max((stack[-1] for stack in self.open[container].values() if stack), default=-1)
                self.states.links.append((is_start, container, time, self.types[fields["Type"]], fields["Key"], top))

    def _create(self, fields: dict[str, str]) -> None:
        parent = self.containers[fields["Container"]]
        name = self.states.add_container(fields["Name"], self.types[fields["Type"]], parent)
        self.states.created[name] = parse_time(fields["Time"])
        self.containers.setdefault(fields["Name"], name)
        self.containers[fields.get("Alias", fields["Name"])] = name
        self.children[parent].append(name)

    def _destroy(self, container: str, time: Decimal) -> None:
        doomed = [container]
        while doomed:
            name = doomed.pop()
            for stack in self.open.pop(name, {}).values():
                self._close(stack, len(stack), time)
            doomed += self.children.pop(name, [])

    def _change_state(self, event: str, fields: dict[str, str], time: Decimal) -> None:
        container = self.containers[fields["Container"]]
        state_type = self.types[fields["Type"]]
        stack = self.open[container][state_type]
        if event == "PajePopState":
            if not stack:
                raise ValueError(f"{container} pops a state, but none is open")
            self._close(stack, 1, time)
        elif event != "PajePushState":  # setting or resetting ends every open state
            self._close(stack, len(stack), time)
        if event in ("PajePushState", "PajeSetState"):
            value = self.values.get((state_type, fields["Value"]), fields["Value"])
            stack.append(self.states.open(container, state_type, value, time))

    def _close(self, stack: list[int], count: int, time: Decimal) -> None:
        for _ in range(count):
            self.states.close(stack.pop(), time)

    def finish(self) -> States:
        for container in list(self.open):
            self._destroy(container, self.latest)
        return self.states


def _recognises(path: Path) -> bool:
    return path.is_file() and bool(re.search(rb"^(\xef\xbb\xbf)?%\s*EventDef", head(path), re.MULTILINE))


READER = Reader(
    "paje",
    Tasks,
    recognises=_recognises,
    files=only_file,
    read=lambda path, options: read_paje(path, options.time_unit, options.state_type),
    order=45,
    has_states=True,
)

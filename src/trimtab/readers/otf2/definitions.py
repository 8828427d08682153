"""An OTF2 archive's definitions.

They are read through the low-level bindings. The package's own reader refuses EZTrace's archives, which give the list
of all ranks and the group of MPI_COMM_WORLD one number, and define some things after their use.
"""

from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple


class Location(NamedTuple):
    name: int
    group: int
    is_cpu: bool
    has_events: bool


class Region(NamedTuple):
    name: int
    is_barrier: bool


class _ProcessDefinition(NamedTuple):
    name: int
    creator: int
    """For a GPU's context, the process that opened it."""


class _Group(NamedTuple):
    paradigm: int
    members: list[int]
    """Places in the paradigm's list of all locations."""
    has_global_ranks: bool


class _Communicator(NamedTuple):
    name: int
    groups: tuple[int, ...]
    """An intercommunicator has two."""


class Definitions:
    """An archive's definitions, each by its number. A name is the number of a string. `api` is the module _otf2."""

    def __init__(self, api: Any, reader: Any) -> None:
        self._api = api
        self.ticks_per_second = 0
        self.locations: dict[int, Location] = {}
        self.regions: dict[int, Region] = {}
        self._strings: dict[int, str] = {}
        self._processes: dict[int, _ProcessDefinition] = {}
        self._all_locations: dict[int, list[int]] = {}  # by paradigm
        self._groups: dict[int, _Group] = {}
        self._groups_of_one: set[int] = set()
        self._communicators: dict[int, _Communicator] = {}
        handlers = {
            "ClockProperties": self._on_clock,
            "String": self._on_string,
            "LocationGroup": self._on_process,
            "Location": self._on_location,
            "Region": self._on_region,
            "Group": self._on_group,
            "Comm": self._on_communicator,
            "InterComm": self._on_intercommunicator,
        }
        callbacks = api.GlobalDefReaderCallbacks_New()
        for record, handler in handlers.items():
            getattr(api, f"GlobalDefReaderCallbacks_Set{record}Callback")(callbacks, handler)
        definitions = api.Reader_GetGlobalDefReader(reader)
        api.Reader_RegisterGlobalDefCallbacks(reader, definitions, callbacks, None)
        api.GlobalDefReaderCallbacks_Delete(callbacks)
        api.Reader_ReadAllGlobalDefinitions(reader, definitions)
        api.Reader_CloseGlobalDefReader(reader, definitions)

    def _on_clock(self, _data: None, ticks_per_second: int, *_rest: object) -> None:
        self.ticks_per_second = ticks_per_second

    def _on_string(self, _data: None, number: int, text: str) -> None:
        self._strings[number] = text

    def _on_process(self, _data: None, number: int, name: int, _type: object, _parent: int, creator: int) -> None:
        self._processes[number] = _ProcessDefinition(name, creator)

    def _on_location(self, _data: None, number: int, name: int, kind: object, events: int, group: int) -> None:
        self.locations[number] = Location(name, group, kind == self._api.LOCATION_TYPE_CPU_THREAD, events > 0)

    def _on_region(
        self, _data: None, number: int, name: int, _canonical: int, _description: int, role: object, *_rest: object
    ) -> None:
        barriers = (self._api.REGION_ROLE_BARRIER, self._api.REGION_ROLE_IMPLICIT_BARRIER)
        self.regions[number] = Region(name, role in barriers)

    def _on_group(
        self, _data: None, number: int, _name: int, kind: object, paradigm: Any, flags: Any, members: list[int]
    ) -> None:
        if kind == self._api.GROUP_TYPE_COMM_LOCATIONS:
            self._all_locations[paradigm.value] = members
        elif kind == self._api.GROUP_TYPE_COMM_SELF:
            self._groups_of_one.add(number)
        elif kind == self._api.GROUP_TYPE_COMM_GROUP:
            has_global_ranks = bool(flags.value & self._api.GROUP_FLAG_GLOBAL_MEMBERS.value)
            self._groups[number] = _Group(paradigm.value, members, has_global_ranks)

    def _on_communicator(self, _data: None, number: int, name: int, group: int, *_rest: object) -> None:
        self._communicators[number] = _Communicator(name, (group,))

    def _on_intercommunicator(self, _data: None, number: int, name: int, one: int, other: int, *_rest: object) -> None:
        self._communicators[number] = _Communicator(name, (one, other))

    def text(self, number: int) -> str:
        return self._strings.get(number, "")

    def node(self, location: int) -> str:
        group = self.locations[location].group
        return self.text(self._processes[group].name) if group in self._processes else f"process {group}"

    def resource(self, location: int) -> str:
        return f"{self.node(location)}/{self.text(self.locations[location].name)}"

    def process(self, location: int) -> int:
        group = self.locations[location].group
        if group in self._processes and self._processes[group].creator in self._processes:
            return self._processes[group].creator
        return group

    @cached_property
    def rank_names(self) -> dict[int, str]:
        """Name each process: by its own name, or its first thread's where that says more, as P#2T#0 does of P#2."""
        names: dict[int, str] = {}
        for number, location in sorted(self.locations.items(), key=lambda item: (not item[1].is_cpu, item[0])):
            thread = self.text(location.name)
            node = self.node(number)
            names.setdefault(self.process(number), thread if thread.startswith(node) else node)
        takers = Counter(names.values())
        return {process: name if takers[name] == 1 else f"{name} #{process}" for process, name in names.items()}

    def rank(self, location: int) -> str:
        return self.rank_names[self.process(location)]

    @cached_property
    def _communicator_names(self) -> dict[int, str]:
        names = {number: self.text(communicator.name) for number, communicator in self._communicators.items()}
        takers = Counter(names.values())
        return {number: name for number, name in names.items() if name and takers[name] == 1}

    def communicator(self, number: int, location: int) -> str:
        """Return a unique name for the communicator. All ranks' MPI_COMM_SELF share one definition."""
        name = self._communicator_names.get(number, f"communicator {number}")
        return f"{name} of {self.rank(location)}" if self._is_of_one(number) else name

    def _is_of_one(self, number: int) -> bool:
        return number in self._communicators and self._communicators[number].groups[0] in self._groups_of_one

    def peer(self, location: int, communicator: int, rank: int) -> int | None:
        """Return the location that a rank of the communicator stands for, in an event of `location`."""
        if self._is_of_one(communicator):
            return location
        numbers = self._communicators[communicator].groups if communicator in self._communicators else ()
        groups = [self._groups[number] for number in numbers if number in self._groups]
        if len(numbers) == 2:
            groups = [group for group in groups if not self._is_member(location, group)]
        if len(groups) != 1:
            return None
        group = groups[0]
        if group.has_global_ranks:
            return self._location_at(group, rank)
        return self._location_at(group, group.members[rank]) if rank < len(group.members) else None

    def _location_at(self, group: _Group, place: int) -> int | None:
        everyone = self._all_locations.get(group.paradigm, [])
        return everyone[place] if place < len(everyone) and everyone[place] in self.locations else None

    def _is_member(self, location: int, group: _Group) -> bool:
        members = (self._location_at(group, place) for place in group.members)
        return any(member is not None and self.process(member) == self.process(location) for member in members)

"""Paje trace files, read directly."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints, code_type
from trimtab.model.calls import call_named
from trimtab.model.trace import Tasks
from trimtab.readers.paje.events import ROOT, UNDEFINED, Action, Aliases, PajeEvents
from trimtab.readers.paje.links import Inside, LinkEnds, carries_messages, inside
from trimtab.readers.paje.stacks import NEVER, Changes, closers, stable_order
from trimtab.readers.paje.states import States, choose_type, cut_short_note, is_forward, odd_events_note
from trimtab.readers.paje.words import BadLine, parse_times, since
from trimtab.readers.ranks import is_mpi_call
from trimtab.readers.reader import Reader
from trimtab.storage.files import head_of_text, only_file


def read_paje(path: Path, time_unit: str | None = None, state_type: str | None = None) -> Tasks:
    try:
        states = _StateTrace(path, state_type).states()
    except BadLine as bad:
        raise InputError(f"{path}, line {bad.line}: {bad.cause}") from None
    pa.default_memory_pool().release_unused()
    return states.tasks(path, time_unit)


class _StateTrace:
    """The changes of one type of state, with their aliases resolved."""

    def __init__(self, path: Path, state_type: str | None) -> None:
        self.events = PajeEvents(path)
        self.origin = self.events.origin or 0
        self.resources = pd.Index(sorted(self.events.containers.keys() | {ROOT}), dtype="str")
        self.notes: list[str] = []
        table = self._concatenate_batches(self.events.states)
        kinds_by_type: dict[str, list[str]] = {}
        if table.num_rows:
            entity_type, types = self._resolve_aliases(table, "type", self.events.type_aliases)
            labels, label = self._labels(table, entity_type, types)
            for name, word in labels:
                kinds_by_type.setdefault(name, []).append(self.events.value_aliases[name, word])
        self.types = sorted(kinds_by_type)
        self.chosen = choose_type(path, kinds_by_type, state_type)
        line = table["line"].to_numpy()
        kind, self.kinds = self.events.value_aliases.resolve(labels, label, line)
        changes = Changes(self._containers(table), line, table["action"].to_numpy(), table["time"].to_numpy(), kind)
        if len(types) > 1:
            changes = changes.at(entity_type == types.index(self.chosen))
        self.is_in_time_order = bool((changes.time[:-1] <= changes.time[1:]).all())
        del table, line, kind, label, entity_type
        changes = self._with_destructions(changes)
        self.changes = changes.at(stable_order(changes.container))

    def _concatenate_batches(self, batches: list[pa.RecordBatch]) -> pa.Table:
        """Join and empty `batches`. A last line that was cut inside a container's name is left out."""
        if batches and batches[-1]["line"][0].as_py() == self.events.unfinished_line:
            last = batches[-1].to_pylist()[0]
            if last["container"] not in self.events.container_aliases or last["type"] not in self.events.type_aliases:
                self.events.is_cut_short = True
                batches.pop()
        table = pa.Table.from_batches(batches).combine_chunks() if batches else pa.table({})
        batches.clear()
        pa.default_memory_pool().release_unused()
        return table

    def _resolve_aliases(self, table: pa.Table, column: str, aliases: Aliases) -> tuple[Ints, list[str]]:
        words = table[column].combine_chunks()
        line = table["line"].to_numpy()
        codes, names = aliases.resolve(words.dictionary.to_pylist(), words.indices.to_numpy(), line)
        if (codes == UNDEFINED).any():
            at = np.argmax(codes == UNDEFINED)
            raise BadLine(line[at], f"the event needs the {column} {words[at].as_py()[:40]!r}, which is not defined")
        return codes, names

    def _containers(self, table: pa.Table) -> Ints:
        codes, names = self._resolve_aliases(table, "container", self.events.container_aliases)
        return self.resources.get_indexer(names).astype(code_type(len(self.resources)))[codes]

    def _labels(self, table: pa.Table, entity_type: Ints, types: list[str]) -> tuple[list[tuple[str, str]], Ints]:
        """Return the types and value words of the states that are opened, and each event's position among them."""
        values = table["value"].combine_chunks()
        words = values.dictionary.to_pylist()
        opens = table["action"].to_numpy() <= Action.SET
        codes, pairs = pd.factorize(entity_type[opens].astype(np.int64) * len(words) + values.indices.to_numpy()[opens])
        label = np.zeros(len(opens), code_type(len(pairs)))
        label[opens] = codes
        labels = [(types[pair // len(words)], words[pair % len(words)]) for pair in pairs.tolist()]
        for name, word in labels:
            if (name, word) not in self.events.value_aliases:
                self.events.value_aliases.define((name, word), word, 0)
        return labels, label

    def _with_destructions(self, changes: Changes) -> Changes:
        if not self.events.destructions:
            return changes
        names, lines, times = zip(*self.events.destructions, strict=True)
        resets = Changes(
            container=self.resources.get_indexer(names),
            line=np.array(lines),
            action=np.full(len(lines), Action.RESET),
            time=np.array([since(time, self.origin) for time in times]),
            kind=np.zeros(len(lines), int),
        )
        at = np.searchsorted(changes.line, resets.line)
        return Changes._make(np.insert(column, at, cells) for column, cells in zip(changes, resets, strict=True))

    def states(self) -> States:
        closer, is_stray = closers(self.changes)
        self.notes += odd_events_note(
            self.changes.line[is_stray], "Ends of a state (pops) with no state open are ignored"
        )
        opened = self.changes.at(np.flatnonzero(self.changes.opens))
        end = self._ends(opened, closer)
        kept = np.flatnonzero(is_forward(opened.time, end, opened.line, self.notes))
        kept = kept[np.argsort(opened.line[kept], kind="stable")]
        columns = {
            "resource": pd.Categorical.from_codes(opened.container[kept], self.resources),
            "kind": pd.Categorical.from_codes(opened.kind[kept], self.kinds),
            "start_ms": opened.time[kept],
            "end_ms": end[kept],
        }
        links = self._links() if self._mpi_calls().any() else None
        if self.events.is_cut_short:
            self.notes.append(cut_short_note(self.events.unfinished_line))
        rows = pd.DataFrame(columns, copy=False)
        return States(rows, self.events.containers, self.types, self.chosen, self.origin, self.notes, links)

    def _mpi_calls(self) -> Flags:
        return np.array([is_mpi_call(kind) for kind in self.kinds])

    def _ends(self, opened: Changes, closer: Ints) -> Floats:
        end = self.changes.time[closer]
        is_open = closer == NEVER
        end[is_open] = since(self.events.latest, self.origin)
        if self._mpi_calls().any() and not self.is_in_time_order:  # the last event may be on another rank's clock
            last = np.searchsorted(self.changes.container, opened.container[is_open], side="right") - 1
            end[is_open] = self.changes.time[last]
        is_pushed = opened.action == Action.PUSH
        lost = self._lost_their_pop(opened, closer, is_pushed & (is_open | (self.changes.action[closer] != Action.POP)))
        end[lost] = opened.time[lost + 1]
        is_open[lost] = False
        self.notes += odd_events_note(opened.line[lost], "MPI calls that never return end where the next state begins")
        self.notes += odd_events_note(opened.line[is_open & is_pushed], "States that are never closed last to the end")
        return end

    def _lost_their_pop(self, opened: Changes, closer: Ints, is_unpopped: Flags) -> Ints:
        """Find the MPI calls that hold other states in a container that lacks a pop. They would hide its later run."""
        suspects = np.isin(opened.container, opened.container[is_unpopped]) & self._mpi_calls()[opened.kind]
        calls = np.flatnonzero(suspects[:-1] & (opened.container[:-1] == opened.container[1:]))
        holds_the_next = (closer[calls] == NEVER) | (self.changes.line[closer[calls]] > opened.line[calls + 1])
        name = pd.factorize(np.array([call_named(kind).name for kind in self.kinds]))[0]
        is_a_wrapper = name[opened.kind[calls]] == name[opened.kind[calls + 1]]  # as MPI_Send is of PMPI_Send
        return calls[holds_the_next & (is_unpopped[calls] | ~is_a_wrapper)]

    def _links(self) -> LinkEnds | None:
        table = self._concatenate_batches(self.events.links)
        if not table.num_rows:
            return None
        line = table["line"].to_numpy()
        link_type, types = self._resolve_aliases(table, "type", self.events.type_aliases)
        # A link may join things that are no containers, such as the routers of a platform.
        words = table["container"].combine_chunks()
        codes, names = self.events.container_aliases.resolve(
            words.dictionary.to_pylist(), words.indices.to_numpy(), line
        )
        container = np.append(self.resources.get_indexer(names), UNDEFINED).astype(np.int32)[codes]
        links = LinkEnds(
            is_start=table["action"].to_numpy() == Action.START_LINK,
            resource=container,
            time=parse_times(table["time"].combine_chunks(), line, self.origin),
            link_type=link_type,
            key=table["value"],
            call=self._calls_open_at(container, line),
        )
        return links.where(np.array([carries_messages(name) for name in types])[link_type] & (container != UNDEFINED))

    def _calls_open_at(self, container: Ints, line: Ints) -> Ints:
        call_of_kind = np.array([inside(kind) for kind in self.kinds], np.int8)
        if (call_of_kind == Inside.OTHER).all():
            return np.full(len(line), Inside.OTHER, np.int8)
        changes = self.changes
        lines = np.int64(max(line.max(), changes.line.max())) + 1
        last = np.searchsorted(lines * changes.container + changes.line, lines * container + line) - 1
        is_inside = (changes.container[last] == container) & changes.opens[last]
        return np.where(is_inside, call_of_kind[changes.kind[last]], np.int8(Inside.OTHER))


def _is_paje(path: Path) -> bool:
    return path.is_file() and bool(re.search(rb"^%\s*EventDef", head_of_text(path), re.MULTILINE))


READER = Reader(
    "paje",
    Tasks,
    recognises=_is_paje,
    files=only_file,
    read=lambda path, options: read_paje(path, options.time_unit, options.state_type),
    order=45,
    memory_for_a_byte=3,
    description="a Paje trace",
    options=("time_unit", "state_type"),
)

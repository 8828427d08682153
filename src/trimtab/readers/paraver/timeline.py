"""What each thread did, and when, from its states and events.

A state says whether a thread works. An event says in which call or function it is.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import RECORDING_OFF, TRACER_FLUSH
from trimtab.model.trace import Role
from trimtab.readers.paraver import codes
from trimtab.readers.paraver.codes import State
from trimtab.readers.paraver.labels import Labels
from trimtab.readers.paraver.records import Records
from trimtab.readers.paraver.spans import NO_SPAN, nested, open_at, pieces_between, until_the_next
from trimtab.readers.ranks import COMPUTING

_NO_ROW = -1
_WORK = {State.RUNNING: COMPUTING, State.IO: "I/O", State.ALLOCATING: "allocating", State.FREEING: "freeing"}
"""Outside MPI, I/O and allocation hold the other ranks up as computing does."""
_IN_OPENMP = {
    State.IDLE: "!$omp idle",
    State.SYNCHRONISATION: "!$omp synchronisation",
    State.FORK_JOIN: "!$omp fork/join",
}
"""Spelled as Score-P does, by which the analysis knows waiting among the threads of one rank."""
_COLUMNS = ["lane", "start", "end", "kind", "role"]


class Timeline:
    """Its tables are spans. A `kind` is a number, which `kinds` has for each name."""

    def __init__(self, records: Records, labels: Labels) -> None:
        self.records = records
        self.labels = labels
        self.kinds: dict[str, int] = {}

    def _kind(self, name: str) -> int:
        return self.kinds.setdefault(name, len(self.kinds))

    @cached_property
    def ends(self) -> Floats:
        """The last that is known of each lane."""
        states, events = self.records.states, self.records.events
        ends = np.zeros(self.records.heading.processes["threads"].sum())
        np.maximum.at(ends, states["lane"], states["end"])
        np.maximum.at(ends, events["lane"], events["time"])
        return ends

    def _named(self, spans: pd.DataFrame, unnamed: str) -> pd.DataFrame:
        distinct = spans[["type", "value"]].drop_duplicates().itertuples(index=False)
        names = [self.labels.values.get((type_, value), f"{unnamed}{value:.0f}") for type_, value in distinct]
        kinds = np.array([self._kind(name) for name in names], int)
        return spans.assign(kind=kinds[spans.groupby(["type", "value"], sort=False).ngroup().to_numpy(int)])

    def _spans(self, *types: int) -> pd.DataFrame:
        return until_the_next(self.records.of_types(*types), self.ends)

    @cached_property
    def calls(self) -> pd.DataFrame:
        """The calls of MPI."""
        return self._named(self._spans(*codes.MPI_CALLS), "MPI_call_").assign(role=Role.IDLE)

    @cached_property
    def _functions(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        spans, innermost = nested(self.records.of_types(*codes.FUNCTIONS), self.ends)
        return self._named(spans, "function "), innermost

    @cached_property
    def _states(self) -> pd.DataFrame:
        states = self.records.states
        if states.empty:  # a filter took them out, so all that is no call counts as work
            lanes = self.records.events.groupby("lane", as_index=False).agg(start=("time", "min"), end=("time", "max"))
            states = lanes.assign(state=float(State.RUNNING))
        return states

    def _state_kinds(self, lane: Ints, state: Floats) -> Ints:
        process = self.records.heading.process_of
        in_openmp = np.isin(process(lane), process(self.records.of_types(*codes.OPENMP)["lane"].unique()))
        number, distinct = pd.factorize(state)
        kinds = np.array([[self._state_kind(state, omp) for state in distinct] for omp in (False, True)], int)
        return kinds[in_openmp.astype(int), number]

    def _state_kind(self, state: int, in_openmp: bool) -> int:
        if state == State.NOT_CREATED:
            return _NO_ROW
        own: dict[State, str] = {**_WORK, State.TRACING_DISABLED: RECORDING_OFF, **(_IN_OPENMP if in_openmp else {})}
        names = self.labels.states | {int(number): name for number, name in own.items()}
        return self._kind(names.get(state, f"state {state:.0f}"))

    @cached_property
    def pieces(self) -> pd.DataFrame:
        """All the time outside calls of MPI, and the tracer's own time inside them. They do not overlap."""
        functions, innermost = self._functions
        flushes = self._spans(*codes.TRACER_AT_WORK)
        other_calls = self._named(self._spans(*codes.OTHER_CALLS), "call ")
        pieces = pieces_between(self._states, self.calls, flushes, other_calls, innermost)

        lane, start = pieces["lane"].to_numpy(), pieces["start"].to_numpy()

        def of_open(spans: pd.DataFrame, column: str, otherwise: int = NO_SPAN) -> np.ndarray:
            return np.append(spans[column], otherwise)[open_at(spans, lane, start)]

        state = of_open(self._states, "state", State.IDLE)  # Extrae writes no record for that one
        state_kind = self._state_kinds(lane, state)
        function, other_call = of_open(innermost, "span"), of_open(other_calls, "kind")
        is_flush = open_at(flushes, lane, start) != NO_SPAN
        is_work = np.isin(state, list(_WORK)) & ~is_flush
        function = np.where(is_work & (state == State.RUNNING), function, NO_SPAN)
        choices: list[tuple[Flags, Ints | int]] = [
            (is_flush, self._kind(TRACER_FLUSH)),
            (state == State.TRACING_DISABLED, state_kind),
            (open_at(self.calls, lane, start) != NO_SPAN, _NO_ROW),
            (function != NO_SPAN, np.append(functions["kind"], NO_SPAN)[function]),
            ((other_call != NO_SPAN) & ~is_work, other_call),
        ]
        kind = np.select([where for where, _ in choices], [chosen for _, chosen in choices], state_kind)
        pieces = pieces.assign(kind=kind, role=np.where(is_work, Role.BUSY, Role.IDLE), function=function)
        return _joined(pieces[kind != _NO_ROW])

    def _frames(self) -> pd.DataFrame:
        """Return the functions that hold more than one piece of work. They give the call paths, and own no time."""
        functions = self._functions[0]
        own = self.pieces[self.pieces["function"] != NO_SPAN]
        own_time = np.bincount(own["function"], own["end"] - own["start"], len(functions))
        return functions[own_time < functions["end"] - functions["start"]].assign(role=Role.ANNOTATION)

    def rows(self, of_calls: pd.DataFrame, of_pieces: pd.DataFrame) -> pd.DataFrame:
        """Return all the rows, each before those inside it, with further columns for the calls and the pieces."""
        parts = [self._frames()[_COLUMNS], self.calls[_COLUMNS].join(of_calls), self.pieces[_COLUMNS].join(of_pieces)]
        rows = pd.concat(parts, ignore_index=True)
        return rows.take(np.lexsort((rows["start"], rows["lane"]))).reset_index(drop=True)


def _joined(pieces: pd.DataFrame) -> pd.DataFrame:
    """Join neighbours that are alike."""
    alike = pieces[["lane", "kind", "role", "function"]]
    is_first = ((alike != alike.shift()).any(axis=1) | (pieces["start"] != pieces["end"].shift())).to_numpy()
    return pieces[is_first].assign(end=pieces["end"].to_numpy()[np.roll(is_first, -1)]).reset_index(drop=True)

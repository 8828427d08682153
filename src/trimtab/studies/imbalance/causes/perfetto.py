"""The ranks' work and waits and the critical path, as a Chrome trace that Perfetto opens."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.call_paths import ROOT
from trimtab.studies.imbalance.causes.model.dependencies import NO_CALL
from trimtab.studies.imbalance.causes.model.run import ModelledRun
from trimtab.studies.imbalance.causes.model.waits import STATES, WORK, Stretches, Waiting
from trimtab.studies.imbalance.causes.model.window import Window
from trimtab.support.jit import inlined, lean

MOST_CALLS = 100_000
"""They make about 25 MB, which Perfetto opens in seconds."""
_BATCH = 50_000
_CRITICAL_PATH = 1
"""Its thread. The ranks' follow."""
_NUMBERS_BYTES = 80
"""Enough for what follows an event's name."""
_TEN = np.uint64(10)
"""Unsigned division is the quicker."""
_ZERO = np.uint64(ord("0"))
_POINT = ord(".")


class _Events(NamedTuple):
    names: Sequence[str]
    name: Ints
    thread: Ints
    start: Floats
    end: Floats


class MarkedTrace:
    """Collects the events of the run, or of a stretch of it if it is long."""

    def __init__(self, run: ModelledRun, stall_ms: float | None) -> None:
        self._run = run
        self.low, self.high = _shown_stretch(run, stall_ms)
        self._events: list[_Events] = []

    @property
    def is_cut(self) -> bool:
        return self.low > -np.inf

    def add(self, window: Window, waiting: Waiting, path: Stretches) -> None:
        run = self._run
        own = window.own
        if own.end[window.lasts].max() <= self.low or own.start[window.firsts].min() >= self.high:
            return
        names = run.rows.names

        def on_the_path(pair: int) -> str:
            return f"{names[pair // len(STATES)]}: {_words(pair % len(STATES))}"

        def of_work(own_path: int) -> str:
            return WORK if own_path == ROOT else run.paths.label(window.path_in_run[own_path])

        def of_a_wait(pair: int) -> str:
            kind, state = divmod(pair, len(STATES))
            return f"{_words(state)} in {run.rows.kinds[kind]}" if kind >= 0 else _words(state)

        if len(at := self._shown(path)):
            pair = path.rank[at].astype(np.int64) * len(STATES) + path.state[at]
            self._add(pair, on_the_path, np.full(len(at), _CRITICAL_PATH), path, at)
        call, own_path, ms = own.pieces.before((own.start > self.low) & (own.start - own.work < self.high), own.work)
        end = np.minimum(own.end[call - 1] + pd.Series(ms).groupby(call).cumsum().to_numpy(), own.start[call])
        start = np.where(np.diff(call, prepend=-1) > 0, own.end[call - 1], np.roll(end, 1))
        pieces = Stretches(window.rank[call], own_path, start, end, call)
        if len(at := self._shown(pieces)):
            self._add(own_path[at], of_work, _thread(pieces.rank[at]), pieces, at)
        for part in waiting:
            if len(at := self._shown(part)):
                kind = np.where(part.call[at] == NO_CALL, -1, window.own.kind[part.call[at]]).astype(np.int64)
                self._add(kind * len(STATES) + part.state[at], of_a_wait, _thread(part.rank[at]), part, at)

    def _shown(self, part: Stretches) -> Ints:
        return np.flatnonzero((part.end > self.low) & (part.start < self.high))

    def _add(self, key: Ints, name_of: Callable[[int], str], thread: Ints, part: Stretches, at: Ints) -> None:
        name, keys = pd.factorize(key)
        start, end = (times[at].clip(self.low, self.high) for times in (part.start, part.end))
        self._events.append(_Events(list(map(name_of, keys.tolist())), name, thread, start, end))

    def write(self, path: Path) -> None:
        title = f"Ranks, {self.stretch_in_words}" if self.is_cut else "Ranks"
        metadata = [{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": title}}]
        for thread, name in enumerate(["Critical path", *self._run.rows.names], _CRITICAL_PATH):
            metadata.append({"ph": "M", "name": "thread_name", "pid": 1, "tid": thread, "args": {"name": name}})
        with path.open("wb") as sink:
            sink.write(b'{"traceEvents":[\n' + ",\n".join(map(json.dumps, metadata)).encode())
            for events in self._events:
                sink.writelines(_as_json(events, self._run.begin))
            sink.write(b"\n]}\n")

    @property
    def stretch_in_words(self) -> str:
        run = self._run
        low, high = (ms + run.rows.tasks.origin_ms for ms in (self.low, min(self.high, run.end)))
        return f"only from {low:,.3f} to {high:,.3f} ms, which is {100 * (high - low) / run.run_ms:.2g}% of the run"


def _shown_stretch(run: ModelledRun, stall_ms: float | None) -> tuple[float, float]:
    """Return the stretch of MOST_CALLS that begins just before the stall, or else in the middle of the run."""
    calls = sum(_calls_in_the_range(run, window) for window in run)
    if calls <= MOST_CALLS:
        return -np.inf, np.inf
    usual_ms = run.run_ms * MOST_CALLS / calls
    low = run.begin + ((run.run_ms - usual_ms) / 2 if stall_ms is None else max(0, stall_ms - usual_ms / 4))
    earliest = np.full(MOST_CALLS, np.inf)
    for window in run:
        own = window.own
        if own.end[window.lasts].max() > low and own.start[window.firsts].min() < earliest[-1]:
            starts = np.append(earliest, own.start[(own.start > low) & (own.kind >= 0)])
            earliest = np.partition(starts, MOST_CALLS - 1)[:MOST_CALLS]
    return low, float(earliest[-1])


def _calls_in_the_range(run: ModelledRun, window: Window) -> int:
    """The model also has calls outside a chosen range, with no length, at its edges."""
    own = window.own
    if run.begin < own.start[window.firsts].min() and own.end[window.lasts].max() < run.end:
        return len(window) - 2 * len(window.firsts)
    return int(np.count_nonzero((own.end > run.begin) & (own.start < run.end) & (own.kind >= 0)))


def _thread(rank: Ints) -> Ints:
    return rank.astype(np.int64) + _CRITICAL_PATH + 1


def _words(state: int) -> str:
    return STATES[state].replace("_", " ")


def _as_json(events: _Events, origin: float) -> Iterator[memoryview]:
    """Yield the events as JSON, in whole nanoseconds, since Perfetto drops slices that overlap by rounding."""
    heads = [f',\n{{"ph":"X","name":{json.dumps(name)},"pid":1,"tid":' for name in events.names]
    phrases = [*heads, ',"ts":', ',"dur":', "}"]
    text = np.frombuffer(bytearray("".join(phrases).encode()), np.uint8)
    bounds = np.cumsum([0, *map(len, phrases)])
    for first in range(0, len(events.name), _BATCH):
        batch = slice(first, first + _BATCH)
        start, end = (((times[batch] - origin) * 1e6).round().astype(np.int64) for times in (events.start, events.end))
        name = events.name[batch]
        out = np.empty(np.diff(bounds)[name].sum() + _NUMBERS_BYTES * len(name), np.uint8)
        yield out[: _fill(out, text, bounds, name, events.thread[batch], start, end)].data


@lean
def _fill(out: Ints, text: Ints, bounds: Ints, name: Ints, thread: Ints, start: Ints, end: Ints) -> int:
    """Write the events into `out`, and return their length.

    Formatting a million events takes Python seconds. The last three phrases stand between the numbers.
    """
    phrases = len(bounds) - 1
    at = 0
    for event in range(len(name)):
        at = _put_phrase(out, at, text, bounds, name[event])
        at = _put_number(out, at, thread[event], 0)
        at = _put_phrase(out, at, text, bounds, phrases - 3)
        at = _put_number(out, at, start[event], 3)
        at = _put_phrase(out, at, text, bounds, phrases - 2)
        at = _put_number(out, at, end[event] - start[event], 3)
        at = _put_phrase(out, at, text, bounds, phrases - 1)
    return at


@inlined
def _put_phrase(out: Ints, at: int, text: Ints, bounds: Ints, phrase: int) -> int:
    # Indices that cannot be negative let the compiler copy many letters at once.
    letters = text[bounds[phrase] : bounds[phrase + 1]]
    room = out[at:]
    for letter in range(len(letters)):
        room[letter] = letters[letter]
    return at + len(letters)


@inlined
def _put_number(out: Ints, at: int, number: int, decimals: int) -> int:
    unwritten = np.uint64(number)
    digits = 1
    rest = unwritten // _TEN
    while rest > 0 or digits <= decimals:
        digits += 1
        rest //= _TEN
    past = at + digits + (1 if decimals else 0)
    place = past
    for digit in range(digits):
        if decimals and digit == decimals:
            place -= 1
            out[place] = _POINT
        place -= 1
        out[place] = _ZERO + unwritten % _TEN
        unwritten //= _TEN
    return past

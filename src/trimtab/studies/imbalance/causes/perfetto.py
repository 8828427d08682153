"""The ranks' work and waits and the critical path, as a Chrome trace that Perfetto opens."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.studies.imbalance.causes.model.call_paths import ROOT, Work
from trimtab.studies.imbalance.causes.model.dependencies import NO_CALL
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.causes.model.waits import STATES, WORK, Stretches, Waiting
from trimtab.support.jit import inlined, lean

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


@dataclass(frozen=True)
class MarkedTrace:
    model: RunModel
    work: Work
    waiting: Waiting
    critical_path: pd.DataFrame

    def write(self, path: Path) -> None:
        metadata = [{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "Ranks"}}]
        for thread, name in enumerate(["Critical path", *self.model.rows.names], _CRITICAL_PATH):
            metadata.append({"ph": "M", "name": "thread_name", "pid": 1, "tid": thread, "args": {"name": name}})
        with path.open("wb") as sink:
            sink.write(b'{"traceEvents":[\n' + ",\n".join(map(json.dumps, metadata)).encode())
            for events in self._events():
                sink.writelines(_as_json(events, self.model.replay.begin))
            sink.write(b"\n]}\n")

    def _events(self) -> Iterator[_Events]:
        path = self.critical_path
        ranks = self.model.rows.names
        name, pairs = pd.factorize(path["rank"].to_numpy(np.int64) * len(STATES) + path["state"].to_numpy())
        names = [f"{ranks[pair // len(STATES)]}: {_words(pair % len(STATES))}" for pair in pairs]
        times = (path[column].to_numpy(copy=True) for column in ("start_ms", "end_ms"))
        yield _Events(names, name, np.full(len(path), _CRITICAL_PATH), *times)

        work = self.work
        name, call_paths = pd.factorize(work.path)
        names = [WORK if call_path == ROOT else work.label(call_path) for call_path in call_paths]
        yield _Events(names, name, _thread(self.model.calls.rank[work.call]), work.start, work.end)
        yield from map(self._waits, self.waiting)

    def _waits(self, part: Stretches) -> _Events:
        rows = self.model.rows
        kind = np.where(part.call == NO_CALL, -1, self.model.calls.kind[part.call]).astype(np.int64)
        name, pairs = pd.factorize(kind * len(STATES) + part.state)
        names = []
        for code, state in zip(*np.divmod(pairs, len(STATES)), strict=True):
            names.append(f"{_words(state)} in {rows.kinds[code]}" if code >= 0 else _words(state))
        return _Events(names, name, _thread(part.rank), part.start, part.end)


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

"""The ranks' work and waits and the critical path, as a Chrome trace that Perfetto opens."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.model.arrays import Ints
from trimtab.studies.imbalance.causes.call_paths import Work
from trimtab.studies.imbalance.causes.run_model import RunModel
from trimtab.studies.imbalance.causes.waits import STATES

_BATCH = 100_000
_CRITICAL_PATH = 1
"""Its thread. The ranks' follow."""


@dataclass(frozen=True)
class MarkedTrace:
    model: RunModel
    work: Work
    working: pd.DataFrame
    waiting: pd.DataFrame
    critical_path: pd.DataFrame

    def write(self, path: Path) -> None:
        ranks = self.model.rows.names
        threads = enumerate(["Critical path", *ranks], _CRITICAL_PATH)
        metadata = [{"ph": "M", "name": "process_name", "pid": 1, "args": {"name": "Ranks"}}]
        metadata += [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": tid, "args": {"name": name}} for tid, name in threads
        ]
        with path.open("wb") as sink:
            sink.write(b'{"traceEvents":[\n' + ",\n".join(map(json.dumps, metadata)).encode())
            self._write_critical_path(sink)
            self._write_work(sink)
            self._write_waits(sink)
            sink.write(b"\n]}\n")

    def _write_critical_path(self, sink: IO[bytes]) -> None:
        path = self.critical_path
        label, pairs = pd.factorize(path["rank"].astype(np.int64) * len(STATES) + path["state"])
        ranks = self.model.rows.names
        names = [f"{ranks[pair // len(STATES)]}: {_words(pair % len(STATES))}" for pair in pairs]
        self._write_events(sink, "critical path", path.assign(rank=-1), names, label)

    def _write_work(self, sink: IO[bytes]) -> None:
        label, paths = pd.factorize(self.working["path"])
        names = [self.work.label(path) if path else "work" for path in paths]
        self._write_events(sink, "work", self.working, names, label)

    def _write_waits(self, sink: IO[bytes]) -> None:
        rows = self.model.rows
        call = self.waiting["call"].to_numpy()
        kind = np.where(call >= 0, rows.kind[self.model.calls.row[call]], -1).astype(np.int64)
        label, pairs = pd.factorize(kind * len(STATES) + self.waiting["state"].to_numpy())
        names = []
        for kind_code, state in zip(*np.divmod(pairs, len(STATES)), strict=True):
            names.append(f"{_words(state)} in {rows.kinds[kind_code]}" if kind_code >= 0 else _words(state))
        self._write_events(sink, "wait", self.waiting, names, label)

    def _write_events(
        self, sink: IO[bytes], category: str, rows: pd.DataFrame, names: Sequence[str], label: Ints
    ) -> None:
        """Whole nanoseconds, since Perfetto drops a slice that overlaps its neighbour by a rounding error."""
        heads = pa.array(
            [f',\n{{"ph":"X","cat":"{category}","name":{json.dumps(name)},"pid":1,"tid":' for name in names]
        )
        origin = self.model.replay.begin
        for first in range(0, len(rows), _BATCH):
            batch = rows.iloc[first : first + _BATCH]
            start, end = (((batch[name] - origin) * 1e6).round().to_numpy(np.int64) for name in ("start_ms", "end_ms"))
            thread = pa.array(batch["rank"].to_numpy() + _CRITICAL_PATH + 1).cast(pa.string())
            head = heads.take(label[first : first + _BATCH])
            pieces = [head, thread, ',"ts":', _microseconds(start), ',"dur":', _microseconds(end - start), "}"]
            events = pc.binary_join_element_wise(*pieces, "")
            sink.write(events.buffers()[2][: pc.sum(pc.binary_length(events)).as_py()])


def _microseconds(nanoseconds: Ints) -> pa.Array:
    digits = pc.ascii_lpad(pa.array(nanoseconds).cast(pa.string()), 4, "0")
    return pc.binary_replace_slice(digits.cast(pa.binary()), -3, -3, ".").cast(pa.string())


def _words(state: int) -> str:
    return STATES[state].replace("_", " ")

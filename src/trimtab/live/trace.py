"""Writing a run's phases as a Loads table, each as soon as it has ended."""

import csv
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.storage.results import guarded

_TABLES = ("objects.csv", "pes.csv", "phases.csv")


class TraceWriter:
    def __init__(self, folder: Path, pes: int) -> None:
        self._folder = folder.absolute()
        if taken := [name for name in _TABLES if (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} exists, and a trace is never overwritten; choose another folder")
        folder.mkdir(parents=True, exist_ok=True)
        self._append("pes.csv", ["pe"], ([pe] for pe in range(pes)))
        guarded(pa.array(["a"]))  # its first use loads a library

    def add(
        self, phase: int, objects: Sequence[Hashable], problem: Problem, size_bytes: Floats | None, wall_s: float | None
    ) -> None:
        columns = {
            "phase": [phase] * len(objects),
            "object": guarded(pa.array(map(str, objects), pa.string())).to_pylist(),
            "pe": problem.home.tolist(),
            "load": problem.load.tolist(),
            "migratable": problem.migratable.astype(int).tolist(),
        }
        if size_bytes is not None:
            columns["state_bytes"] = size_bytes.tolist()
        self._append("objects.csv", list(columns), zip(*columns.values(), strict=True))
        if wall_s is not None:
            self._append("phases.csv", ["phase", "wall_s"], [[phase, wall_s]])

    def _append(self, name: str, header: list[str], rows: Iterable[Iterable[object]]) -> None:
        with (self._folder / name).open("a", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            if not file.tell():
                writer.writerow(header)
            writer.writerows(rows)

"""Writing a run's phases as a Loads table, each as soon as it has ended."""

import csv
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path

import pyarrow as pa

from trimtab.balancers.problem import Problem
from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.storage.results import guarded

_TABLES = ("objects.csv", "pes.csv", "phases.csv")


class TraceWriter:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.absolute()
        if taken := [name for name in _TABLES if (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} exists, and a trace is never overwritten; choose another folder")
        if folder.is_file():
            raise InputError(f"{folder} is a file, but a trace needs a folder")
        folder.mkdir(parents=True, exist_ok=True)
        self._label_of: dict[Hashable, str] = {}
        self._uses: Counter[str] = Counter()
        guarded(pa.array(["a"]))  # its first use loads a library

    def add(
        self, phase: int, objects: Sequence[Hashable], problem: Problem, size_bytes: Floats | None, wall_s: float | None
    ) -> None:
        if not objects:
            return
        if not self._label_of:
            self._append("pes.csv", ["pe"], ([pe] for pe in range(len(problem.pes))), mode="x")
        columns = {
            "phase": [phase] * len(objects),
            "object": guarded(pa.array(map(self._label, objects), pa.string())).to_pylist(),
            "pe": problem.home.tolist(),
            "load": problem.load.tolist(),
            "migratable": problem.migratable.astype(int).tolist(),
        }
        if size_bytes is not None:
            columns["state_bytes"] = size_bytes.tolist()
        self._append("objects.csv", list(columns), zip(*columns.values(), strict=True))
        if wall_s is not None:
            self._append("phases.csv", ["phase", "wall_s"], [[phase, wall_s]])

    def _label(self, name: Hashable) -> str:
        """Return a text of the object's own, also where names such as 1 and "1" read alike."""
        if name not in self._label_of:
            text = label = str(name).strip() or repr(name)
            while self._uses[label]:
                self._uses[text] += 1
                label = f"{text} ({self._uses[text]})"
            self._uses[label] += 1
            self._label_of[name] = label
        return self._label_of[name]

    def _append(self, name: str, header: list[str], rows: Iterable[Iterable[object]], mode: str = "a") -> None:
        with (self._folder / name).open(mode, newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            if not file.tell():
                writer.writerow(header)
            writer.writerows(rows)

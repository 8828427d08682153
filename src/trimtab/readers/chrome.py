"""Chrome trace JSON, as PyTorch's profiler and many others write it: one file, or a folder with one a rank."""

import re
from array import array
from collections import defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.trace import Role, Tasks
from trimtab.readers.files import entries, head, open_text, reading
from trimtab.readers.json_stream import JsonStream
from trimtab.readers.reader import Reader
from trimtab.readers.tasks_table import assemble, roles_by_name

ANNOTATIONS = {"user_annotation", "gpu_user_annotation", "Trace"}
ON_GPU = {"kernel", "Kernel", "gpu_memcpy", "gpu_memset", "Memcpy", "Memset", "gpu_user_annotation"}
_SUFFIXES = (".json", ".json.gz")
_MAX_NS = 2**62  # so that the sum of two times fits 64 bits
_END = -1


def trace_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for file in entries(path) if file.name.lower().endswith(_SUFFIXES)]


def read_chrome(path: Path) -> Tasks:
    paths = trace_files(path)
    if not paths:
        raise InputError(f"{path}: the folder holds no .json or .json.gz file")
    files = [_File(file) for file in paths]
    ranks = [file.rank for file in files]
    by_rank = None not in ranks and len(set(ranks)) == len(ranks)
    frames = []
    for file in files:
        node = f"rank{file.rank}" if by_rank else file.path.name
        frames.append(file.rows(node, prefix=f"{node}/" if len(files) > 1 else ""))
    rows = pd.concat([rows for rows, _ in frames], ignore_index=True)
    origin = rows["start_ms"].min()
    rows = rows.assign(start_ms=(rows["start_ms"] - origin) / 1e6, end_ms=(rows["end_ms"] - origin) / 1e6)
    notes = [note for file in files for note in file.notes]
    if len(files) == 1 and by_rank:
        notes.append(
            "This is one rank's file, so it compares threads and streams; name a folder of all ranks' to compare those."
        )
    return assemble(path, rows, pd.concat([resources for _, resources in frames]), notes)


def _nanoseconds(value: Any, name: str) -> int:
    number = Decimal(value) if isinstance(value, str) and value.replace(".", "", 1).isdecimal() else value
    if type(number) not in (int, Decimal) or not -_MAX_NS // 1000 < number < _MAX_NS // 1000:
        raise ValueError(f"{name} is {value!r:.40}, which is not a time in microseconds")
    return round(number * 1000)


class _File:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.rank: int | None = None
        self.base_ns = 0
        self.notes: list[str] = []
        self.labels: dict[tuple[str, str, str], int] = {}  # resource, name, category
        self.label = array("i")
        self.start = array("q")
        self.end = array("q")
        self.marks: dict[str, list[tuple[int, int]]] = defaultdict(list)  # time, and a label or _END
        with reading(path), open_text(path) as text:
            self._read(JsonStream(text, path))
        self._pair_marks()
        if not self.label:
            raise InputError(f"{path}: no complete (X) or begin and end (B, E) events; is it a Chrome trace?")

    def _read(self, stream: JsonStream) -> None:
        if stream.peek() == "[":
            # The format lets a bare array go without its closing bracket.
            self._read_events(stream, may_be_unclosed=True)
        else:
            for key in stream.keys():  # noqa: SIM118
                if key == "traceEvents":
                    self._read_events(stream)
                    continue
                value = stream.value()
                if key == "distributedInfo" and isinstance(value, dict) and type(value.get("rank")) is int:
                    self.rank = value["rank"]
                elif key == "baseTimeNanoseconds" and type(value) is int and 0 <= value < _MAX_NS:
                    self.base_ns = value
        if stream.peek():
            raise stream.error("text follows the end of the trace")

    def _read_events(self, stream: JsonStream, may_be_unclosed: bool = False) -> None:
        for number, event in enumerate(stream.items(may_be_unclosed)):
            try:
                if not isinstance(event, dict):
                    raise ValueError("it is not an object")
                if event.get("ph") in ("X", "B", "E"):
                    self._add(event)
            except KeyError as error:
                raise InputError(f"{self.path}, event {number}: the field {error} is missing") from None
            except ValueError as error:
                raise InputError(f"{self.path}, event {number}: {error}") from None

    def _add(self, event: dict[str, Any]) -> None:
        resource = f"{event.get('pid', 0)}:{event.get('tid', 0)}"
        time = _nanoseconds(event["ts"], "ts")
        if event["ph"] == "E":
            self.marks[resource].append((time, _END))
            return
        key = resource, str(event.get("name") or "task"), str(event.get("cat", ""))
        label = self.labels.setdefault(key, len(self.labels))
        if event["ph"] == "B":
            self.marks[resource].append((time, label))
            return
        duration = _nanoseconds(event["dur"], "dur")
        if duration < 0:
            raise ValueError("dur is negative, so it ends before its start; mend or remove the event")
        self._append(label, time, time + duration)

    def _append(self, label: int, start: int, end: int) -> None:
        self.label.append(label)
        self.start.append(start)
        self.end.append(end)

    def _pair_marks(self) -> None:
        last = max([*(max(marks)[0] for marks in self.marks.values()), max(self.end, default=-_MAX_NS)])
        unopened = 0
        unclosed = 0
        for marks in self.marks.values():
            stack: list[int] = []
            for time, label in sorted(marks, key=lambda mark: mark[0]):
                if label != _END:
                    stack.append(len(self.label))
                    self._append(label, time, last)
                elif stack:
                    self.end[stack.pop()] = time
                else:
                    unopened += 1
            unclosed += len(stack)
        if unopened:
            self.notes.append(f"{self.path.name}: {unopened:,} end events have no begin, and were left out.")
        if unclosed:
            self.notes.append(f"{self.path.name}: {unclosed:,} begin events have no end, and last until the trace's.")

    def rows(self, node: str, prefix: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The tasks, with times still in whole nanoseconds, and their resources."""
        cleaned = [[text.encode(errors="replace").decode() for text in key] for key in self.labels]
        labels = pd.DataFrame(cleaned, columns=["resource", "kind", "category"])
        labels["resource"] = prefix + labels["resource"]
        category = labels.pop("category")
        on_gpu = category.isin(ON_GPU).groupby(labels["resource"]).any()
        resources = pd.DataFrame({"resource_type": on_gpu.map({True: "GPU", False: "CPU"}), "node": node})
        labels = labels.astype("category")
        labels["role"] = np.where(
            category.isin(ANNOTATIONS), np.int8(Role.ANNOTATION), roles_by_name(labels["kind"].array)
        )
        times = {"start_ms": np.asarray(self.start) + self.base_ns, "end_ms": np.asarray(self.end) + self.base_ns}
        return labels.take(np.asarray(self.label)).reset_index(drop=True).assign(**times), resources


def has_events(path: Path) -> bool:
    """Whether the file, or one in the folder, starts as a Chrome trace does."""
    starts = map(head, trace_files(path))
    is_json = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]").match
    return any(is_json(start) and re.search(rb'"(traceEvents|ph)"\s*:', start) for start in starts)


def _recognises(path: Path) -> bool:
    return has_events(path) or (path.is_file() and path.name.lower().endswith(_SUFFIXES))


READER = Reader(
    "chrome",
    Tasks,
    recognises=_recognises,
    files=trace_files,
    read=lambda path, _: read_chrome(path),
    order=80,
)

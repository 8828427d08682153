"""The first line of a .prv file: the run's length, and its applications, processes and threads."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Floats, Ints

_HEADING = re.compile(
    r"#Paraver *\([^)]*\):(?P<length>\d{1,20})(?:_(?P<unit>\w+))?:\d+(?:\([\d,]*\))?:(?P<count>\d{1,9}):(?P<rest>.*)",
    re.ASCII,
)
_APPLICATION = re.compile(r"(?<!\d)(\d{1,9})\(([^()]*)\)", re.ASCII)
_PROCESS = re.compile(r"(\d{1,7}):(\d{1,9})", re.ASCII)
_TICKS_IN_A_MS = {"ns": 1e6, "us": 1e3, "ms": 1.0}
_MOST_THREADS = 1 << 24
"""More than any trace has. A damaged count must not fill the memory."""


@dataclass(frozen=True)
class Heading:
    """A lane is a thread's place among all the threads, from 0."""

    length: float
    ticks_in_a_ms: float
    processes: pd.DataFrame
    """In order, with application (from 1), rank (from 0), threads, and node (from 1; 0 if unknown)."""

    @cached_property
    def first_lanes(self) -> Ints:
        threads = self.processes["threads"].to_numpy()
        return np.cumsum(threads) - threads

    def process_of(self, lane: Ints) -> Ints:
        return np.searchsorted(self.first_lanes, lane, side="right") - 1

    def lanes(self, application: Floats, task: Floats, thread: Floats) -> Ints:
        """Return the lane for the three numbers by which a record names a thread, or -1 if there is none."""
        sizes = np.bincount(self.processes["application"])
        known = application.clip(1, len(sizes) - 1).astype(int)
        process = (np.cumsum(sizes) - sizes)[known] + task.clip(1, sizes[known]).astype(int) - 1
        is_known = (known == application) & (task >= 1) & (task <= sizes[known])
        is_known &= (thread >= 1) & (thread <= self.processes["threads"].to_numpy()[process])
        return np.where(is_known, self.first_lanes[process] + thread - 1, -1).astype(np.int32)


def parse_heading(line: str, path: Path) -> Heading:
    def refusal(problem: str) -> InputError:
        return InputError(f"{path}, line 1: {problem}")

    match = _HEADING.fullmatch(line.strip())
    if not match:
        raise refusal("not a Paraver heading, such as #Paraver (01/02/2025 at 10:00):5000_ns:1(2):1:2(1:1,1:1)")
    unit = match["unit"] or "us"
    if unit not in _TICKS_IN_A_MS:
        raise refusal(f"the time unit {unit!r} is none of {', '.join(_TICKS_IN_A_MS)}")
    applications = _APPLICATION.findall(match["rest"])
    if not applications or len(applications) != int(match["count"]):
        raise refusal(f"the heading counts {match['count']} applications and describes {len(applications)}")
    rows = []
    for application, (count, described) in enumerate(applications, 1):
        processes = [_PROCESS.fullmatch(text.strip()) for text in described.split(",")]
        if len(processes) != int(count) or not all(processes):
            raise refusal(f"the heading does not give threads:node for each of {count} processes")
        rows += [(application, rank, *map(int, found.groups())) for rank, found in enumerate(processes) if found]
    table = pd.DataFrame(rows, columns=["application", "rank", "threads", "node"])
    if table["threads"].sum() > _MOST_THREADS:
        raise refusal(f"the heading counts {table['threads'].sum():,} threads, which cannot be right")
    return Heading(float(match["length"]), _TICKS_IN_A_MS[unit], table)

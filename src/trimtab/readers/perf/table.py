"""A perf stat file as a table, with a row for each interval and scope."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.readers.perf.columns import Readings, read_readings
from trimtab.readers.perf.intervals import EVENTS, IntervalColumns
from trimtab.readers.perf.lines import MAX_READING_CHARS, is_surely_perfs
from trimtab.storage.files import numbered_lines

_FIRST_LINES = 200


def starts_as_perf_stat(path: Path) -> bool:
    first_lines = islice(numbered_lines(path), _FIRST_LINES)
    return any(is_surely_perfs(line[:MAX_READING_CHARS].rstrip()) for _, line in first_lines)


def read_perf_table(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """Read a table of time_s, scope, the three counts, running_pct and cpu_s. Return it with notes."""
    readings = read_readings(path)
    quantities = {readings.sorts[number].quantity for number in pd.unique(readings.columns.sort)}
    if not quantities & {*EVENTS, "r008"}:
        cause = f"{path}: no cycles, ref-cycles or instructions event here; is it the output of perf stat?"
        raise InputError(" ".join([cause, *readings.notes]))
    if "r008" in quantities and "instructions" not in quantities:
        note = f"{path.name}: raw event r008 was read as instructions, which holds on Arm only."
        return gather_table(readings, {"r008": "instructions"}), [*readings.notes, note]
    return gather_table(readings, {}), readings.notes


def gather_table(readings: Readings, stand_ins: Mapping[str, str]) -> pd.DataFrame:
    """Return a row for each interval and scope. `stand_ins` renames quantities."""
    gathered = IntervalColumns(readings.plain(), stand_ins)
    counts = {name: np.asarray(values) for name, values in gathered.counts.items()}
    table = {
        "time_s": np.asarray(gathered.time_s),
        "scope": pd.Categorical(pd.array(gathered.scopes(), dtype="str")),
        **{name: pd.arrays.IntegerArray(values, values < 0) for name, values in counts.items()},
        "running_pct": np.asarray(gathered.running_pct),
        "cpu_s": np.asarray(gathered.cpu_s),
    }
    return pd.DataFrame(table, copy=False)

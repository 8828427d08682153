"""A perf stat file as a table, with a row for each interval and scope.

The rules are those of perf_intervals.py, which serves a measurement and so does without pandas.
"""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Floats, Ints
from trimtab.readers.perf.columns import NOT_COUNTED, Columns, Readings, as_printed, read_readings
from trimtab.readers.perf.intervals import EVENTS, scope_name
from trimtab.readers.perf.lines import MAX_READING_CHARS, Sort, is_surely_perfs
from trimtab.storage.files import numbered_lines

_FIRST_LINES = 200


def starts_as_perf_stat(path: Path) -> bool:
    first_lines = islice(numbered_lines(path), _FIRST_LINES)
    return any(is_surely_perfs(line[:MAX_READING_CHARS].rstrip()) for _, line in first_lines)


def read_perf_table(path: Path) -> tuple[pd.DataFrame, list[str]]:
    """time_s, scope, the three counts, running_pct and cpu_s; and notes."""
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
    """`stand_ins` renames quantities."""
    columns = readings.columns
    sorts = [sort._replace(quantity=stand_ins.get(sort.quantity, sort.quantity)) for sort in readings.sorts]
    several_levels = len({sorts[at].modifiers for at in pd.unique(columns.sort) if sorts[at].quantity in EVENTS}) > 1
    scope_of_sort, scopes = pd.factorize(pd.Index([scope_name(sort, several_levels) for sort in sorts], dtype="str"))
    moment = _moments(readings)
    of_event = {name: _readings_of(name, sorts, columns) for name in EVENTS}
    keys = [_keys(moment[found] * len(scopes) + scope_of_sort[columns.sort[found]]) for found in of_event.values()]
    row_of, firsts = _rows(keys, list(of_event.values()))
    table = {
        "time_s": columns.time_s[firsts],
        "scope": pd.Categorical.from_codes(scope_of_sort[columns.sort[firsts]], scopes),
    }
    running_pct = np.full(len(firsts), np.nan, np.float32)
    for (name, found), rows in zip(of_event.items(), row_of, strict=True):
        counts = np.full(len(firsts), NOT_COUNTED)
        counts[rows] = columns.value[found]
        table[name] = pd.arrays.IntegerArray(counts, counts == NOT_COUNTED)
        # An event that was not counted shows 100% if it never had to run, and less if it got no turn.
        share = columns.running_pct[found]
        tells = (counts[rows] != NOT_COUNTED) | (share < 100)
        running_pct[rows] = np.fmin(running_pct[rows], np.where(tells, share, np.nan))
    table["running_pct"] = as_printed(running_pct)
    table["cpu_s"] = _cpu_seconds(sorts, columns, moment, firsts)
    return pd.DataFrame(table, copy=False)


def _moments(readings: Readings) -> Ints:
    """One number for all the readings that one invocation of perf made at one time."""
    moment, times = pd.factorize(readings.columns.time_s, use_na_sentinel=False, size_hint=1)
    moment += np.searchsorted(readings.block_starts, readings.columns.line) * len(times)
    return moment


def _readings_of(quantity: str, sorts: list[Sort], columns: Columns) -> Ints:
    is_wanted = np.array([sort.quantity == quantity for sort in sorts], bool)
    return np.flatnonzero(is_wanted[columns.sort]).astype(np.int32)


def _keys(places: Ints) -> tuple[Ints, Ints | int]:
    """An event that comes again at one place belongs to another group or run, and so is numbered."""
    if pd.Index(places).is_unique:
        return places, 0
    return places, pd.Series(places).groupby(places).cumcount().to_numpy()


def _rows(keys: list[tuple[Ints, Ints | int]], readings: list[Ints]) -> tuple[list[Ints], Ints]:
    """The row of each event's readings, and the first reading of each row. Rows are in the order of the file."""
    most_repeats = 1 + max(int(np.max(repeat)) for _, repeat in keys)
    numbers = [places * most_repeats + repeat for places, repeat in keys]
    keys.clear()
    distinct = pd.Index(numbers[0])
    for further in numbers[1:]:
        distinct = distinct.union(pd.Index(further), sort=False)
    rows = [distinct.get_indexer(found).astype(np.int32) for found in numbers]
    firsts = np.full(len(distinct), np.iinfo(np.int32).max)
    for row, found in zip(rows, readings, strict=True):
        firsts[row] = np.minimum(firsts[row], found)
    order = np.argsort(firsts, kind="stable")
    place_in_order = np.argsort(order).astype(np.int32)
    return [place_in_order[row] for row in rows], firsts[order]


def _cpu_seconds(sorts: list[Sort], columns: Columns, moment: Ints, firsts: Ints) -> Floats:
    """task-clock has no core type or privilege level, so several rows may share one reading of it."""
    clocks = _readings_of("task_clock", sorts, columns)
    if not len(clocks):
        return np.full(len(firsts), np.nan)
    place_of_sort, places = pd.factorize(pd.Series([(sort.scope, sort.cgroup) for sort in sorts]))

    def keys(readings: Ints) -> Ints:
        return moment[readings] * len(places) + place_of_sort[columns.sort[readings]]

    nanoseconds = pd.Series(columns.value[clocks], keys(clocks))
    nanoseconds = nanoseconds[~nanoseconds.index.duplicated(keep="last")]
    return (nanoseconds.where(nanoseconds != NOT_COUNTED) / 1e9).reindex(keys(firsts)).to_numpy()

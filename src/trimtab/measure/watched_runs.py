"""Turning what `trimtab watch` recorded into the input of the CPI study."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from trimtab.errors import HostError
from trimtab.measure.running.watching import Watched
from trimtab.measure.settings.method import Method
from trimtab.model.runs import Runs
from trimtab.readers.counts import runs_of
from trimtab.readers.perf.columns import read_readings
from trimtab.readers.perf.table import gather_table
from trimtab.readers.tables.samples import Recording


def watched_runs(watched: Watched) -> Runs:
    method = watched.method
    notes = list(watched.notes)
    labels: dict[str, str | float] = {"nominal_ghz": method.nominal_ghz} if method.nominal_ghz else {}
    recordings = []
    for file in watched.files:
        table, remarks = _read_watched_table(file, method)
        if len(table):
            recordings.append(Recording.of_table(file, table, remarks, labels))
        else:
            notes.append(f"{file} holds no interval.")
    if not recordings:
        raise HostError(" ".join(["perf counted nothing.", *notes]))
    if _time_stands_in(method):
        notes.append(f"Ref-cycles here are CPU time x {method.nominal_ghz:g} GHz; an alert must compute them so too.")
    elif method.ref_source == "task-clock":
        notes.append("CPU time includes the kernel and these counts do not, so it cannot stand in for ref-cycles.")
    runs = runs_of(_ending_together(recordings))
    return replace(runs, notes=notes + runs.notes)


def _time_stands_in(method: Method) -> bool:
    return method.ref_source == "task-clock" and not method.user_only


def _read_watched_table(file: Path, method: Method) -> tuple[pd.DataFrame, list[str]]:
    readings = read_readings(file)
    # All events count on one core type and at one privilege level, though perf may print them for only a few.
    readings.sorts = [sort._replace(pmu="", modifiers="") for sort in readings.sorts]
    table = gather_table(readings, {"mperf": "ref_cycles"})
    if _time_stands_in(method) and method.nominal_ghz:
        ticks = (table["cpu_s"] * 1e9 * method.nominal_ghz).round().astype("Int64")
        table["ref_cycles"] = ticks.where(table["cycles"].notna())
    return table, readings.notes


def _ending_together(recordings: list[Recording]) -> list[Recording]:
    """Give all recordings the latest end. One perf stops when its process does, and the others go on."""
    end_s = max(series.end_s for recording in recordings for series in recording.series)
    return [
        replace(recording, series=[replace(series, end_s=end_s) for series in recording.series])
        for recording in recordings
    ]

"""From a campaign's raw records to the Counts table."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

import pandas as pd

from trimtab.cpi.runs import MISSED
from trimtab.errors import InputError
from trimtab.formats.counts import counter_rows, interval_samples, run_totals
from trimtab.measure.method import Method, readings_of
from trimtab.measure.pinning import TURBO
from trimtab.measure.plan import BATCH_BUILT_INS, Run, instructions_name, run_name
from trimtab.measure.store import Record, Shelf

_REPORTED = ("elapsed_s", "latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "throughput_per_s")
_COLUMNS = ["instructions", "cycles", "ref_cycles", "elapsed_s", "cpu_s", "requested_ghz", "nominal_ghz"]


def attempts(shelf: Shelf, index: int) -> list[str]:
    return list(takewhile(shelf.has, (run_name(index, attempt) for attempt in count(1))))


def _reported(stdout: str) -> dict[str, float]:
    """The numbers in a workload's last line, if that is a JSON object."""
    with suppress(ValueError, AttributeError, IndexError, RecursionError):
        line = json.loads(stdout.strip().splitlines()[-1])
        return {name: float(value) for name, value in line.items() if type(value) in (int, float)}
    return {}


def _fault(record: Record) -> str:
    if record["timed_out"]:
        return "the workload timed out"
    if record["status"] != 0:
        cause = "did not run" if record["status"] is None else f"failed with status {record['status']}"
        return f"the workload {cause}" + "".join(f": {line}" for line in record["stderr"].strip().splitlines()[-1:])
    return "throttled" if record["throttled"] else "the antagonist stopped" if record["antagonist_stopped"] else ""


def counts_row(shelf: Shelf, plan: Record, record: Record) -> tuple[dict[str, Any], pd.DataFrame | None]:
    """A run's row of the Counts table, and its interval samples."""
    run, method, reported = Run(**record["run"]), Method(**plan["method"]), _reported(record["stdout"])
    command, fault, samples = plan["settings"]["commands"].get(run.workload), _fault(record), None
    row = _labels(run, plan, record) | dict.fromkeys(_COLUMNS, math.nan) | {"elapsed_s": record["elapsed_s"]}
    row |= {} if isinstance(run.level, str) else {"requested_ghz": run.level}
    if method.basis == "counted":
        try:
            intervals = _intervals(record, method, not command and run.workload in BATCH_BUILT_INS)
            row |= run_totals(intervals) | {"nominal_ghz": method.nominal_ghz, "elapsed_s": intervals["time_s"].max()}
            fault, samples = fault or _short_of_turbo(run, row, plan), interval_samples(intervals)
        except InputError as error:
            fault = fault or str(error)
    elif not command and "probed_ghz" in reported:
        row |= _estimates(reported)
        if method.basis == "estimated":
            row["instructions"] = shelf.read(instructions_name(run))["instructions"]
    if command and command["marks_region"]:
        row["elapsed_s"] = math.nan  # only the program knows how long its region took
    row |= {name: reported[name] for name in _REPORTED if name in reported}
    return row | {"valid": not fault, "reason": fault}, samples


def _labels(run: Run, plan: Record, record: Record) -> dict[str, Any]:
    return {
        "workload": run.workload,
        "host": plan["host"]["name"],
        "antagonist": str(run.experiment == "antagonist").lower(),
        "experiment": run.experiment,
        "events": run.events,
        "clock_level": run.level if isinstance(run.level, str) else f"{run.level:g}",
        "repeat": run.repeat,
        "attempt": record["attempt"],
        "basis": "counted" if plan["method"]["basis"] == "counted" else "estimated",
    }


def _estimates(reported: dict[str, float]) -> dict[str, float]:
    """From thread CPU time, which unlike task-clock leaves out what a hypervisor takes."""
    nominal, nanoseconds = reported.get("tsc_ghz", math.nan), reported["cpu_s"] * 1e9
    counts = {"cycles": nanoseconds * reported["probed_ghz"], "ref_cycles": nanoseconds * nominal}
    return counts | {"cpu_s": reported["cpu_s"], "nominal_ghz": nominal}


def _short_of_turbo(run: Run, row: dict[str, Any], plan: Record) -> str:
    """Beside an antagonist, turbo may rightly fall to the base frequency."""
    achieved = row["nominal_ghz"] * row["cycles"] / (row["ref_cycles"] or math.nan)
    if run.level == TURBO and run.experiment == "sweep" and achieved <= plan["base_ghz"] * 1.01:
        return f"{MISSED}: ran at {achieved:.2f} GHz, not turbo"
    return ""


def _intervals(record: Record, method: Method, stays_in_user_mode: bool) -> pd.DataFrame:
    rows = counter_rows(readings_of(record["perf_output"]), {"mperf": "ref_cycles"})
    # task-clock includes kernel time, so it cannot stand beside user-only counts of a workload that has much.
    if method.ref_source == "task-clock" and (stays_in_user_mode or not method.user_only):
        rows["ref_cycles"] = (rows["cpu_s"] * 1e9 * method.nominal_ghz).where(rows["cycles"].notna())
        rows["ref_cpi"] = rows["ref_cycles"] / rows["instructions"].astype(float)
    return rows


def campaign_runs(shelf: Shelf) -> Iterator[tuple[dict[str, Any], pd.DataFrame | None]]:
    """Every attempt of a finished campaign, the invalid ones too."""
    plan = shelf.read("plan")
    for name in shelf.read("done")["records"]:
        row, samples = counts_row(shelf, plan, shelf.read(name))
        yield row | {"record": name}, samples

"""From a campaign's raw records to the Counts table."""

import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, takewhile
from typing import Any

import pandas as pd

from trimtab.errors import InputError
from trimtab.formats.counts import counter_rows, interval_samples, run_totals
from trimtab.measure.method import Method, readings_of
from trimtab.measure.plan import AMOUNTS, BATCH_BUILT_INS, Run, instructions_name, run_name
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
    is_built_in = run.workload in AMOUNTS and run.workload not in plan["settings"]["commands"]
    row: dict[str, Any] = {
        "workload": run.workload,
        "host": plan["host"]["name"],
        "antagonist": str(run.experiment == "antagonist").lower(),
        "experiment": run.experiment,
        "events": run.events,
        "level": run.level if isinstance(run.level, str) else f"{run.level:g}",
        "repeat": run.repeat,
        "attempt": record["attempt"],
        "basis": "counted" if method.basis == "counted" else "estimated",
        **dict.fromkeys(_COLUMNS, float("nan")),
        "elapsed_s": record["elapsed_s"],
        **{name: reported[name] for name in _REPORTED if name in reported},
    }
    row |= {} if isinstance(run.level, str) else {"requested_ghz": run.level}
    fault, samples = _fault(record), None
    if method.basis == "counted":
        try:
            intervals = _intervals(record, method, is_built_in and run.workload in BATCH_BUILT_INS)
            row |= run_totals(intervals) | {"nominal_ghz": method.nominal_ghz}
            row |= (
                {}
                if "elapsed_s" in reported or intervals["time_s"].isna().all()
                else {"elapsed_s": intervals["time_s"].max()}
            )
            samples = interval_samples(intervals)
        except InputError as error:
            fault = fault or str(error)
    elif is_built_in and "probed_ghz" in reported:
        nominal = reported.get("tsc_ghz", float("nan"))
        row |= {"cpu_s": reported["cpu_s"], "nominal_ghz": nominal}
        row |= {
            "cycles": reported["cpu_s"] * reported["probed_ghz"] * 1e9,
            "ref_cycles": reported["cpu_s"] * nominal * 1e9,
        }
        if method.basis == "estimated":
            row["instructions"] = shelf.read(instructions_name(run))["instructions"]
    return row | {"valid": not fault, "reason": fault}, samples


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

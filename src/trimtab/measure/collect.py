"""From raw records and perf's files to the tables of a study."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from trimtab.config.measuring import CountsFile, Cpi
from trimtab.cpi.analysis import analyse_cpi
from trimtab.formats.counts import interval_samples, is_counts_table, perf_file_runs, read_counts
from trimtab.measure.clock_record import RECORD, ClockRecord
from trimtab.measure.clock_tables import clock_tables
from trimtab.measure.plan import Plan, level_name
from trimtab.measure.receipts import Receipt
from trimtab.measure.records import Attempt, finished_attempts
from trimtab.measure.store import Shelf
from trimtab.tables import Result

Runs = list[tuple[dict[str, Any], pd.DataFrame | None]]
_REPORTED = ("latency_p50_ms", "latency_p95_ms", "latency_p99_ms", "throughput_per_s")


def _opened(receipts: Sequence[Receipt]) -> tuple[dict[str, Shelf], list[str]]:
    shelves = {receipt.node: Shelf(receipt.campaign) for receipt in receipts if receipt.campaign}
    return shelves, [note for receipt in receipts for note in receipt.notes]


def clocks_result(receipts: Sequence[Receipt]) -> Result:
    shelves, notes = _opened(receipts)
    if not shelves:
        return Result("clocks", {}, notes=notes)
    result = clock_tables({node: shelf.read(RECORD, ClockRecord) for node, shelf in shelves.items()})
    result.notes += notes
    return result


def measured_cpi_result(receipts: Sequence[Receipt], settings: Cpi) -> Result:
    shelves, notes = _opened(receipts)
    if not shelves:
        return Result("cpi", {}, notes=notes)
    plans = {node: shelf.read("plan", Plan) for node, shelf in shelves.items()}
    runs: Runs = []
    for node, shelf in shelves.items():
        for attempt in finished_attempts(shelf):
            row = _counts_row(attempt, plans[node].host.name)
            if settings.nodes:
                row |= {"machine": node, "record": f"{node}/{attempt.name}"}
            runs.append((row, interval_samples(attempt.intervals) if attempt.intervals else None))
    by = list(settings.by)
    if by and len(shelves) > 1:  # whatever the grouping, records of different nodes are never pooled
        by += ["host", "machine"]
    result = analyse_cpi(pd.DataFrame(row for row, _ in runs), by, _intervals(runs))
    described = {"host", "method", "pinned_by", "driver", "tools"}
    result.summary["campaigns"] = [plan.model_dump(mode="json", include=described) for plan in plans.values()]
    result.notes += notes + [note for plan in plans.values() for note in plan.notes]
    return result


def _counts_row(attempt: Attempt, host: str) -> dict[str, Any]:
    run = attempt.run
    counts = attempt.counts
    row = {
        "workload": run.workload,
        "host": host,
        "antagonist": str(run.experiment == "antagonist").lower(),
        "experiment": run.experiment,
        "events": run.events,
        "clock_level": level_name(run.level),
        "repeat": run.repeat,
        "attempt": attempt.number,
        "basis": attempt.basis,
        "instructions": counts.instructions,
        "cycles": counts.cycles,
        "ref_cycles": counts.ref_cycles,
        "elapsed_s": attempt.elapsed_s,
        "cpu_s": counts.cpu_s,
        "requested_ghz": math.nan if isinstance(run.level, str) else run.level,
        "nominal_ghz": counts.nominal_ghz,
    }
    if attempt.basis == "counted":
        row["running_pct"] = counts.running_pct
    row |= {name: attempt.reported[name] for name in _REPORTED if name in attempt.reported}
    reason = attempt.fault.reason if attempt.fault else ""
    return row | {"valid": attempt.fault is None, "reason": reason, "record": attempt.name}


def _intervals(runs: Runs) -> pd.DataFrame | None:
    frames = [samples.assign(record=row["record"]) for row, samples in runs if samples is not None and len(samples)]
    return pd.concat(frames, ignore_index=True) if frames else None


def imported_cpi_result(files: Sequence[tuple[Path, CountsFile]], by: Sequence[str]) -> Result:
    """Counts tables and perf stat files, analysed together."""
    frames, notes = [], []
    runs: Runs = []
    for path, entry in files:
        labels: dict[str, Any] = {
            name.lower(): str(value).lower() if isinstance(value, bool) else value
            for name, value in entry.labels.items()
        }
        labels |= entry.model_dump(include={"workload", "requested_ghz", "nominal_ghz"}, exclude_none=True)
        if is_counts_table(path):
            frames.append(read_counts(path).assign(**labels))
            continue
        found, remarks = perf_file_runs(path, labels)
        runs += [
            (row | {"record": f"{path.name}#{len(runs) + at}"}, samples) for at, (row, samples) in enumerate(found, 1)
        ]
        notes += remarks
    counts = pd.concat([*frames, pd.DataFrame(row for row, _ in runs)], ignore_index=True)
    if "valid" in counts:
        counts["valid"] = counts["valid"].fillna(True).astype(bool)
    texts = [name for name in counts if not pd.api.types.is_numeric_dtype(counts[name])]
    counts[texts] = counts[texts].astype("str").fillna({"basis": "counted"}).fillna("")
    result = analyse_cpi(counts, by or None, _intervals(runs))
    result.notes += notes
    return result

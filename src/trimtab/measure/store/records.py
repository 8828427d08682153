"""A campaign's raw records, and what each says of its run."""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path
from typing import get_args

from pydantic import BaseModel

from trimtab.errors import InputError
from trimtab.host.processes import last_line
from trimtab.measure.settings.commands import SIZES, TAKEN_COLUMNS, Reported
from trimtab.measure.settings.events import rows_of, total
from trimtab.measure.settings.method import Basis
from trimtab.measure.settings.metrics import metrics_in
from trimtab.measure.settings.plan import BATCH_BUILT_INS, CampaignPlan, PlannedRun, instructions_name, run_name
from trimtab.measure.store.folder import RecordFolder
from trimtab.model.counts import TURBO, Counts, Fault, falls_short_of_turbo, find_fault
from trimtab.readers.perf.intervals import PerfInterval, last_time_s
from trimtab.support.names import snake_case

DONE = "done"
OUTPUTS = "outputs"
RECORDING = "recording"
"""Both lie in the folder of a run's files."""


class Origin(BaseModel):
    """Where and when a run that was copied from an earlier campaign was measured."""

    record: str
    day: str


class RunRecord(BaseModel):
    """One attempt at one run of the plan."""

    run: PlannedRun
    attempt: int
    command: list[str]
    perf_output: str
    status: int | None
    timed_out: bool
    elapsed_s: float
    stdout: str
    stderr: str
    throttled: bool
    antagonist_stopped: bool
    origin: Origin | None = None
    problem: str = ""
    """Why it is invalid, where that lies with a server, a client, a warm-up run or a further run."""
    energy_j: float | None = None
    further_outputs: list[str] = []
    """perf's output for each further run, which counts the extra events that did not fit in this one."""
    printed: str | None = None
    """The output in which its metrics are looked for."""
    cpu_s: float | None = None
    max_rss_bytes: int | None = None
    others_cpus: float | None = None
    """How many CPUs other work kept busy meanwhile."""
    is_remote: bool = False
    """Its ranks ran where perf could not count them."""


class InstructionsRecord(BaseModel):
    """valgrind's count for a built-in, where there is no PMU."""

    command: list[str]
    instructions: int


class DoneRecord(BaseModel):
    """The record that is written last: a campaign that has it is finished."""

    records: list[str]


@dataclass(frozen=True)
class Attempt:
    name: str
    run: PlannedRun
    number: int
    basis: Basis
    counts: Counts
    elapsed_s: float
    intervals: list[PerfInterval]
    reported: dict[str, float]
    fault: Fault | None
    origin: Origin | None
    extras: dict[str, float]  # extra events and energy, by column
    metrics: dict[str, float]  # what a user's program printed, by column
    used: dict[str, float | None]  # by column
    is_the_programs_fault: bool


def files_of(folder: RecordFolder, name: str) -> Path:
    return folder.path / f"{name}-files"


def attempt_names(folder: RecordFolder, index: int) -> list[str]:
    return list(takewhile(folder.has, (run_name(index, attempt) for attempt in count(1))))


def reported_numbers(stdout: str) -> dict[str, float]:
    """Return the numbers in a workload's last line, if that is a JSON object."""
    with suppress(ValueError, AttributeError, RecursionError, OverflowError):
        line = json.loads(last_line(stdout))
        return {name: float(value) for name, value in line.items() if type(value) in (int, float)}
    return {}


def numbers_in_fields(stdout: str, fields: Mapping[str, int]) -> dict[str, float]:
    """Return the numbers in the named fields of the last line. Commas part them, or else white space does."""
    line = last_line(stdout)
    cells = line.split(",") if "," in line else line.split()
    numbers = {}
    for name, position in fields.items():
        with suppress(ValueError, IndexError):
            numbers[name] = float(cells[position - 1].strip().strip('"'))
    return {name: value for name, value in numbers.items() if 0 <= value < math.inf}


def read_attempt(folder: RecordFolder, plan: CampaignPlan, name: str, record: RunRecord | None = None) -> Attempt:
    record = record or folder.read(name, RunRecord)
    run = record.run
    command = plan.settings.commands.get(run.workload)
    client = command.client if command else None
    fields = client.fields if client else {}
    reported = numbers_in_fields(record.stdout, fields) if fields else reported_numbers(record.stdout)
    extras = _extra_counts(record, plan)
    fault = _process_fault(record) or _unreported_fault(record, fields, reported)
    metrics, missing = _metrics(record, plan, {} if fields else reported)
    fault = fault or (Fault(missing) if missing else None)
    is_the_programs_fault = fault is not None and not record.throttled and not record.antagonist_stopped
    basis = plan.method.basis
    if command and (basis == "estimated" or record.is_remote):
        basis = "timed"  # only the built-ins report what an estimate needs
    counts = Counts()
    intervals: list[PerfInterval] = []
    elapsed_s = record.elapsed_s
    if basis == "counted":
        try:
            intervals = plan.method.intervals(record.perf_output, not command and run.workload in BATCH_BUILT_INS)
            counts = plan.method.totals(intervals)
            elapsed_s = last_time_s(intervals)
            if run.events != "alone" and plan.method.ref_source == "task-clock":
                # task-clock ran throughout and the counters only in turns, so their ratio is no frequency.
                counts = replace(counts, ref_cycles=math.nan, cpu_s=math.nan)
        except InputError as error:
            fault = fault or Fault(str(error))
    elif not command and "probed_ghz" in reported:
        counts = _estimated_counts(reported)
        if basis == "estimated":
            counts = replace(counts, instructions=folder.read(instructions_name(run), InstructionsRecord).instructions)
    if command and command.marks_region:
        elapsed_s = math.nan  # only the program knows how long its region took
    if client:
        elapsed_s = record.elapsed_s  # perf's clock also ran while the server started
    fault = fault or _turbo_fault(run, counts, plan) or find_fault(counts, basis, run.requested_ghz, run.events)
    if uncounted := [column for column, value in extras.items() if math.isnan(value)]:
        fault = fault or Fault(f"{uncounted[0]} was not counted throughout")
    elapsed_s = reported.get("elapsed_s", elapsed_s)
    used: dict[str, float | None] = {}
    if command and plan.procedure > 1:
        used = {"max_rss_bytes": record.max_rss_bytes, "others_cpus": record.others_cpus}
        used |= {"cpu_s": record.cpu_s} if basis == "timed" and not command.marks_region else {}
    return Attempt(
        name=name,
        run=run,
        number=record.attempt,
        basis=basis,
        counts=counts,
        elapsed_s=elapsed_s,
        intervals=intervals,
        reported=reported,
        fault=fault,
        origin=record.origin,
        extras=extras,
        metrics=metrics,
        used=used,
        is_the_programs_fault=is_the_programs_fault,
    )


def _metrics(record: RunRecord, plan: CampaignPlan, reported: Mapping[str, float]) -> tuple[dict[str, float], str]:
    """Return the numbers of a last line of JSON and the declared metrics, and what is wrong if one is missing."""
    command = plan.settings.commands.get(record.run.workload)
    if command is None:
        return {}, ""
    printed = f"{record.stderr}\n{record.stdout}" if record.printed is None else record.printed
    declared, missing = metrics_in(printed, command.metrics)
    taken = {*TAKEN_COLUMNS, *SIZES, *plan.labels, *(event.column for event in plan.extra_events)}
    columns = {
        snake_case(name): value for name, value in reported.items() if name != "elapsed_s" and math.isfinite(value)
    }
    own = {
        name if name in get_args(Reported) or name not in taken else f"reported_{name}": value
        for name, value in columns.items()
        if name
    }
    return own | declared, missing


def _extra_counts(record: RunRecord, plan: CampaignPlan) -> dict[str, float]:
    """Return the extra events and the energy by column, with NaN for what should have been counted and was not."""
    events = plan.extra_events_of(record.run)
    outputs = [record.perf_output, *record.further_outputs] if events else []
    rows = {number: rows_of(output) for number, output in enumerate(outputs)}
    values = {event.column: total(rows.get(event.run, []), event.printed) for event in events}
    if plan.energy:
        values["energy_j"] = record.energy_j or None
    return {column: math.nan if value is None else value for column, value in values.items()}


def _unreported_fault(record: RunRecord, fields: Mapping[str, int], reported: Mapping[str, float]) -> Fault | None:
    for name, position in fields.items():
        if name not in reported:
            line = last_line(record.stdout)
            return Fault(f"the client reported no {name}: field {position} of its last line, {line!r}, is no number")
    return None


def _process_fault(record: RunRecord) -> Fault | None:
    if record.problem:
        return Fault(record.problem)
    if record.timed_out:
        return Fault("the workload timed out")
    if record.status != 0:
        cause = "did not run" if record.status is None else f"failed with status {record.status}"
        complaint = last_line(record.stderr)
        return Fault(f"the workload {cause}: {complaint}" if complaint else f"the workload {cause}")
    if record.throttled:
        return Fault("throttled")
    if record.antagonist_stopped:
        return Fault("the antagonist stopped")
    return None


def _turbo_fault(run: PlannedRun, counts: Counts, plan: CampaignPlan) -> Fault | None:
    """Return a fault if a run at turbo fell short of it. Beside an antagonist that is to be expected."""
    if run.level != TURBO or run.experiment != "sweep" or plan.method.basis != "counted":
        return None
    if falls_short_of_turbo(counts.achieved_ghz, plan.base_ghz or math.nan):
        return Fault.missed(f"ran at {counts.achieved_ghz:.2f} GHz, not turbo")
    return None


def _estimated_counts(reported: dict[str, float]) -> Counts:
    """Estimate counts from thread CPU time, which unlike task-clock leaves out what a hypervisor takes."""
    nominal_ghz = reported.get("tsc_ghz", math.nan)
    nanoseconds = reported["cpu_s"] * 1e9
    return Counts(
        cycles=nanoseconds * reported["probed_ghz"],
        ref_cycles=nanoseconds * nominal_ghz,
        cpu_s=reported["cpu_s"],
        nominal_ghz=nominal_ghz,
    )

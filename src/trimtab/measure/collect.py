"""Turning raw records into the inputs of the studies."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from trimtab.measure.receipts import Receipt
from trimtab.measure.settings.commands import Reported
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.plan import PROCEDURE, CampaignPlan, level_name
from trimtab.measure.settings.scans import Parameters
from trimtab.measure.settings.variables import described
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.records import RECORDING, Attempt, files_of
from trimtab.model.clocks import ClockRecord, ClockRecords
from trimtab.model.runs import Runs
from trimtab.readers.counts import interval_samples, joined_samples
from trimtab.support.homes import without_homes

_REPORTED = get_args(Reported)
_FACTS = {"host", "method", "pinned_by", "driver", "tools", "cpus", "client_cpus", "extra_events", "energy"}


def clock_records(receipts: Sequence[Receipt]) -> ClockRecords:
    records = {
        receipt.node: RecordFolder(receipt.campaign).read(receipt.record, ClockRecord)
        for receipt in receipts
        if receipt.campaign
    }
    return ClockRecords(records, [note for receipt in receipts for note in receipt.notes])


def measured_runs(receipts: Sequence[Receipt], settings: Campaign) -> Runs:
    sizes: dict[tuple[str, Path], list[Parameters]] = {}
    for receipt in receipts:
        if receipt.campaign:
            sizes.setdefault((receipt.node, receipt.campaign), []).append(receipt.size)
    notes = [note for receipt in receipts for note in receipt.notes]
    rows = []
    samples = {}
    recordings = {}
    campaigns = []
    labels: list[str] = []
    metrics: dict[str, float] = {}
    for (node, path), wanted in sizes.items():
        campaign = StoredCampaign(RecordFolder(path))
        plan = campaign.plan
        labels = plan.labels  # all have the same
        is_one_of_several = sum(other == node for other, _ in sizes) > 1
        prefix = [
            *([node] if settings.nodes else []),
            *(f"{name}={value}" for name, value in wanted[0] if is_one_of_several),
        ]
        attempts = [attempt for attempt in campaign.finished_attempts() if any(map(attempt.run.is_of, wanted))]
        for attempt in attempts:
            record = "/".join([*prefix, attempt.name])
            row = (
                _counts_row(attempt, plan.host.name)
                | {"record": record}
                | ({"machine": node} if settings.nodes else {})
            )
            command = settings.commands.get(attempt.run.workload)
            size = command.size_at(attempt.run.parameters) if command else {}
            row |= size | dict.fromkeys(labels, "") | dict(attempt.run.parameters) | attempt.extras | attempt.metrics
            rows.append(row)
            metrics |= attempt.metrics
            if attempt.intervals:
                samples[record] = interval_samples(attempt.intervals)
            if command and command.record and not attempt.fault:
                recordings[record] = files_of(campaign.folder, attempt.name) / RECORDING
        campaigns.append(plan.model_dump(mode="json", include=_FACTS | ({"nodes"} if plan.nodes else set())))
        notes += [*plan.notes, *_notes_on_origin(campaign, attempts), *_silent_clients(plan, attempts)]
    return Runs(
        pd.DataFrame(rows),
        joined_samples(samples),
        campaigns,
        list(dict.fromkeys(notes)),
        labels=labels,
        metrics=list(metrics),
        recordings=recordings,
    )


def _silent_clients(plan: CampaignPlan, attempts: Sequence[Attempt]) -> list[str]:
    reporting = {attempt.run.workload for attempt in attempts if attempt.reported.keys() & set(_REPORTED)}
    return [
        f"The client of {name} reported neither latency nor throughput. End its output with a line of JSON, "
        "or name the fields of its last line."
        for name in plan.client_cpus
        if name not in reporting
    ]


def _notes_on_origin(campaign: StoredCampaign, attempts: Sequence[Attempt]) -> list[str]:
    notes = []
    copied = [attempt.origin.day for attempt in attempts if attempt.origin]
    if copied:
        notes.append(
            f"{len(copied)} of the {len(attempts)} runs are reused from an earlier campaign, measured on "
            f"{campaign.plan.host.name} on {', '.join(sorted(set(copied)))}."
        )
    if campaign.plan.files is None and campaign.plan.settings.commands:
        notes.append(
            "These records hold no checksum of the program, so they may be of another build. "
            "Set a new series to measure again."
        )
    if campaign.plan.procedure < PROCEDURE and campaign.plan.settings.commands:
        notes.append(
            "An earlier release measured these runs: with no standard input, under LC_ALL=C and, in the workflow, "
            "with OMP_NUM_THREADS=1. Set a new series to measure again."
        )
    if compilers := sorted({version for built in campaign.plan.builds for version in built.compilers.values()}):
        notes.append(f"Built with {'; '.join(compilers)}.")
    if shown := described(campaign.variables):
        notes.append(f"The programs inherited {', '.join(shown)}.")
    if outputs := [without_homes(name) for name in campaign.outputs()]:
        notes.append(f"{', '.join(outputs)} changed during the runs, and so counts as an output, not as an input.")
    return notes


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
        "requested_ghz": run.requested_ghz,
        "nominal_ghz": counts.nominal_ghz,
    }
    if attempt.basis == "counted":
        row["running_pct"] = counts.running_pct
    row |= {name: attempt.reported[name] for name in _REPORTED if name in attempt.reported}
    row |= {name: math.nan if value is None else value for name, value in attempt.used.items()}
    reason = attempt.fault.reason if attempt.fault else ""
    return row | {"valid": attempt.fault is None, "reason": reason, "record": attempt.name}

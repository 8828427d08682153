"""A CPI study, composed of its parts. Each table comes from one part, and the summary is written here alone."""

from collections.abc import Sequence
from typing import cast

from trimtab.analysis.counts.groups import grouping, mixing_warnings, renamed_labels, telling_labels
from trimtab.analysis.counts.runs import assess
from trimtab.model.result import Result
from trimtab.model.runs import Runs
from trimtab.studies.cpi.energy.levels import energy_part
from trimtab.studies.cpi.experiments.part import experiments_part
from trimtab.studies.cpi.options import Cpi
from trimtab.studies.cpi.part import GroupedRuns
from trimtab.studies.cpi.production.part import is_all_watched, outside_incidents, production_part
from trimtab.studies.cpi.scan_order import in_scan_order, scan_of
from trimtab.studies.cpi.stored import CampaignFacts, CpiSummary, summary_of_no_runs
from trimtab.studies.cpi.verdict.part import verdict_part
from trimtab.support.names import listed


def run(options: Cpi, runs: Runs) -> Result:
    if runs.counts.empty:
        return Result("cpi", {}, dict(summary_of_no_runs()), runs.notes)
    scan = scan_of(options.commands.values(), runs)
    grouped, notes = _grouped_runs(in_scan_order(runs, scan), options.by)
    production = production_part(runs.watched)
    # An incident that comes with a change of clock would pass for the clock's effect.
    verdict = verdict_part(grouped, outside_incidents(runs.samples, production))
    # As keywords, so that a name that two parts give is an error.
    tables = dict(
        runs=grouped.runs.drop(columns="missed_frequency"),
        **verdict.tables,
        **experiments_part(grouped, runs.samples),
        **energy_part(grouped),
        **production.tables,
    )
    summary = CpiSummary(
        by=grouped.keys,
        runs=len(grouped.runs),
        valid=len(grouped.valid),
        verified=int(grouped.runs["verified"].sum()),
        watch=production.watch if is_all_watched(tables) else verdict.watch,
        campaigns=cast(list[CampaignFacts], runs.campaigns),
    )
    if scan:
        summary["scan"] = {renamed_labels([name]).get(name, name): values for name, values in scan.items()}
    return Result("cpi", tables, dict(summary), notes + verdict.notes + runs.notes)


def _grouped_runs(runs: Runs, by: Sequence[str]) -> tuple[GroupedRuns, list[str]]:
    """Return the assessed runs with the columns that group them, and notes on that grouping."""
    counts = runs.counts
    if by and len(runs.campaigns) > 1:  # whatever the grouping, records of different nodes are never pooled
        by = [*by, "host", "machine"]
    keys = grouping(counts, by, runs.labels)
    notes = []
    if not by and not runs.campaigns and (labels := telling_labels(counts, keys)):  # a campaign states its labels
        notes.append(
            f"Runs that differ in {listed(labels)} are kept apart. If they are repeats, give --by {','.join(keys)}."
        )
        keys += labels
    renamed = renamed_labels(keys)
    assessed = assess(counts).assign(**{new: counts[old] for old, new in renamed.items()})
    grouped = GroupedRuns(assessed, [renamed.get(key, key) for key in keys])
    notes += mixing_warnings(counts.loc[grouped.sweep.index], keys)
    notes += [f"The results have a column {old} of their own, so yours is {new} there." for old, new in renamed.items()]
    return grouped, notes

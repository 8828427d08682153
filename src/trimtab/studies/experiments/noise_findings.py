"""What may have disturbed the runs, and which were invalid."""

import pandas as pd

from trimtab.analysis.counts.words import tally
from trimtab.report.words import count, listing, number, shortened
from trimtab.studies.experiments.stored import ExperimentSummary

_MOST_REASONS = 4
_LONGEST_REASON = 120


def with_caution(first: str, summary: ExperimentSummary) -> str:
    """Add to the first finding what may undo it, since that is often read alone."""
    noise = summary["noise"]
    doubts = {"ranks or threads outnumbered the CPUs": noise["crowded"], "the host was busy": noise["busy_hosts"]}
    if found := [doubt for doubt, cases in doubts.items() if cases]:
        caution = f"Take care: {listing(found)}."
        return f"{caution} {first}" if noise["crowded"] else f"{first} {caution}"
    return first


def on_crowding(summary: ExperimentSummary) -> list[str]:
    crowded = summary["noise"]["crowded"]
    if not crowded:
        return []
    worst = max(crowded, key=lambda one: one["tasks"] / one["cpus"])
    return [
        f"Ranks or threads outnumber the CPUs in {listing([one['variant'] for one in crowded], 3)}, with up to "
        f"{worst['tasks']:,} on {count(worst['cpus'], 'CPU')}. They take turns, so their times, their "
        "scaling and any rank that is blamed say little about a host with a CPU for each."
    ]


def on_noise(summary: ExperimentSummary) -> list[str]:
    noise = summary["noise"]
    sentences = []
    if busy := [f"{number(host['others_cpus'])} CPUs of {host['host']}" for host in noise["busy_hosts"]]:
        sentences.append(
            f"The host was busy: on average, other work used {listing(busy)} during the runs. "
            "Measure again on a quiet host before you rely on small differences."
        )
    if first_runs := noise["first_runs"]:
        worst = first_runs[0]
        others = f" The first run of {count(len(first_runs) - 1, 'other variant')} does too." if first_runs[1:] else ""
        sentences.append(
            f"The first run of {worst['variant']} stands out: it took {number(worst['times_the_others'])} times as "
            f"long as the later ones.{others} It is part of the means; if that is a cold start, set warmup."
        )
    models = list(dict.fromkeys(campaign["host"]["cpu_model"] for campaign in summary["campaigns"]))
    if len(models) > 1 and "machine" not in summary["settings"]:
        sentences.append(f"The variants ran on different kinds of CPU, {listing(models)}, which may explain a gap.")
    return sentences


def on_invalid(invalid: pd.DataFrame, summary: ExperimentSummary) -> list[str]:
    if invalid.empty:
        return []
    causes = invalid["reason"].str.partition(":")[0].map(lambda cause: shortened(cause, _LONGEST_REASON))
    causes = causes.where(causes.isin(causes.value_counts().index[:_MOST_REASONS]), "other reasons")
    left = f"That leaves {summary['valid']:,} of {count(summary['runs'], 'run')}."
    outcome = left if summary["valid"] < summary["runs"] else "Retries made up for that."
    return [f"No figure or mean includes the {count(len(invalid), 'invalid attempt')}: {tally(causes)}. {outcome}"]

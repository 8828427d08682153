"""When a run was imbalanced, and who was to blame."""

from collections.abc import Collection

import pandas as pd

from trimtab.analysis.imbalance_summary import (
    WHOLE_RUN,
    WHOLE_RUN_DEFINITIONS,
    Definition,
    ImbalanceSummary,
    summary_of,
)
from trimtab.model.result import Result
from trimtab.report.marks import without_interval_ends
from trimtab.report.section import Findings, columns
from trimtab.report.words import count
from trimtab.studies.imbalance.causes import training_findings as training
from trimtab.studies.imbalance.causes.findings import cause_findings
from trimtab.studies.imbalance.causes.recorded_findings import on_threads
from trimtab.studies.imbalance.steps.findings import on_busy_time, peers_of

_PREDICTIONS = {
    "gain_ms",
    "gain_low_ms",
    "gain_high_ms",
    "predicted_ms",
    "predicted_low_ms",
    "predicted_high_ms",
    "ideal_ms",
    "even_ms",
    "even_low_ms",
    "even_high_ms",
    "slowdown",
    "stage_slowdown",
    "replica_slowdown",
    "pipeline_bubble_ms",
    "pipeline_varying_ms",
    "cause",
    "cause_gain_ms",
    "cause_gain_low_ms",
    "cause_gain_high_ms",
    "busiest_rank",
    "busiest_rank_most_gain_ms",
    "serialisation_efficiency",
    "transfer_efficiency",
}
"""The columns and summary keys that come from replaying a trace of ranks."""


_STEP_DEFINITIONS = {
    "ip": Definition("Imbalance percentage, IP", "IT / M x n / (n - 1)", "0"),
    "it": Definition("Imbalance time, IT", "M - AVG", "0"),
    "std": Definition("Standard deviation, STD", "standard deviation of u", "0"),
    "avg": Definition("Average, AVG", "m", "1"),
    "pi": Definition("Percent imbalance, PI", "M / m - 1", "0"),
}


def findings(result: Result) -> Findings:
    summary = summary_of(result)
    caveats = []
    if "gpus" in result.tables:
        caveats.append("The profiler slows the host, so without it a GPU waits less for its host.")
    elif peers_of(result)["resource_type"].nunique() > 1:
        caveats.append("The whole-run figures treat all resources as equal, though they are of several types.")
    if summary["peer_kind"] is not None and "gpus" not in result.tables:
        caveats.append(
            "The resources do different kinds of work. The whole-run figures and the means over the steps are for "
            f"group 0, of {count(len(peers_of(result)), 'resource')}."
        )
    elif (peer_type := summary["peer_type"]) and "gpus" not in result.tables:
        caveats.append(
            f"Only resources of type {peer_type} are compared for the time lost. "
            "The means over the steps cover all resources."
        )
    lead = cause_findings(result) or _without_causes(result)
    return Findings(
        "Imbalance",
        lead.findings,
        {**lead.tables, **_tables(result)},
        [*lead.method, *_method(summary)],
        [*caveats, *lead.caveats],
        numbers={
            **{key.replace("_", "-"): result.summary[key] for key in [*WHOLE_RUN, "tasks", "resources"]},
            **({"device-efficiency": summary["device_efficiency"]} if summary["device_efficiency"] else {}),
            **lead.numbers,
        },
        duration_percentiles_ms=summary["duration_percentiles_ms"],
    )


def _without_causes(result: Result) -> Findings:
    tables = result.tables
    sentences = training.on_one_rank(result) if "gpus" in tables else on_busy_time(result)
    sentences += [*training.on_steps(tables.get("steps"), None), *on_threads(tables.get("threads"))]
    return Findings("", sentences, training.tables(result))


def _tables(result: Result) -> dict[str, pd.DataFrame]:
    whole_run = [
        (metric.heading, result.summary[key], metric.formula, metric.ideal)
        for key, metric in WHOLE_RUN_DEFINITIONS.items()
    ]
    step_definitions = pd.DataFrame(
        list(_STEP_DEFINITIONS.values()),
        index=list(_STEP_DEFINITIONS),
        columns=["Metric", "Homogeneous formula", "Ideal"],
    )
    step_means = result.tables["metrics"].groupby("model", sort=False)[list(_STEP_DEFINITIONS)].mean().T
    return {
        "The whole run": pd.DataFrame(whole_run, columns=["Metric", "Value", "Formula", "Ideal"]),
        "Means over the steps": step_definitions.join(step_means.rename(columns=str.capitalize)),
        "Resources, busiest first": columns(
            result.tables["resources"].sort_values("busy_ms", ascending=False, kind="stable"),
            resource="Resource",
            name="Name",
            resource_type="Type",
            node="Node",
            peer_group="Group",
            busy_ms="Busy (ms)",
            busiest_share="Busiest in this share of the loss",
        ),
        "Task kinds": columns(
            result.tables["kinds"],
            kind="Kind",
            total_ms="Total (ms)",
            lost_in_steps_ms="Lost, by step (ms)",
            lost_ms="max - mean (ms)",
            pi="max / mean - 1",
            worst_resources="Worst resources",
        ),
        "Worst intervals": columns(
            result.tables["intervals"], start_ms="From (ms)", end_ms="To (ms)", lost_ms="Lost (ms)", busiest="Busiest"
        ),
    }


def _method(summary: ImbalanceSummary) -> list[str]:
    reference = summary["power_task"] or "a reference kind"
    return [
        f"{count(summary['tasks'], 'task')} on n = {count(summary['resources'], 'resource')}. "
        "A resource, or worker, is what runs tasks: a core, a thread or a GPU stream. "
        f"The run is cut into steps of {summary['step_ms']:g} ms. A resource's utilisation u is the share of a step "
        "for which it is busy; M is the largest u, and m the mean.",
        "AVG is the average utilisation, and STD its standard deviation. The imbalance time IT is how far the busiest "
        "resource lies above AVG. The imbalance percentage IP gives that as a share of the worst case, in which one "
        "resource does all the work, and the percent imbalance PI as a share of the mean.",
        "The homogeneous metrics take all resources to be alike. The power metrics weight AVG by each resource's "
        f"power p, 1 / its mean time for {reference}, and IP = IT / M x P / (P - p), with P the sum of the powers.",
        "The heterogeneous metrics rest on the area bound estimate, ABE: the least time in which the resource types "
        "could share the step's work. AVG = ABE / the step's width, and IP = IT / M x nmABE / ABE, where nmABE is "
        "the ABE with one resource fewer of the busiest type.",
    ]


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    are_predicted = [name in _PREDICTIONS for name in without_interval_ends(shown)]
    if are_predicted and all(are_predicted):
        return ["Predicted by a model"]  # which uses none of StarVZ's formulas
    return [
        "Includes a model's predictions" if any(are_predicted) else "",
        "StarVZ's formulas, quirks included" if result.summary.get("compat") else "",
    ]


def settings(result: Result, table: str) -> list[str]:
    return ["rank", "factor"] if table == "what_if" else ["model"]

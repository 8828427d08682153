"""When a run was imbalanced, and who was to blame."""

import math
from collections.abc import Collection

import pandas as pd

from trimtab.analysis.imbalance_summary import (
    WHOLE_RUN,
    WHOLE_RUN_DEFINITIONS,
    Definition,
    ImbalanceSummary,
    StragglerPattern,
    summary_of,
)
from trimtab.model.result import Result
from trimtab.report.marks import without_interval_ends
from trimtab.report.section import Findings, columns
from trimtab.report.words import count, duration, listing, shortened
from trimtab.studies.imbalance.causes.findings import MAX_KIND_CHARS, cause_findings
from trimtab.studies.imbalance.causes.recorded_findings import on_threads
from trimtab.studies.imbalance.causes.verdict.gains import OCCASIONAL_DELAYS
from trimtab.studies.imbalance.steps.advice import BusiestNode, Resource, StepAdvice, UnevenKind, WorstInterval, advise
from trimtab.studies.imbalance.steps.straggler import NEGLIGIBLE_LOSS

PREDICTED = "Predicted by a model"
_PREDICTIONS = {
    "gain_ms",
    "predicted_ms",
    "ideal_ms",
    "even_ms",
    "cause",
    "cause_gain_ms",
    "busiest_rank",
    "busiest_rank_most_gain_ms",
    "serialisation_efficiency",
    "transfer_efficiency",
}
"""The columns and summary keys that come from replaying a trace of ranks."""
MAX_NODE_SENTENCES = 3
_BY_BUSY_TIME = "This goes by busy time alone, which cannot show who waits for whom."


_STEP_DEFINITIONS = {
    "ip": Definition("Imbalance percentage, IP", "IT / M x n / (n - 1)", "0"),
    "it": Definition("Imbalance time, IT", "M - AVG", "0"),
    "std": Definition("Standard deviation, STD", "standard deviation of u", "0"),
    "avg": Definition("Average, AVG", "m", "1"),
    "pi": Definition("Percent imbalance, PI", "M / m - 1", "0"),
}


def findings(result: Result) -> Findings:
    summary = summary_of(result)
    advice = advise(result)
    caveats = []
    if advice.has_several_types:
        caveats.append("The whole-run figures treat all resources as equal, though they are of several types.")
    if peer_type := summary["peer_type"]:
        caveats.append(
            f"Only resources of type {peer_type} are compared for the time lost. "
            "The means over the steps cover all resources."
        )
    lead = cause_findings(result) or Findings("", _on_busy_time(result, advice))
    return Findings(
        "Imbalance",
        lead.findings,
        {**lead.tables, **_tables(result, advice)},
        [*lead.method, *_method(summary)],
        [*caveats, *lead.caveats],
        numbers={
            **{key.replace("_", "-"): result.summary[key] for key in [*WHOLE_RUN, "tasks", "resources"]},
            **lead.numbers,
        },
        duration_percentiles_ms=summary["duration_percentiles_ms"],
    )


def _on_busy_time(result: Result, advice: StepAdvice) -> list[str]:
    summary = summary_of(result)
    sentences = [_answer(advice, summary), *_lasting(summary), f"{_most_busy(advice)} {_efficiency(summary)}"]
    sentences += [_node(node) for node in advice.busiest_nodes[:MAX_NODE_SENTENCES]]
    if advice.worst_interval:
        sentences.append(_interval(advice.worst_interval, advice))
    if advice.most_uneven_kind:
        sentences.append(_kind(advice.most_uneven_kind, summary))
    return sentences + on_threads(result.tables.get("threads"))


def _named(resource: Resource, advice: StepAdvice) -> str:
    details = [resource.thread_name] if resource.thread_name else []
    if advice.has_several_types:
        details.append(resource.type)
    return f"{resource.name} ({', '.join(details)})" if details else resource.name


def _answer(advice: StepAdvice, summary: ImbalanceSummary) -> str:
    sentences = []
    if summary["single_rank"]:
        sentences.append(
            "This is the trace of one rank, so it cannot tell which rank holds up the run; "
            "for that, give a folder with every rank's trace, or record a run of several."
        )
    if peer_type := summary["peer_type"]:
        peers = count(advice.blame.peers, f"{peer_type} resource")
        sentences.append(f"The figures are for its {peers}.")
    return " ".join([*sentences, _straggler(advice, summary)])


def _straggler(advice: StepAdvice, summary: ImbalanceSummary) -> str:
    blame = advice.blame
    lost_share = summary["lost_in_steps_ms"] / summary["run_ms"]
    loss = (
        f"{lost_share:.0%} of the run is lost to imbalance "
        f"({duration(summary['lost_in_steps_ms'])} of {duration(summary['run_ms'])})"
    )
    if blame.pattern != StragglerPattern.NONE and lost_share < OCCASIONAL_DELAYS:
        return _small_loss(loss, advice)
    match blame.pattern:
        case StragglerPattern.PERSISTENT:
            names = listing([_named(resource, advice) for resource in blame.stragglers])
            if len(blame.stragglers) > 1:
                answer = f"{names} are the stragglers, steadily busier than the rest, so give them less work"
            else:
                answer = f"{names} is the straggler, steadily busier than the rest, so give it less work"
            return f"{answer}: {loss}. {_BY_BUSY_TIME}"
        case StragglerPattern.ROTATING:
            return (
                "The straggler, the busiest worker of the moment, rotates from one to another, so share out the work "
                f"as the run goes: {loss}. {_BY_BUSY_TIME}"
            )
        case StragglerPattern.UNCLEAR:
            return (
                f"{loss}, so even out the work, but blame no one worker yet. "
                "It is too close to call whether the same worker stays the busiest, or the workers take turns."
            )
        case StragglerPattern.NONE if blame.peers == 1:
            return "There is no straggler to find with only one worker; imbalance needs a trace of two or more."
        case StragglerPattern.NONE if lost_share <= NEGLIGIBLE_LOSS:
            return (
                "There is no straggler, no worker that stays busier than the rest, so leave the work where it is: "
                f"at most {NEGLIGIBLE_LOSS:.0%} of the run is lost to imbalance."
            )
        case StragglerPattern.NONE:
            return (
                "There is no straggler, since the busiest worker is hardly busier than a typical one, so look at why "
                f"the least busy ones are idle: {loss}. {_BY_BUSY_TIME}"
            )


def _small_loss(loss: str, advice: StepAdvice) -> str:
    answer = f"Only {loss}, so look for gains elsewhere first."
    if not advice.blame.stragglers:
        return f"{answer} No worker is shown to stay busier than the rest."
    names = listing([_named(resource, advice) for resource in advice.blame.stragglers])
    return f"{answer} The loss comes from {names}, but so little may be chance; a second run would tell."


def _most_busy(advice: StepAdvice) -> str:
    blame = advice.blame
    return (
        f"{_named(blame.busiest, advice)} has the most busy time, {duration(blame.max_busy_ms)} "
        f"against a mean of {duration(blame.mean_busy_ms)}."
    )


def _efficiency(summary: ImbalanceSummary) -> str:
    return (
        f"Load balance (mean / most busy time) is {summary['load_balance']:.2f}, and parallel efficiency "
        f"(mean busy time / run time) is {summary['parallel_efficiency']:.2f}; 1 is ideal."
    )


def _lasting(summary: ImbalanceSummary) -> list[str]:
    if summary["lasting_share"] is None:
        return []
    share, low, high = summary["lasting_share"]
    return [
        f"The loss is the busiest worker's time above the mean, added up over steps of {summary['step_ms']:g} ms. "
        f"Over the whole run, one worker's excess makes up {share:.0%} of it (95% interval {low:.0%} to {high:.0%}); "
        "to be blamed, it must be clearly over half."
    ]


def _node(node: BusiestNode) -> str:
    return (
        f"Of {count(node.nodes, 'node')}, {node.name} has the busiest workers of type {node.resource_type}, "
        f"{node.above_mean:.0%} above the mean."
    )


def _interval(worst: WorstInterval, advice: StepAdvice) -> str:
    return (
        f"The worst interval, {worst.start_ms:,.10g} to {worst.end_ms:,.10g} ms, lost {duration(worst.lost_ms)}; "
        f"{_named(worst.busiest, advice)} was busiest."
    )


def _kind(kind: UnevenKind, summary: ImbalanceSummary) -> str:
    name = shortened(kind.name, MAX_KIND_CHARS)
    if math.isnan(kind.lost_in_steps_ms):
        return (
            f"The most uneven kind of task is {name}: {duration(kind.max_ms)} on the worst worker "
            f"against a mean of {duration(kind.mean_ms)} (worst: {kind.worst_resources})."
        )
    if summary["slow_kind"] is None:
        return "No one kind of task clearly accounts for most of the loss."
    return (
        f"Most of the loss comes from tasks of the kind {name}: "
        f"{duration(kind.lost_in_steps_ms)} of {duration(summary['lost_in_steps_ms'])}."
    )


def _tables(result: Result, advice: StepAdvice) -> dict[str, pd.DataFrame]:
    whole_run = [
        (metric.heading, result.summary[key], metric.formula, metric.ideal)
        for key, metric in WHOLE_RUN_DEFINITIONS.items()
    ]
    step_definitions = pd.DataFrame(
        list(_STEP_DEFINITIONS.values()),
        index=list(_STEP_DEFINITIONS),
        columns=["Metric", "Homogeneous formula", "Ideal"],
    )
    return {
        "The whole run": pd.DataFrame(whole_run, columns=["Metric", "Value", "Formula", "Ideal"]),
        "Means over the steps": step_definitions.join(advice.step_means.rename(columns=str.capitalize)),
        "Resources, busiest first": columns(
            result.tables["resources"].sort_values("busy_ms", ascending=False, kind="stable"),
            resource="Resource",
            name="Name",
            resource_type="Type",
            node="Node",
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


def compat_mark(rows: pd.DataFrame, result: Result) -> str:
    return "StarVZ's formulas, quirks included" if result.summary.get("compat") else ""


def _prediction_mark(shown: Collection[str]) -> str:
    are_predicted = [name in _PREDICTIONS for name in without_interval_ends(shown)]
    if not any(are_predicted):
        return ""
    return PREDICTED if all(are_predicted) else "Includes a model's predictions"


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    return [_prediction_mark(shown), compat_mark(rows, result)]

"""When a run was imbalanced, and who was to blame."""

from typing import NamedTuple

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, duration, listing
from trimtab.studies.imbalance.advice import Advice, BusiestNode, Interval, Resource, UnevenKind, advise
from trimtab.studies.imbalance.causes.findings import with_causes
from trimtab.studies.imbalance.straggler import NEGLIGIBLE_LOSS
from trimtab.studies.imbalance.summary import WHOLE_RUN, ImbalanceSummary, StragglerPattern, summary_of

MAX_NODE_SENTENCES = 3
MAX_KIND_CHARS = 80  # a GPU kernel's name can run to pages


class Definition(NamedTuple):
    heading: str
    formula: str
    ideal: str


WHOLE_RUN_DEFINITIONS = {
    "load_balance": Definition("Load balance", "mean / max busy time", "1"),
    "communication_efficiency": Definition("Communication efficiency", "max busy time / run time", "1"),
    "parallel_efficiency": Definition("Parallel efficiency", "mean busy time / run time", "1"),
    "lost_ms": Definition("Time lost, whole run (ms)", "max - mean busy time", "0"),
    "lost_in_steps_ms": Definition("Time lost, by step (ms)", "sum over steps of (M - m) x width", "0"),
}
_STEP_DEFINITIONS = {
    "ip": Definition("IP", "IT / M x n / (n - 1)", "0"),
    "it": Definition("IT", "M - AVG", "0"),
    "std": Definition("STD", "standard deviation of u", "0"),
    "avg": Definition("AVG", "m", "1"),
    "pi": Definition("PI", "M / m - 1", "0"),
}


def findings(result: Result) -> Section:
    summary = summary_of(result)
    advice = advise(result)
    sentences = [_answer(advice, summary), f"{_most_busy(advice)} {_efficiency(summary)}", *_lasting(summary)]
    sentences += [_node(node) for node in advice.busiest_nodes[:MAX_NODE_SENTENCES]]
    if advice.worst_interval:
        sentences.append(_interval(advice.worst_interval, advice))
    if advice.most_uneven_kind:
        sentences.append(_kind(advice.most_uneven_kind, summary))
    caveats = []
    if advice.has_several_types:
        caveats.append("The whole-run figures treat all resources as equal, though they are of several types.")
    if peer_type := summary["peer_type"]:
        caveats.append(
            f"Only like resources are peers, so the time lost by step is among those of type {peer_type}. "
            "The step metrics cover all resources."
        )
    section = Section(
        "Imbalance",
        sentences,
        _tables(result, advice),
        _method(summary),
        caveats,
        numbers={key.replace("_", "-"): result.summary[key] for key in [*WHOLE_RUN, "tasks", "resources"]},
        duration_percentiles_ms=summary["duration_percentiles_ms"],
    )
    return with_causes(section, result)


def _named(resource: Resource, advice: Advice) -> str:
    details = [resource.thread_name] if resource.thread_name else []
    if advice.has_several_types:
        details.append(resource.type)
    return f"{resource.name} ({', '.join(details)})" if details else resource.name


def _answer(advice: Advice, summary: ImbalanceSummary) -> str:
    sentences = []
    if summary["single_rank"]:
        sentences.append("This is the trace of one rank, so it cannot tell which rank holds up the run.")
    if peer_type := summary["peer_type"]:
        peers = count(advice.blame.peers, f"{peer_type} resource")
        sentences.append(f"The figures are for its {peers}.")
    return " ".join([*sentences, _straggler(advice, summary)])


def _straggler(advice: Advice, summary: ImbalanceSummary) -> str:
    blame = advice.blame
    lost_share = summary["lost_in_steps_ms"] / summary["run_ms"]
    loss = (
        f"{lost_share:.0%} of the run is lost to imbalance "
        f"({duration(summary['lost_in_steps_ms'])} of {duration(summary['run_ms'])})"
    )
    match blame.pattern:
        case StragglerPattern.PERSISTENT:
            names = listing([_named(resource, advice) for resource in blame.stragglers])
            if len(blame.stragglers) > 1:
                return f"{names} are the stragglers, and {loss}. The stragglers persist through the run."
            return f"{names} is the straggler, and {loss}. The straggler persists through the run."
        case StragglerPattern.ROTATING:
            return f"The straggler rotates from one resource to another, and {loss}."
        case StragglerPattern.UNCLEAR:
            return f"{loss}, but it is too close to call whether one straggler stays behind or resources take turns."
        case StragglerPattern.NONE if blame.peers == 1:
            return "There is no straggler, since there is only one resource to compare."
        case StragglerPattern.NONE if lost_share <= NEGLIGIBLE_LOSS:
            return f"There is no straggler, and at most {NEGLIGIBLE_LOSS:.0%} of the run is lost to imbalance."
        case StragglerPattern.NONE:
            return f"There is no straggler, since the busiest resource is hardly ahead of a typical one. Still, {loss}."


def _most_busy(advice: Advice) -> str:
    blame = advice.blame
    return (
        f"{_named(blame.busiest, advice)} has the most busy time, {duration(blame.max_busy_ms)} "
        f"against a mean of {duration(blame.mean_busy_ms)}."
    )


def _efficiency(summary: ImbalanceSummary) -> str:
    return (
        f"Load balance is {summary['load_balance']:.2f} and parallel efficiency "
        f"{summary['parallel_efficiency']:.2f}, where 1 is ideal."
    )


def _lasting(summary: ImbalanceSummary) -> list[str]:
    if summary["lasting_share"] is None:
        return []
    share, low, high = summary["lasting_share"]
    return [
        f"{share:.0%} of the loss in steps of {summary['step_ms']:g} ms remains when busy time is added up over the "
        f"whole run (95% interval {low:.0%} to {high:.0%}). A lasting straggler needs more than half."
    ]


def _node(node: BusiestNode) -> str:
    return (
        f"Of {count(node.nodes, 'node')}, {node.name} has the busiest resources of type {node.resource_type}, "
        f"{node.above_mean:.0%} above the mean."
    )


def _interval(worst: Interval, advice: Advice) -> str:
    return (
        f"The worst interval, {worst.start_ms:,.10g} to {worst.end_ms:,.10g} ms, lost {duration(worst.lost_ms)}; "
        f"{_named(worst.busiest, advice)} was busiest."
    )


def _kind(kind: UnevenKind, summary: ImbalanceSummary) -> str:
    if kind.lost_in_steps_ms is not None:
        if summary["slow_kind"] is None:
            return "No one kind of task clearly accounts for most of the loss."
        return (
            f"Most of the loss comes from the kind {kind.name[:MAX_KIND_CHARS]}: "
            f"{duration(kind.lost_in_steps_ms)} of {duration(summary['lost_in_steps_ms'])}."
        )
    return (
        f"The most uneven kind is {kind.name[:MAX_KIND_CHARS]}: {duration(kind.max_ms)} on the worst resource "
        f"against a mean of {duration(kind.mean_ms)} (worst: {kind.worst_resources})."
    )


def _tables(result: Result, advice: Advice) -> dict[str, pd.DataFrame]:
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
        f"{count(summary['tasks'], 'task')} on n = {count(summary['resources'], 'resource')}. In a step of "
        f"{summary['step_ms']:g} ms, u is the share of it that a resource is busy, M the largest u and m the mean.",
        f"The power family weights AVG by each resource's power p, 1 / its mean time for {reference}, "
        "and IP = IT / M x P / (P - p), with P the sum of the powers.",
        "The heterogeneous family takes AVG = ABE / width, where ABE is the least time in which the resource types "
        "could share the step's work, and IP = IT / M x nmABE / ABE, where nmABE is that with one resource fewer of "
        "the busiest type.",
    ]

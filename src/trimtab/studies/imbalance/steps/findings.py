"""Who holds up a run of workers, going by their busy time."""

import pandas as pd

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS, ImbalanceSummary, StragglerPattern, summary_of
from trimtab.model.result import Result
from trimtab.report.words import MAX_KIND_CHARS, count, duration, listing, shortened
from trimtab.studies.imbalance.steps.straggler import NEGLIGIBLE_LOSS

MAX_NODE_SENTENCES = 3
_BY_BUSY_TIME = "This goes by busy time alone, which cannot show who waits for whom."


def peers_of(result: Result) -> pd.DataFrame:
    """Return the resources that are compared with each other, by name."""
    resources = result.tables["resources"].set_index("resource")
    if "peer_group" in resources:
        return resources[resources["peer_group"] == 0]
    peer_type = summary_of(result)["peer_type"]
    return resources if peer_type is None else resources[resources["resource_type"] == peer_type]


def on_busy_time(result: Result) -> list[str]:
    summary = summary_of(result)
    peers = peers_of(result)
    answer = _answer(result.tables["resources"], peers, summary)
    if summary["unsure_kinds"]:
        return [answer, *_time_in_unsure_kinds(result.tables["kinds"], summary)]
    if summary["peer_kind"] is not None and _is_even(summary):
        return [answer, _busiest_of_all(result.tables["resources"], summary), _efficiency(summary)]
    return [
        answer,
        *_lasting(summary),
        f"{_most_busy(peers)} {_efficiency(summary)}",
        *_busiest_nodes(result.tables["nodes"])[:MAX_NODE_SENTENCES],
        *_worst_interval(result.tables["intervals"], peers),
        *_most_uneven_kind(result.tables["kinds"].iloc[0], summary),
    ]


def _named(resource: str, peers: pd.DataFrame) -> str:
    thread_name = peers.loc[resource].get("name")
    details = [] if pd.isna(thread_name) or thread_name in ("", resource) else [thread_name]
    if peers["resource_type"].nunique() > 1:
        details.append(peers.loc[resource, "resource_type"])
    return f"{resource} ({', '.join(details)})" if details else resource


def _answer(resources: pd.DataFrame, peers: pd.DataFrame, summary: ImbalanceSummary) -> str:
    sentences = []
    if summary["single_rank"]:
        sentences.append(
            "This is the trace of one rank, so it cannot tell which rank holds up the run; "
            "for that, give a folder with every rank's trace, or record a run of several."
        )
    if summary["unsure_kinds"]:
        return " ".join([*sentences, _cannot_tell(summary["unsure_kinds"])])
    if "is_brief" in resources:
        return " ".join([*sentences, _beside_brief_threads(resources, peers, summary)])
    if summary["peer_kind"] is not None:
        verdict = _by_groups(resources[resources["peer_group"] >= 0], peers, summary)
        # Even streams are the answer for one GPU. Anything else needs the limits of one rank's trace first.
        return " ".join([verdict, *sentences] if _is_even(summary) and summary["peer_type"] else [*sentences, verdict])
    if peer_type := summary["peer_type"]:
        sentences.append(f"The figures are for its {count(len(peers), f'{peer_type} resource')}.")
    return " ".join([*sentences, _straggler(peers, summary)])


def _beside_brief_threads(resources: pd.DataFrame, peers: pd.DataFrame, summary: ImbalanceSummary) -> str:
    compared = resources[resources["peer_group"] >= 0]
    brief = int(resources["is_brief"].sum())
    if summary["straggler_pattern"] == StragglerPattern.UNCLEAR and summary["lasting_share"] is None:
        kind = shortened(str(summary["peer_kind"]), MAX_KIND_CHARS)
        verdict = (
            f"Among the {count(len(peers), 'resource')} mostly running {kind}, none stays busier than the rest, and "
            f"{summary['lost_in_steps_ms'] / summary['run_ms']:.0%} of the run is lost to imbalance."
        )
    else:
        verdict = _by_groups(compared, peers, summary) if compared["peer_group"].any() else _straggler(peers, summary)
    return (
        f"{verdict} That leaves out {count(brief, 'resource')} seen only for a moment, at other work. The trace cannot "
        "tell such helpers from workers that got no work; if they are workers, list all workers in a --roster."
    )


def _is_even(summary: ImbalanceSummary) -> bool:
    return summary["lost_in_steps_ms"] <= NEGLIGIBLE_LOSS * summary["run_ms"]


def _cannot_tell(kinds: list[str]) -> str:
    return (
        "The trace cannot tell whether there is a straggler: the workers spend unequal time in "
        f"{listing([shortened(kind, MAX_KIND_CHARS) for kind in kinds])}, which may be work or waiting. "
        "Name the waiting with --idle, or the work with --busy."
    )


def _time_in_unsure_kinds(kinds: pd.DataFrame, summary: ImbalanceSummary) -> list[str]:
    return [
        f"The most time in {shortened(kind['kind'], MAX_KIND_CHARS)} is {duration(kind['max_ms'])}, "
        f"against a mean of {duration(kind['mean_ms'])} (most first: {kind['worst_resources']})."
        for _, kind in kinds[kinds["kind"].isin(summary["unsure_kinds"])].iterrows()
    ]


def _by_groups(resources: pd.DataFrame, peers: pd.DataFrame, summary: ImbalanceSummary) -> str:
    """Return the verdict on resources that do different kinds of work."""
    groups = resources["peer_group"].nunique()
    rows = count(len(resources), f"{summary['peer_type'] or ''} resource".lstrip())
    if groups == len(resources):
        return f"The {rows} are no peers, since each has work of its own, so nothing is lost to imbalance between them."
    kind = shortened(str(summary["peer_kind"]), MAX_KIND_CHARS)
    compared = f"the {count(len(peers), 'resource')} that mostly {'runs' if len(peers) == 1 else 'run'} {kind}"
    if _is_even(summary):
        return (
            f"There is no straggler: the {rows} form {groups:,} groups that do different work and are no peers, and "
            f"no group loses over {NEGLIGIBLE_LOSS:.0%} of the run to imbalance. The figures are for {compared}."
        )
    return (
        f"{_straggler(peers, summary)} It compares {compared}: "
        f"of {groups:,} groups that do different work, that one loses most."
    )


def _busiest_of_all(resources: pd.DataFrame, summary: ImbalanceSummary) -> str:
    compared = resources[resources["peer_group"] >= 0].set_index("resource")
    busy_ms = compared["busy_ms"]
    return (
        f"{_named(busy_ms.idxmax(), compared)} has the most busy time, {duration(busy_ms.max())} "
        f"of the run's {duration(summary['run_ms'])}."
    )


def _straggler(peers: pd.DataFrame, summary: ImbalanceSummary) -> str:
    pattern = StragglerPattern(summary["straggler_pattern"])
    names = listing([_named(name, peers) for name in summary["stragglers"]]) if summary["stragglers"] else ""
    lost_share = summary["lost_in_steps_ms"] / summary["run_ms"]
    loss = (
        f"{lost_share:.0%} of the run is lost to imbalance "
        f"({duration(summary['lost_in_steps_ms'])} of {duration(summary['run_ms'])})"
    )
    if pattern != StragglerPattern.NONE and lost_share < OCCASIONAL_DELAYS:
        answer = f"Only {loss}, so look for gains elsewhere first."
        if not names:
            return f"{answer} No worker is shown to stay busier than the rest."
        return f"{answer} The loss comes from {names}, but so little may be chance; a second run would tell."
    match pattern:
        case StragglerPattern.PERSISTENT:
            if len(summary["stragglers"]) > 1:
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
        case StragglerPattern.NONE if len(peers) == 1:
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


def _most_busy(peers: pd.DataFrame) -> str:
    busy_ms = peers["busy_ms"]
    return (
        f"{_named(busy_ms.idxmax(), peers)} has the most busy time, {duration(busy_ms.max())} "
        f"against a mean of {duration(busy_ms.mean())}."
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


def _busiest_nodes(nodes: pd.DataFrame) -> list[str]:
    """Name the busiest node of each resource type that does any work and lies on several nodes."""
    by_type = {name: rows.set_index("node")["mean_busy_ms"] for name, rows in nodes.groupby("resource_type")}
    return [
        f"Of {count(len(busy_ms), 'node')}, {busy_ms.idxmax()} has the busiest workers of type {resource_type}, "
        f"{busy_ms.max() / busy_ms.mean() - 1:.0%} above the mean."
        for resource_type, busy_ms in by_type.items()
        if len(busy_ms) > 1 and busy_ms.any()
    ]


def _worst_interval(intervals: pd.DataFrame, peers: pd.DataFrame) -> list[str]:
    if intervals.empty or not intervals["busiest"].iloc[0]:
        return []
    worst = intervals.iloc[0]
    return [
        f"The worst interval, {worst['start_ms']:,.10g} to {worst['end_ms']:,.10g} ms, "
        f"lost {duration(worst['lost_ms'])}; {_named(worst['busiest'], peers)} was busiest."
    ]


def _most_uneven_kind(kind: pd.Series, summary: ImbalanceSummary) -> list[str]:
    name = shortened(kind["kind"], MAX_KIND_CHARS)
    charged_ms = kind["lost_in_steps_ms"]
    if pd.isna(charged_ms) and kind["lost_ms"] > 0:
        return [
            f"The most uneven kind of task is {name}: {duration(kind['max_ms'])} on the worst worker "
            f"against a mean of {duration(kind['mean_ms'])} (worst: {kind['worst_resources']})."
        ]
    if not charged_ms > 0:
        return []
    if summary["slow_kind"] is None:
        return ["No one kind of task clearly accounts for most of the loss."]
    loss = f"{duration(charged_ms)} of {duration(summary['lost_in_steps_ms'])}"
    return [f"Most of the loss comes from tasks of the kind {name}: {loss}."]

"""When a run was imbalanced, and who was to blame."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, duration, listing
from trimtab.studies.imbalance.analysis import WHOLE_RUN

WHOLE_RUN_FORMULAS = {
    "load_balance": ("Load balance", "mean / max busy time", "1"),
    "communication_efficiency": ("Communication efficiency", "max busy time / run time", "1"),
    "parallel_efficiency": ("Parallel efficiency", "mean busy time / run time", "1"),
    "lost_ms": ("Time lost, whole run (ms)", "max - mean busy time", "0"),
    "lost_in_steps_ms": ("Time lost, by step (ms)", "sum over steps of (M - m) x width", "0"),
}
_BY_STEP = {
    "ip": ("IP", "IT / M x n / (n - 1)", "0"),
    "it": ("IT", "M - AVG", "0"),
    "std": ("STD", "standard deviation of u", "0"),
    "avg": ("AVG", "m", "1"),
    "pi": ("PI", "M / m - 1", "0"),
}


def findings(result: Result) -> Section:
    summary, tables = result.summary, result.tables
    efficiency = (
        f"Load balance is {summary['load_balance']:.2f} and parallel efficiency "
        f"{summary['parallel_efficiency']:.2f}, where 1 is ideal. "
        f"In steps of {summary['step_ms']:g} ms, imbalance lost {duration(summary['lost_in_steps_ms'])} of "
        f"{duration(summary['run_ms'])}."
    )
    sentences = [f"{_straggler(result)} {efficiency}", *_slowest_nodes(tables["nodes"])]
    for row in tables["intervals"].head(1).itertuples():
        sentences.append(
            f"The worst interval, {row.start_ms:,.10g} to {row.end_ms:,.10g} ms, lost {duration(row.lost_ms)}; "
            f"{row.busiest} was busiest."
        )
    for row in tables["kinds"].head(1).query("lost_ms > 0").itertuples():
        sentences.append(
            f"The most uneven kind is {row.kind[:80]}: {duration(row.max_ms)} on the worst resource against a mean "
            f"of {duration(row.mean_ms)} (worst: {row.worst_resources})."
        )
    whole = [(name, summary[key], formula, ideal) for key, (name, formula, ideal) in WHOLE_RUN_FORMULAS.items()]
    means = tables["metrics"].groupby("model", sort=False)[list(_BY_STEP)].mean()
    by_step = pd.DataFrame(list(_BY_STEP.values()), list(_BY_STEP), ["Metric", "Homogeneous formula", "Ideal"]).join(
        means.T.rename(columns=str.capitalize)
    )
    shown = {
        "The whole run": pd.DataFrame(whole, columns=["Metric", "Value", "Formula", "Ideal"]),
        "Means over the steps": by_step,
        "Resources, busiest first": columns(
            tables["resources"].sort_values("busy_ms", ascending=False, kind="stable"),
            resource="Resource",
            resource_type="Type",
            node="Node",
            busy_ms="Busy (ms)",
            busiest_share="Busiest in this share of the loss",
        ),
        "Task kinds": columns(
            tables["kinds"],
            kind="Kind",
            total_ms="Total (ms)",
            lost_ms="max - mean (ms)",
            pi="max / mean - 1",
            worst_resources="Worst resources",
        ),
        "Worst intervals": columns(
            tables["intervals"], start_ms="From (ms)", end_ms="To (ms)", lost_ms="Lost (ms)", busiest="Busiest"
        ),
    }
    method = [
        f"{count(summary['tasks'], 'task')} on n = {count(summary['resources'], 'resource')}. In a step, u is the "
        "share of it that a resource is busy, M the largest u and m the mean.",
        "The power family weights AVG by each resource's power p, 1 / its mean time for "
        f"{summary['power_task'] or 'a reference kind'}, "
        "and IP = IT / M x P / (P - p), with P the sum of the powers.",
        "The heterogeneous family takes AVG = ABE / width, where ABE is the least time in which the resource types "
        "could share the "
        "step's work, and IP = IT / M x nmABE / ABE, where nmABE is that with one resource fewer of the busiest type.",
    ]
    caveats = ["The whole-run figures treat all resources as equal, though they are of several types."] * (
        tables["resources"]["resource_type"].nunique() > 1
    )
    numbers = {key.replace("_", "-"): summary[key] for key in [*WHOLE_RUN, "tasks", "resources"]}
    return Section(
        "Imbalance",
        sentences,
        shown,
        method,
        caveats,
        numbers,
        duration_percentiles_ms=summary["duration_percentiles_ms"],
    )


def _straggler(result: Result) -> str:
    resources, stragglers = result.tables["resources"].set_index("resource"), result.summary["stragglers"]

    def named(name: str) -> str:
        return f"{name} ({resources['resource_type'][name]})" if resources["resource_type"].nunique() > 1 else name

    busy, share = resources["busy_ms"], resources["busiest_share"]
    most = f"the most busy time, {duration(busy.max())} against a mean of {duration(busy.mean())}."
    most = f"It has {most}" if stragglers == [busy.idxmax()] else f"{named(busy.idxmax())} has {most}"
    if result.summary["straggler_pattern"] == "persistent":
        during = f"{share[stragglers].min():.0%}" + " or more" * (len(stragglers) > 1)
        return (
            f"The straggler persists: {listing([*map(named, stragglers)])}, busiest during {during} of the lost "
            f"time. {most}"
        )
    if result.summary["straggler_pattern"] == "rotating":
        return (
            f"The straggler rotates: no resource is busiest during more than {share.max():.0%} of the lost time. {most}"
        )
    return f"There is no straggler. {most}"


def _slowest_nodes(nodes: pd.DataFrame) -> list[str]:
    sentences = []
    for resource_type, group in nodes.groupby("resource_type"):
        if len(group) > 1 and group["mean_busy_ms"].any():
            top = group.loc[group["mean_busy_ms"].idxmax()]
            above = top["mean_busy_ms"] / group["mean_busy_ms"].mean() - 1
            sentences.append(
                f"Of {count(len(group), 'node')}, {top['node']} has the busiest resources of type {resource_type}, "
                f"{above:.0%} above the mean."
            )
    return sentences[:3]

"""Repeats that the user has named, such as those before and after a change."""

from collections.abc import Sequence

import pandas as pd

from trimtab.analysis.stats.estimates import as_columns, banerjee_ratio, geometric_mean, ratio_to_itself
from trimtab.errors import InputError
from trimtab.support.names import listed


def group_of(run: str, groups: Sequence[str]) -> str:
    """Return the group whose name is part of the run's. A run named noopt-1 is in noopt, and not in opt."""
    found = [group for group in groups if group in run]
    if not found:
        raise InputError(f"{run} is in no group: its name holds none of {listed(groups)}")
    longest = max(found, key=len)
    if not all(group in longest for group in found):
        raise InputError(f"{run} is in several groups: its name holds {listed(found)}")
    return longest


def groups_of(runs: Sequence[str], groups: Sequence[str]) -> list[str]:
    found = [group_of(run, groups) for run in runs]
    for group in groups:
        if group not in found:
            raise InputError(f"the group {group} has no run; the runs are {listed(runs)}")
    return found


def require_two(groups: Sequence[str]) -> None:
    if len(set(groups)) == 1:
        raise InputError("name two or more different groups; one will do only for traces of several sizes")


def has_several_sizes(runs: pd.DataFrame) -> bool:
    """Tell whether there is a scaling curve to draw: one for each group, if there are groups."""
    if "group" not in runs:
        return bool(runs["ranks"].nunique() > 1)
    is_curve = runs.groupby("group")["ranks"].nunique() > 1
    if is_curve.any() and not is_curve.all():
        raise InputError(
            f"the runs of the group {is_curve.idxmax()} differ in size, and those of {is_curve.idxmin()} do not; "
            "give each group one size to compare run times, or several to see how each scales"
        )
    return bool(is_curve.all())


def group_table(runs: pd.DataFrame, groups: Sequence[str]) -> pd.DataFrame:
    """Compare groups that each have runs of one size."""
    members = {group: runs[runs["group"] == group] for group in groups}
    first = members[groups[0]]
    return pd.DataFrame([_group_row(group, repeats, first) for group, repeats in members.items()])


def _group_row(group: str, repeats: pd.DataFrame, first: pd.DataFrame) -> dict[str, object]:
    estimates = {
        "run_ms": geometric_mean(repeats["run_ms"]),
        "time_ratio": ratio_to_itself(len(first))
        if repeats is first
        else banerjee_ratio(repeats["run_ms"], first["run_ms"]),
        "load_balance": geometric_mean(repeats["load_balance"]).at_most(1),
        "parallel_efficiency": geometric_mean(repeats["parallel_efficiency"]).at_most(1),
    }
    return {"group": group, "ranks": repeats["ranks"].iloc[0], "repeats": len(repeats), **as_columns(estimates)}

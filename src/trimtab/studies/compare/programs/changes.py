"""The ratio of each metric, after over before."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypedDict

import numpy as np
import pandas as pd

from trimtab.analysis.stats.estimates import ratio_of_means, stand_out
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.studies.compare.groups import group_of
from trimtab.studies.compare.programs.matching import (
    METRICS,
    Side,
    comparable,
    differences,
    label_names,
    labels_to_match,
    measures,
    side_of,
)
from trimtab.studies.compare.stored import ProgramsSummary
from trimtab.support.names import listed

_MEASURE_APART = "Studies with equal settings share their runs; to measure each anew, give each its own `series`"


class Change(TypedDict):
    """The columns of changes.csv between the workload and its other labels."""

    metric: str
    ratio: float
    low: float
    high: float
    significant: bool
    stands_out: bool  # once the number of comparisons is allowed for
    p_value: float
    before: float
    after: float
    repeats_before: int
    repeats_after: int
    basis: str
    result: str


def compare_programs(results: Mapping[str, Result], groups: Sequence[str]) -> Result:
    names = label_names(results)
    copies = list(_copies(results))
    if groups and copies:
        raise InputError(f"{copies[0]}, so it is no repeat. {_MEASURE_APART}")
    before, *others = [side_of(name, members, names) for name, members in _grouped(results, groups).items()]
    changes = pd.concat([_changes(before, after) for after in others], ignore_index=True)
    is_outcome = changes["metric"].map(lambda name: METRICS[name].role in ("time", "outcome"))
    changes["stands_out"] = changes["p_value"].groupby(is_outcome).transform(stand_out).astype(bool)
    tables = {"changes": changes}
    unmatched = [row for after in others for row in _unmatched_rows(before, after)]
    if unmatched:
        tables["unmatched"] = pd.DataFrame(unmatched)
    summary = ProgramsSummary(
        before=before.name,
        labels=[_column_of(name) for name in names if name != "workload"],
        differences=[difference for after in others for difference in differences(before, after)],
        repeats_are_results=all(side.measures["source"].nunique() > 1 for side in (before, *others)),
    )
    notes = [f"Warning: {copy}, so they cannot differ. {_MEASURE_APART}." for copy in copies]
    notes += _left_out_notes(results, changes)
    return Result("compare", tables, dict(summary), notes)


def _copies(results: Mapping[str, Result]) -> Iterator[str]:
    """Say which results hold the same runs as an earlier one. Two measurements never agree in every digit."""
    first_with: dict[str, str] = {}
    for name, result in results.items():
        runs = result.tables["runs"]
        if "record" not in runs:
            continue
        first = first_with.setdefault(measures(runs).to_csv(index=False), name)
        if first != name:
            yield f"{name} holds the same runs as {first}"


def _grouped(results: Mapping[str, Result], groups: Sequence[str]) -> dict[str, dict[str, Result]]:
    members: dict[str, dict[str, Result]] = {name: {} for name in groups or results}
    for name, result in results.items():
        members[group_of(name, groups) if groups else name][name] = result
    for group, found in members.items():
        if not found:
            raise InputError(f"the group {group} has no result; the results are {listed(list(results))}")
    return members


def _column_of(label: str) -> str:
    """Return a label's column, which is renamed if the table has one of that name."""
    return f"label_{label}" if label in [*Change.__annotations__, "only_in", "missing_from"] else label


def _labels_of(side: Side, rows: pd.Index) -> dict[str, str]:
    return {_column_of(name): value for name, value in side.labels.loc[rows[0]].items()}


def _changes(before: Side, after: Side) -> pd.DataFrame:
    names = labels_to_match(before, after)
    old = before.rows_by(names)
    new = after.rows_by(names)
    shared = [key for key in old if key in new]
    if not shared:
        raise InputError(
            f"the workloads of {before.name} and {after.name} do not match in {', '.join(names)}: the first has "
            f"{listed([', '.join(key) for key in old])}, and the second {listed([', '.join(key) for key in new])}. "
            "Name them alike; a workload in perf's output has the name of its file"
        )
    rows = []
    for key in shared:
        labels = _labels_of(after, new[key])
        changes = _of_one_workload(before.measures.loc[old[key]], after.measures.loc[new[key]], after.name)
        rows += [{"workload": labels["workload"], **change, **labels} for change in changes]
    if not rows:
        raise InputError(f"{before.name} and {after.name} have no measure in common, not even elapsed_s")
    return pd.DataFrame(rows)


def _of_one_workload(before: pd.DataFrame, after: pd.DataFrame, result: str) -> Iterator[Change]:
    bases = sorted({*before["basis"], *after["basis"]})
    for metric in comparable(before, after):
        old = _metric_repeats(before, metric)
        new = _metric_repeats(after, metric)
        ratio = ratio_of_means(new, old)
        yield Change(
            metric=metric,
            ratio=ratio.value,
            low=ratio.low,
            high=ratio.high,
            significant=ratio.low > 1 or ratio.high < 1,
            stands_out=False,
            p_value=ratio.p_value,
            before=_geometric_mean(old),
            after=_geometric_mean(new),
            repeats_before=len(old),
            repeats_after=len(new),
            basis=bases[0] if len(bases) == 1 else "mixed",
            result=result,
        )


def _metric_repeats(runs: pd.DataFrame, metric: str) -> pd.Series:
    """Return a metric's repeats. Of several results each is one, since its runs share the host's state."""
    by_result = runs.dropna(subset=metric).groupby("source", sort=False)[metric]
    return by_result.agg(_geometric_mean) if by_result.ngroups > 1 else runs[metric].dropna()


def _geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def _unmatched_rows(before: Side, after: Side) -> Iterator[dict[str, str]]:
    names = labels_to_match(before, after)
    for side, other in ((before, after), (after, before)):
        there = other.rows_by(names)
        for key, rows in side.rows_by(names).items():
            if key not in there or not comparable(side.measures.loc[rows], other.measures.loc[there[key]]):
                yield {**_labels_of(side, rows), "only_in": side.name, "missing_from": other.name}


def _left_out_notes(results: Mapping[str, Result], changes: pd.DataFrame) -> list[str]:
    notes = []
    for name, result in results.items():
        valid = result.tables["runs"]["valid"]
        if not valid.all():
            notes.append(f"Invalid runs of {name} are left out: {(~valid).sum():,} of {len(valid):,}.")
    if (changes["basis"] == "mixed").any():
        notes.append("Instructions and cycles are not compared between runs that were counted, estimated or timed.")
    return notes

"""Which runs of one result are set against which of another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from trimtab.analysis.counts.groups import DEFAULT_GROUPING, group_keys
from trimtab.analysis.counts.runs import in_sweep, is_disturbed, level_of, texts
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.studies.compare.programs.metrics import measures
from trimtab.studies.compare.stored import Difference

LEVEL = "clock_level"
Key = tuple[str, ...]


@dataclass(frozen=True)
class Side:
    """The valid runs of a result, or of a group of results. The two tables have the same rows."""

    name: str
    labels: pd.DataFrame
    measures: pd.DataFrame

    def rows_by(self, names: Sequence[str]) -> dict[Key, pd.Index]:
        if not names:
            return {(): self.labels.index}
        return {key: rows.index for key, rows in self.labels.groupby(list(names), sort=False)}


def label_names(results: Mapping[str, Result]) -> list[str]:
    """What any of the results keeps apart, so that no comparison pools it."""
    names = ["workload"]
    for name, result in results.items():
        if "runs" not in result.tables:
            raise InputError(f"{name}: this result holds no runs to compare")
        names += group_keys(result)
        names += [label for label in DEFAULT_GROUPING if label in result.tables["runs"]]
    return [name for name in dict.fromkeys([*names, LEVEL]) if name != "basis"]


def side_of(name: str, results: Mapping[str, Result], names: Sequence[str]) -> Side:
    runs = {source: _valid_runs(source, result) for source, result in results.items()}
    labels = pd.concat([_labels(rows, names) for rows in runs.values()], ignore_index=True)
    values = pd.concat([measures(rows).assign(source=source) for source, rows in runs.items()], ignore_index=True)
    return Side(name, labels, values)


def _valid_runs(name: str, result: Result) -> pd.DataFrame:
    runs = result.tables["runs"]
    runs = runs[runs["valid"] & in_sweep(runs)]
    if runs.empty:
        raise InputError(f"{name}: this result holds no valid run to compare; see the column reason of its runs.csv")
    return runs


def _labels(runs: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    labels = pd.DataFrame({name: texts(runs, name) for name in names})
    labels[LEVEL] = level_of(runs)
    if "antagonist" in labels:  # a quiet run has several spellings
        labels["antagonist"] = labels["antagonist"].where(is_disturbed(runs), "false")
    return labels


def labels_to_match(before: Side, after: Side) -> list[str]:
    """A label with one value on each side tells no runs apart. If the two values differ, that is the change."""
    return [name for name in before.labels if max(before.labels[name].nunique(), after.labels[name].nunique()) > 1]


def differences(before: Side, after: Side) -> list[Difference]:
    unmatched = before.labels.columns.difference(labels_to_match(before, after), sort=False)
    old = before.labels.iloc[0]
    new = after.labels.iloc[0]
    return [
        Difference(result=after.name, label=name, before=old[name], after=new[name])
        for name in unmatched
        if old[name] and new[name] and old[name] != new[name]
    ]

"""What is compared: the metrics, and which runs of one result are set against which of another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pandas as pd

from trimtab.analysis.counts.groups import DEFAULT_GROUPING, group_keys
from trimtab.analysis.counts.runs import in_sweep, is_disturbed, level_of, numbers, texts
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.studies.compare.stored import Difference

Role = Literal["time", "outcome", "part", "other"]
"""Time and the other outcomes are what a user cares for. Parts multiply to give time."""
LEVEL = "clock_level"
Key = tuple[str, ...]


class Metric(NamedTuple):
    words: str
    role: Role
    from_counters: bool = False
    """It is comparable only between runs of one basis."""
    power_in_time: int = 0
    """time = instructions x CPI / clock / busy CPUs"""


METRICS = {
    "elapsed_s": Metric("elapsed time", "time"),
    "cpu_s": Metric("CPU time", "time"),
    "ref_cycles": Metric("time in ref-cycles", "time", from_counters=True),
    "cycles": Metric("time in cycles", "time", from_counters=True),
    "instructions": Metric("instructions", "part", from_counters=True, power_in_time=1),
    "cpi": Metric("cycles CPI", "part", from_counters=True, power_in_time=1),
    "achieved_ghz": Metric("the clock", "part", from_counters=True, power_in_time=-1),
    "relative_clock": Metric("the clock", "part", from_counters=True, power_in_time=-1),
    "busy_cpus": Metric("busy CPUs", "part", from_counters=True, power_in_time=-1),
    "ref_cpi": Metric("ref-cycles CPI", "other", from_counters=True),
    "latency_p50_ms": Metric("median latency", "outcome"),
    "latency_p95_ms": Metric("95th-percentile latency", "outcome"),
    "latency_p99_ms": Metric("99th-percentile latency", "outcome"),
    "throughput_per_s": Metric("throughput", "outcome"),
    "energy_j": Metric("energy", "outcome"),
}
"""By column. Of the times, the first that both sides have is taken."""


def measures(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's basis and metrics, with NaN for what it lacks."""
    # A column that the reader of Counts tables does not know is text.
    table = runs.reindex(columns=list(METRICS)).apply(pd.to_numeric, errors="coerce").astype(float)
    table = table.where(table > 0)
    table["relative_clock"] = table["cycles"] / table["ref_cycles"]
    busy_s = table["ref_cycles"] / (1e9 * numbers(runs, "nominal_ghz"))
    table["busy_cpus"] = busy_s.fillna(table["cpu_s"]) / table["elapsed_s"]
    return table.assign(basis=runs["basis"])


def comparable(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    """Return the metrics to compare between two tables of `measures`."""
    names = [name for name in METRICS if before[name].notna().any() and after[name].notna().any()]
    if len({*before["basis"], *after["basis"]}) > 1:
        names = [name for name in names if not METRICS[name].from_counters]
    if "cpi" not in names:  # a timed run's CPU time explains nothing alone
        names = [name for name in names if METRICS[name].role != "part"]
    times = [name for name in names if METRICS[name].role == "time"]
    spare = set(times[1:])
    if "achieved_ghz" in names:
        spare.add("relative_clock")
    return [name for name in names if name not in spare]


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
    """Return the labels that any of the results keeps apart, so that no comparison pools them."""
    names = ["workload"]
    for name, result in results.items():
        if "runs" not in result.tables:
            raise InputError(f"{name}: this result holds no runs to compare")
        names += group_keys(result)
        names += [label for label in DEFAULT_GROUPING if label in result.tables["runs"]]
    return [name for name in dict.fromkeys([*names, LEVEL]) if name != "basis"]


def side_of(name: str, results: Mapping[str, Result], names: Sequence[str]) -> Side:
    runs = {source: _valid_runs(source, result) for source, result in results.items()}
    labels = pd.concat([_run_label_table(rows, names) for rows in runs.values()], ignore_index=True)
    values = pd.concat([measures(rows).assign(source=source) for source, rows in runs.items()], ignore_index=True)
    return Side(name, labels, values)


def _valid_runs(name: str, result: Result) -> pd.DataFrame:
    runs = result.tables["runs"]
    runs = runs[runs["valid"] & in_sweep(runs)]
    if runs.empty:
        raise InputError(f"{name}: this result holds no valid run to compare; see the column reason of its runs.csv")
    return runs


def _run_label_table(runs: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    labels = pd.DataFrame({name: texts(runs, name) for name in names})
    labels[LEVEL] = level_of(runs)
    if "antagonist" in labels:  # a quiet run has several spellings
        labels["antagonist"] = labels["antagonist"].where(is_disturbed(runs), "false")
    return labels


def labels_to_match(before: Side, after: Side) -> list[str]:
    """Return the labels that vary on either side. If one that does not differs between them, that is the change."""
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

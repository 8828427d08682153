"""Which runs are analysed together, and a name for each such group."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import pandas as pd

from trimtab.analysis.counts.runs import assess, in_sweep, is_disturbed, level_of, texts
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.support.names import natural_key, snake_case

DEFAULT_GROUPING = ("workload", "machine", "host", "threads", "antagonist")
MOST_LABEL_VALUES = 20
"""A column with more distinct numbers than this is a measurement."""
_NOT_LABELS = {"run", "repeat", "attempt", "samples", "record", "clock_level", "reason", "basis", "energy_j", "time_s"}
_REPEATS = {"rep", "seed", "trial", "round", "iteration"}
_MOSTLY_DISTINCT = 0.75
"""A column that differs in more of a group's runs than this names each run, as an id or a time of day does."""
_RESULT_WORDS = {
    *("frequency", "runs", "verdict", "steadier", "evidence", "clock", "slowdown", "shown", "outcome", "ghz"),
    *("metric", "threshold", "samples", "outliers", "anomalies", "interfered", "missed", "bias", "scatter"),
}
"""The analysis has columns of these names, which a user may well give to a label too."""

Rows = Iterable[Mapping[str, object]]


def grouping(counts: pd.DataFrame, by: Sequence[str] | None, labels: Sequence[str] = ()) -> list[str]:
    """Return the columns that make a group. Runs of different bases never share one."""
    names = by or [name for name in DEFAULT_GROUPING if name in counts]
    keys = [_column_named(name, counts) for name in names]
    if not by:
        keys += labels
    if texts(counts, "basis").nunique() > 1:
        keys.append("basis")
    return list(dict.fromkeys(keys))


def telling_labels(counts: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    """Return the further columns by which a group's runs differ in more than their clock and their repeat."""
    sweep = counts[in_sweep(counts)]
    group = sweep.groupby(list(keys), dropna=False).ngroup()
    found: list[str] = []
    for name in _labels(sweep, keys):
        if _is_mixed(sweep, [*keys, *found], name).any() and _tells_runs_apart(sweep[name], group, level_of(sweep)):
            found.append(name)
    return found


def _tells_runs_apart(label: pd.Series, group: pd.Series, level: pd.Series) -> bool:
    runs = pd.DataFrame({"group": group, "label": label, "level": level})[label.groupby(group).transform("nunique") > 1]
    values = len(runs.drop_duplicates(["group", "label"]))
    names_the_level = values == len(runs.drop_duplicates(["group", "level"])) == len(runs.drop_duplicates())
    return not names_the_level and values <= _MOSTLY_DISTINCT * len(runs)


def _labels(counts: pd.DataFrame, keys: Sequence[str]) -> list[str]:
    derived = assess(counts.reindex(columns=["instructions"]).iloc[:0]).columns  # a runs.csv may be read again
    others = counts.columns.difference([*keys, *_NOT_LABELS, *_REPEATS, *derived], sort=False)
    return [name for name in others if _is_label(counts[name])]


def _is_mixed(counts: pd.DataFrame, keys: Sequence[str], label: str) -> pd.Series:
    return counts.groupby(list(keys))[label].nunique() > 1


def _column_named(given: str, counts: pd.DataFrame) -> str:
    if given in counts:
        return given
    name = snake_case(given)  # as the reader spells a header
    if name not in counts:
        raise InputError(f"cannot group by {name!r}; the columns are {', '.join(counts.columns)}")
    return name


def renamed_labels(keys: Sequence[str]) -> dict[str, str]:
    """Return the new name of each label that a column of the results would overwrite."""
    return {key: f"label_{key}" for key in keys if key in _RESULT_WORDS}


def by_group(runs: pd.DataFrame, keys: list[str], rows_of: Callable[[pd.DataFrame], Rows]) -> pd.DataFrame:
    """Return the rows that `rows_of` makes of each group, after the group's labels and basis."""
    if runs.empty:
        return pd.DataFrame()
    groups = runs.groupby(keys, sort=False, dropna=False) if keys else [((), runs)]
    rows = []
    for values, group in groups:
        labels = dict(zip(keys, values, strict=True))
        labels["basis"] = group["basis"].iloc[0]
        rows += [{**labels, **row} for row in rows_of(group)]
    return pd.DataFrame(rows)


def label_columns(counts: pd.DataFrame) -> list[str]:
    return _labels(counts, keys=())


def mixing_warnings(counts: pd.DataFrame, keys: list[str]) -> list[str]:
    warnings = []
    for name in _labels(counts, keys):
        if mixed := int(_is_mixed(counts, keys, name).sum()):
            warnings.append(
                f"Warning: runs with different values of {name} are pooled, in {mixed:,} of the groups; "
                f"--by {','.join([*keys, name])} keeps them apart."
            )
    if texts(counts, "antagonist").nunique() > 1 and is_disturbed(counts).all():
        warnings.append("Warning: no value of antagonist marks a quiet run; use false or none for those.")
    return warnings


def _is_label(column: pd.Series) -> bool:
    """Tell whether a column holds text, or a few distinct numbers. Any other is taken for a measurement."""
    if pd.api.types.is_numeric_dtype(column):  # the reader knows it for a measurement
        return False
    values = pd.to_numeric(column[column != ""], errors="coerce")
    if values.isna().any():
        return True
    distinct = values.nunique()
    values_repeat = distinct <= len(values) // 2
    return bool(distinct <= 2 or (values_repeat and distinct <= MOST_LABEL_VALUES))


def group_keys(result: Result) -> list[str]:
    """Return the columns that make a group in a CPI study's result."""
    return result.summary["by"]


def in_group_order(table: pd.DataFrame, result: Result) -> pd.DataFrame:
    """Sort rows by their column `group`. Within a workload, those of a scan go by its order."""
    scan = {name: values for name, values in result.summary.get("scan", {}).items() if name in table}
    workloads = [natural_key(name) if scan else None for name in texts(table, "workload")]
    places = [pd.Index(values).get_indexer(texts(table, name)) for name, values in scan.items()]
    keys = list(zip(workloads, *places, map(natural_key, table["group"]), strict=True))
    return table.iloc[sorted(range(len(table)), key=keys.__getitem__)]


def named_tables(result: Result) -> dict[str, pd.DataFrame]:
    """Return the result's tables, each with the column `group`."""
    keys = group_keys(result)
    runs = result.tables["runs"]
    return {name: table.assign(group=group_names(table, keys, runs)) for name, table in result.tables.items()}


def group_names(table: pd.DataFrame, keys: Sequence[str], whole: pd.DataFrame, apart: Sequence[str] = ()) -> pd.Series:
    """Name each row by its workload, then by those of its labels that vary in `whole` and are not shown `apart`."""
    labels = [key for key in keys if key in table and key not in apart]
    parts = []
    if "workload" in labels:
        labels.remove("workload")
        parts.append(texts(table, "workload"))
    parts += [_in_words(table, label) for label in labels if whole[label].nunique() > 1]
    if not parts:
        return pd.Series("all", table.index, "str")
    names = []
    for row in zip(*parts, strict=True):
        words = [word for word in row if word]
        names.append(", ".join(words) or "quiet")
    return pd.Series(names, table.index, "str")


def _in_words(table: pd.DataFrame, label: str) -> pd.Series:
    """Put a label's values into words: `true` or `8` gets the label's name, and a quiet run gets no word."""
    values = texts(table, label)
    if label == "antagonist":
        only_says_yes = values.str.lower().isin(["true", "yes", "1"])
        return values.mask(only_says_yes, "antagonist").where(is_disturbed(table), "")
    is_number = values.str.fullmatch(r"[\d.]+")
    return values.mask(is_number, f"{label} " + values)

"""A name for each group of runs."""

from collections.abc import Sequence

import pandas as pd

from trimtab.analysis.counts.runs import is_disturbed, texts
from trimtab.model.result import Result
from trimtab.studies.cpi.summary import summary_of


def named_tables(result: Result) -> dict[str, pd.DataFrame]:
    """The result's tables, each with the column `group`."""
    keys = summary_of(result)["by"]
    runs = result.tables["runs"]
    return {name: table.assign(group=group_names(table, keys, runs)) for name, table in result.tables.items()}


def group_names(table: pd.DataFrame, keys: Sequence[str], whole: pd.DataFrame, apart: Sequence[str] = ()) -> pd.Series:
    """A name for each row: its workload, then those of its labels that vary in `whole` and are not shown `apart`."""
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
    """A value that says nothing alone, such as `true` or `8`, gets its label's name. A quiet run gets no word."""
    values = texts(table, label)
    if label == "antagonist":
        only_says_yes = values.str.lower().isin(["true", "yes", "1"])
        return values.mask(only_says_yes, "antagonist").where(is_disturbed(table), "")
    is_number = values.str.fullmatch(r"[\d.]+")
    return values.mask(is_number, f"{label} " + values)

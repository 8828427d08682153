"""The rows of a declared plot or table: a table of several results, with a pattern's parts as columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.report.marks import StudyMarks, broken, join_marks, synthetic_mark
from trimtab.report.paper.declared import SUMMARY_TABLE, Exhibit
from trimtab.report.paper.derive import sources_of, with_derived
from trimtab.support.names import are_numbers, by_size_if_numbers, nearest

NO_VALUE = "(none)"
_MOST_VALUES_LISTED = 20


@dataclass(frozen=True)
class NamedResult:
    reference: str
    """As `study/name`."""
    result: Result
    labels: Mapping[str, str | float]
    """The columns that tell its rows from those of other results."""
    study_marks: StudyMarks
    study_settings: Callable[[Result, str], Sequence[str]]

    def settings(self, table: str) -> list[str]:
        """Return the columns of a table whose values were chosen, and not measured, as `table` names them."""
        names = [] if table == SUMMARY_TABLE else self.study_settings(self.result, table)
        return [*names, *(f"own_{name}" for name in names if name in self.labels)]

    def marks(self, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
        """Return the marks for showing the columns `shown` of these rows of the result."""
        return [mark for mark in (*self.study_marks(self.result, rows, shown), synthetic_mark(self.result)) if mark]

    def table(self, name: str) -> pd.DataFrame:
        """Return a table with the labels as columns. A column that a label would hide gets the prefix `own_`."""
        rows = _summary_row(self.result.summary) if name == SUMMARY_TABLE else self.result.tables[name]
        hidden = [key for key, value in self.labels.items() if key in rows and not (rows[key] == value).all()]
        rows = rows.rename(columns={key: f"own_{key}" for key in hidden}).assign(**self.labels)
        return rows[list(dict.fromkeys([*self.labels, *rows.columns]))]

    def labelled(self) -> Result:
        tables = {name: self.table(name) for name in self.result.tables}
        return replace(self.result, tables=tables, summary={**self.result.summary, **self.labels})


def _summary_row(summary: Mapping[str, Any]) -> pd.DataFrame:
    flat = pd.json_normalize(dict(summary), sep="_").to_dict("records") if summary else [{}]
    return pd.DataFrame([{key: value for key, value in flat[0].items() if not isinstance(value, list | None)}])


def typed_parts(parts: Sequence[Mapping[str, str]]) -> list[dict[str, str | float]]:
    """Turn each part into numbers if it is one in every name, and no two names become the same by that."""
    typed: list[dict[str, str | float]] = [dict(one) for one in parts]
    for key in {key for one in parts for key in one}:
        texts = sorted({one[key] for one in parts if key in one})
        numbers = pd.to_numeric(pd.Series(texts), errors="coerce")
        if numbers.notna().all() and numbers.is_unique:
            number_of = dict(zip(texts, numbers.to_list(), strict=True))
            for one in typed:
                if key in one:
                    one[key] = number_of[str(one[key])]
    return typed


def require_column(key: str, column: str, columns: Collection[str]) -> None:
    if column not in columns:
        raise InputError(f"{key}: the data has no column {column!r}; {nearest(column, columns)}")


def rows_of(declared: Exhibit, results: Sequence[NamedResult]) -> pd.DataFrame:
    for named in results:
        known = [SUMMARY_TABLE, *named.result.tables]
        if declared.table not in known:
            hint = nearest(declared.table, known)
            raise InputError(f"table: {named.reference} has no table {declared.table!r}; {hint}")
    rows = pd.concat([named.table(declared.table) for named in results], ignore_index=True)
    if rows.empty:
        raise InputError(f"table: {declared.table} has no rows in {', '.join(declared.references)}")
    settings = settings_of(results, declared.table)
    rows = selected(with_derived(rows, declared.derive), declared.select)
    return _with_scan_order(_with_broken_limits(rows, settings), results)


def settings_of(results: Sequence[NamedResult], table: str) -> list[str]:
    return [name for named in results for name in named.settings(table)]


def _with_scan_order(rows: pd.DataFrame, results: Sequence[NamedResult]) -> pd.DataFrame:
    """Give the names of a scan its order. Where combinations are left out, the rows do not tell that order."""
    scans = [scan for named in results if isinstance(scan := named.result.summary.get("scan"), Mapping)]
    for name in {name for scan in scans for name in scan if name in rows and not is_numeric(rows[name])}:
        listed = [str(value) for scan in scans for value in scan.get(name, [])]
        cells = rows[name].astype("str").mask(rows[name] == "")
        order = dict.fromkeys([*listed, *cells.dropna()])
        rows = rows.assign(**{name: cells.astype(pd.CategoricalDtype(list(order), ordered=True))})
    return rows


def _with_broken_limits(rows: pd.DataFrame, settings: Sequence[str]) -> pd.DataFrame:
    """Relabel a limit, such as `budget`, in all rows of a setting whose flag `within_budget` is false in any."""
    setting = [as_names(rows[name]).cat.codes for name in dict.fromkeys(settings) if name in rows]
    for flag in rows.columns:
        limit = flag.replace("within_", "")
        if limit != flag and limit in rows and not is_numeric(rows[limit]):
            is_broken = rows[flag].eq(False)
            is_broken = is_broken.groupby(setting).transform("any") if setting else is_broken
            rows = rows.assign(**{limit: rows[limit].mask(is_broken, rows[limit].map(broken, na_action="ignore"))})
    return rows


def mark_of(declared: Exhibit, results: Sequence[NamedResult], rows: pd.DataFrame, shown: Sequence[str]) -> str:
    """Return the marks of all the results that have rows among `rows`, on one line."""
    marks = []
    shown = sources_of(shown, declared.derive)
    for named in results:
        own = rows[rows["result"] == named.labels["result"]]
        if len(own):
            marks += named.marks(own, [name for name in shown if name not in named.labels])
    return join_marks(marks)


def selected(rows: pd.DataFrame, select: Mapping[str, Sequence[str | bool]], key: str = "select") -> pd.DataFrame:
    for column, values in select.items():
        require_column(key, column, rows.columns)
        rows = rows[_is_among(rows, column, values, key)]
    for column, values in select.items():  # a later column may have taken all rows of an earlier one's value
        _is_among(rows, column, values, key)
    return rows


def _comparable(value: object) -> str:
    """Return text in which 2 equals 2.0, and true equals True."""
    return str(value).lower().removesuffix(".0")


def in_order(names: pd.Series, first: Sequence[str | bool], key: str) -> pd.Series:
    """Return what `as_names` gave, with these names first."""
    present = {_comparable(name): name for name in names.cat.categories}
    for name in first:
        if _comparable(name) not in present:
            raise InputError(f"{key}: no row has {name!r}; {nearest(str(name), names.cat.categories)}")
    order = [str(name) if str(name) in names.cat.categories else present[_comparable(name)] for name in first]
    return names.cat.reorder_categories(list(dict.fromkeys([*order, *names.cat.categories])))


def _is_among(rows: pd.DataFrame, column: str, values: Sequence[str | bool], key: str) -> pd.Series:
    cells = rows[column].astype("str").map(_comparable, na_action="ignore")
    wanted = list(map(_comparable, values))
    for value in wanted:
        if not (cells == value).any():
            present = rows[column].dropna().astype("str").unique()[:_MOST_VALUES_LISTED]
            raise InputError(f"{key}: no row has {column} {value!r}; the values are {', '.join(present)}")
    return cells.isin(wanted)


def is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "fiu"


def spells_numbers(column: pd.Series) -> bool:
    """Return whether a column has numbers as text, which is how a label keeps the user's spelling."""
    return not is_numeric(column) and are_numbers({str(value) for value in column.dropna().unique()} - {""})


def as_names(column: pd.Series) -> pd.Series:
    """Return a column as ordered categories of text: numbers by size, names by their scan or as they first appear."""
    is_ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    values = (column.sort_values() if is_ordered else column).dropna().unique().tolist()
    if is_numeric(column):
        names = {value: f"{value:.12g}" for value in sorted(values)}
    else:
        names = {value: str(value) for value in values}
    texts = column.astype(object).map(names).fillna(NO_VALUE)
    order = by_size_if_numbers(list(names.values())) + ([NO_VALUE] if column.isna().any() else [])
    return texts.astype(pd.CategoricalDtype(list(dict.fromkeys(order)), ordered=True))

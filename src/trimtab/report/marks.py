"""A mark is the words that a figure or table must carry if it shows an estimate, a model or generated data.

A study declares its marks as `marks` in its `findings.py`. These are the parts that several studies build them from.
"""

from collections.abc import Callable, Collection, Iterable

import pandas as pd

from trimtab.model.result import Result

StudyMarks = Callable[[Result, pd.DataFrame, Collection[str]], list[str]]
"""Gives the marks of a figure or table from a result, its shown rows, and the names of the shown columns."""
REPLAYED = "Replayed, not measured"


def synthetic_mark(result: Result) -> str:
    """Return the mark of generated data, which any study declares with the summary's key `synthetic`."""
    return "Synthetic data" if result.summary.get("synthetic") else ""


def bases_of(rows: pd.DataFrame, result: Result) -> set[str]:
    """Return the values of the rows' `basis`. Rows that do not state it may rest on any of the result's."""
    stated = set(rows["basis"].dropna()) if "basis" in rows else set()
    if "basis" in rows and rows["basis"].notna().all():
        return stated
    bases = {basis for table in result.tables.values() if "basis" in table for basis in table["basis"].unique()}
    return stated | (bases - {"projected"})  # nothing else is computed from a projection


def without_interval_ends(columns: Collection[str]) -> list[str]:
    """Return the columns, with each end of an interval named like its value."""
    return [name.removesuffix("_low").removesuffix("_high") for name in columns]


def join_marks(marks: Iterable[str | None]) -> str:
    """Join marks into one line, without repeats or empty ones."""
    return "; ".join(dict.fromkeys(mark for mark in marks if mark))


def broken(limit: str) -> str:
    """Return the label of a limit, such as a budget, that was set and not kept."""
    return f"{limit}, broken"

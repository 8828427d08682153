"""A mark is the words that a figure or table must carry if it shows an estimate, a model or generated data."""

from collections.abc import Iterable

from trimtab.model.result import Result


def synthetic_mark(result: Result) -> str:
    return "Synthetic data" if result.summary.get("synthetic") else ""


def joined(marks: Iterable[str | None]) -> str:
    """Each once, without the empty ones."""
    return "; ".join(dict.fromkeys(mark for mark in marks if mark))

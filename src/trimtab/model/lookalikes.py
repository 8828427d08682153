"""Warnings about names that were typed in two ways, and so count as two."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

_MOST_SHOWN = 5
_MOST_CHARS = 80


def lookalike_warnings(labels: Mapping[str, pd.Series | pd.Index]) -> list[str]:
    """One for each column, such as workload, whose names differ only in letter case or Unicode form."""
    return [_warning(column, sets) for column, names in labels.items() if (sets := _lookalikes(_distinct(names)))]


def _distinct(names: pd.Series | pd.Index) -> pa.Array:
    distinct = names.array.categories if names.dtype == "category" else names.dropna().unique()
    return pa.array(distinct.astype("str"), pa.large_string())


def _lookalikes(names: pa.Array) -> list[list[str]]:
    if _plainly_differ(names):
        return []
    spellings = defaultdict(list)
    for name in names.to_pylist():
        spellings[_in_one_form(name).casefold()].append(name)
    return [alike for alike in spellings.values() if len(alike) > 1]


def _plainly_differ(names: pa.Array) -> bool:
    """Settles the usual case, which may have a million objects, without a Python string for each."""
    if not pc.all(pc.string_is_ascii(names), min_count=0).as_py():
        return False
    lower = pc.ascii_lower(names)
    return bool(lower.equals(names) or pc.count_distinct(lower).as_py() == len(names))


def _in_one_form(name: str) -> str:
    return unicodedata.normalize("NFKC", name)


def _warning(column: str, sets: list[list[str]]) -> str:
    shown = "; ".join(map(_spelled_out, sets[:_MOST_SHOWN]))
    if len(sets) > _MOST_SHOWN:
        shown += f"; and {len(sets) - _MOST_SHOWN:,} more sets"
    return (
        f"Warning: these {column} names differ only in letter case or Unicode form, and count as different: {shown}. "
        "If they mean the same, spell them alike."
    )


def _spelled_out(alike: list[str]) -> str:
    """Two Unicode forms of one name look the same, so they are shown with their code points."""
    look_the_same = len(set(map(_in_one_form, alike))) < len(alike)
    quoted = ascii if look_the_same else repr
    return " and ".join(quoted(name[:_MOST_CHARS]) for name in alike[:_MOST_SHOWN])

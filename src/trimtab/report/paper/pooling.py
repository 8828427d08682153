"""Keeping apart the rows that differ in a setting. Only repeats of one setting share a mean, a box or a curve."""

from collections.abc import Sequence

import pandas as pd

from trimtab.errors import InputError
from trimtab.report.paper.data import NamedResult, as_names, require_column, settings_of
from trimtab.report.paper.declared import Exhibit
from trimtab.report.paper.estimates import place_of
from trimtab.report.words import listing
from trimtab.support.names import REPEAT_PARTS


def pooling_mark(
    declared: Exhibit,
    results: Sequence[NamedResult],
    rows: pd.DataFrame,
    *,
    places: Sequence[str],
    values: Sequence[str],
    remedy: str,
) -> str:
    """Return the mark of what `pool` lets be pooled, and refuse any other mixture.

    Rows that agree in the columns `places` have their `values` pooled. `remedy` says how to keep them apart.
    """
    for name in declared.pool:
        require_column("pool", name, rows.columns)
    groups = rows.groupby(place_of(rows, places))
    is_changed = (groups[list(values)].nunique() > 1).any(axis="columns")
    mixed = {}
    for name in dict.fromkeys([*_labels(results), *settings_of(results, declared.table), *declared.pool]):
        if name in rows and (is_mixed := is_changed & (groups[name].nunique(dropna=False) > 1)).any():
            mixed[name] = as_names(groups.get_group(is_mixed.idxmax())[name]).unique().tolist()
    if refused := [name for name in mixed if name not in declared.pool]:
        differences = " and in ".join(f"{name} ({listing(mixed[name])})" for name in refused)
        raise InputError(
            f"rows that differ in {differences} would be pooled as if they were repeats. `select` one value, "
            f"{remedy}, or write `pool: [{', '.join([*declared.pool, *refused])}]` if you mean that"
        )
    return f"Pooled over {listing(list(mixed), len(mixed))}" if mixed else ""


def _labels(results: Sequence[NamedResult]) -> list[str]:
    """Return the labels that tell results apart, other than as repeats. `result` counts where no other label does."""
    others = [{key: value for key, value in named.labels.items() if key != "result"} for named in results]
    names = [key for labels in others for key in labels if key.lower() not in REPEAT_PARTS]
    are_distinct = len({frozenset(labels.items()) for labels in others}) == len(results)
    return names if are_distinct else [*names, "result"]

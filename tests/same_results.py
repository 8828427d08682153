"""Comparing two results of one study, up to the order in which floats were added."""

import pandas as pd
import pytest

from trimtab.storage.results import plain

_KEYS = {"waits": ["rank", "waits_for", "call", "is_inferred"], "causes": ["rank", "kind"], "kinds": ["kind"]}


def _flat(value, name=""):
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {key: leaf for at, part in items for key, leaf in _flat(part, f"{name}/{at}").items()}
    return {name: value}


def _comparable(result, name):
    table = result.tables[name]
    table = table.astype(dict.fromkeys(table.select_dtypes(exclude=["number", "bool"]), "str"))
    return table.sort_values(_KEYS.get(name, []), ignore_index=True)


def assert_same(result, expected, but=()):
    summary, wanted = (
        _flat(plain({k: v for k, v in one.summary.items() if k not in but})) for one in (result, expected)
    )
    assert summary.keys() == wanted.keys(), summary.keys() ^ wanted.keys()
    for key, value in wanted.items():
        is_same = summary[key] == (pytest.approx(value, rel=1e-7, abs=1e-7) if isinstance(value, float) else value)
        assert is_same, f"{key} is {summary[key]}, not {value}"
    assert result.tables.keys() == expected.tables.keys()
    for name in expected.tables.keys() - set(but):
        found, table = (_comparable(one, name) for one in (result, expected))
        pd.testing.assert_frame_equal(found, table, check_dtype=False, rtol=1e-6, atol=1e-6, obj=name)
    assert "notes" in but or set(result.notes) == set(expected.notes)

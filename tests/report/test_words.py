"""Numbers, names and tables as they are printed."""

import math

import numpy as np
import pandas as pd
import pytest

from trimtab.report import latex
from trimtab.report.section import columns
from trimtab.report.words import count, duration, listing, number, shortened


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.7, "0.700"),
        (123.4, "123"),
        (999.7, "1,000"),
        (-12345.6, "-12,346"),
        (np.int64(7), "7"),
        (1.234e-5, "1.23e-05"),
        (1e-15, "0"),
        (math.inf, "inf"),
        (math.nan, ""),
        (None, ""),
        (np.True_, "yes"),
    ],
)
def test_number(value, text):
    assert number(value) == text


@pytest.mark.parametrize(
    ("ms", "text"), [(0, "0 ms"), (2500, "2.50 s"), (1, "1.00 ms"), (-0.02, "-20.0 µs"), (5e-7, "0.500 ns")]
)
def test_duration(ms, text):
    assert duration(ms) == text


def test_counts_lists_and_long_names():
    assert [count(1, "run"), count(1200, "run")] == ["1 run", "1,200 runs"]
    assert [listing(list(names)) for names in ("", "a", "abc")] == ["", "a", "a, b and c"]
    assert listing(list("abcde"), most=2) == "a, b and 3 more"
    assert shortened("a  worker\nnamed 17", 9) == "a wor… 17"


def test_a_table_keeps_the_columns_that_hold_anything_and_does_not_round_identifiers():
    table = pd.DataFrame({"phase": [12345], "load": [0.5], "note": [np.nan]})
    shown = columns(table, phase="Phase", note="Note", load="Load", absent="Absent")
    assert shown.to_dict("records") == [{"Phase": "12345", "Load": 0.5}]
    assert list(columns(table[:0], note="Note")) == ["Note"]


def test_latex_keys_that_would_collide_stay_apart():
    macros = latex.macros({"a b": "1", "a_b": "2"})
    assert r"trimtab:a-b\endcsname{1}" in macros
    assert r"trimtab:a-b+\endcsname{2}" in macros

import numpy as np
import pandas as pd
import pytest

from trimtab.support.grouping import numbered, sums
from trimtab.support.jit import LARGE


def test_keys_are_numbered_as_they_come():
    number, distinct = numbered(np.array([7, -3, 7, 2**40, -3]))
    assert number.tolist() == [0, 1, 0, 2, 1]
    assert distinct.tolist() == [7, -3, 2**40]


@pytest.mark.parametrize("spread", [1, 1000, 2**62])
def test_long_arrays_get_what_pandas_and_numpy_give(spread):
    random = np.random.default_rng(1)
    keys, values = random.integers(-spread, spread, 2 * LARGE), random.random(2 * LARGE)
    number, distinct = numbered(keys)
    expected, expected_keys = pd.factorize(keys)
    assert np.array_equal(number, expected)
    assert np.array_equal(distinct, expected_keys)
    assert np.array_equal(sums(number, values, len(distinct)), np.bincount(expected, values))

"""The types of plain arrays, and sorting by several of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def code_type(count: int) -> np.dtype:
    """Return the smallest type for numbers from -1 up to this. Much of a large job's time goes into fresh memory."""
    return np.min_scalar_type(-count - 1)


def narrow(codes: Ints) -> Ints:
    """Return numbers from -1 up in the smallest type that has room for one more."""
    return codes.astype(code_type(int(codes.max(initial=0)) + 1))


def lane_time_keys(lane: Ints, time: Floats | Ints) -> NDArray[np.complexfloating[Any, Any]]:
    """Return keys that sort, search and compare by lane first, and then by time.

    numpy orders complex numbers that way. A key's `real` is its lane, and its `imag` its time.
    """
    return lane + 1j * time


def lane_order(lane: Ints, *keys: Floats | Ints) -> Ints:
    """Return the stable order by lane, and then by each key. It is quick where each lane's entries are in order."""
    if (lane[1:] >= lane[:-1]).all():
        order: Ints = np.arange(len(lane))
        columns = keys
    else:  # numpy sorts 16-bit numbers in linear time
        order = np.argsort(lane.astype(code_type(int(lane.max()))), kind="stable")
        lane, columns = lane[order], tuple(key[order] for key in keys)
    is_tied = lane[1:] == lane[:-1]
    for key in columns:
        if (is_tied & (key[1:] < key[:-1])).any():
            return order[np.lexsort((*reversed(columns), lane))]
        is_tied &= key[1:] == key[:-1]
    return order

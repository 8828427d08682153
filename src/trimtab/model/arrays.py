"""The types of plain arrays, and keys that sort by two of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def lane_time_keys(lane: Ints, time: Floats | Ints) -> NDArray[np.complexfloating[Any, Any]]:
    """Return keys that sort, search and compare by lane first, and then by time.

    numpy orders complex numbers that way. A key's `real` is its lane, and its `imag` its time.
    """
    return lane + 1j * time

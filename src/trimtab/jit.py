"""The one way that kernels are compiled. numba converts their arguments, so only results keep their types."""

from collections.abc import Callable
from typing import TypeVar

import numba

Returned = TypeVar("Returned")


def kernel(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """Compile without fastmath, so that results are the same to the bit on every machine.

    numba's cache only notices edits to a kernel's own file: keep a kernel and its callees together.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def inlined(function: Callable[..., Returned]) -> Callable[..., Returned]:
    """For helpers in a hot loop, where a call would count references to each of its arrays."""
    return numba.njit(inline="always", error_model="numpy")(function)

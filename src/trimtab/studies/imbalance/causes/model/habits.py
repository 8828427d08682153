"""What holds for a whole run, such as its clocks' offsets or the size up to which its MPI buffers a message.

A run that is modelled in windows learns these from samples first, so that no window has an opinion of its own.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

CLOCKS = "clocks"
UNNAMED_CALLS = "unnamed calls"

Value = TypeVar("Value")


class Habits:
    def __init__(self) -> None:
        self._seen: dict[str, tuple[list[Any], Callable[[Any], Any]]] = {}
        self._settled: dict[str, Any] | None = None

    def of(self, name: str, find: Callable[[], Value], merge: Callable[[Sequence[Value]], Value]) -> Value:
        """Return the settled value, or else what `find` sees here. `merge` makes one of the samples' values."""
        if self._settled is not None:
            return self._settled[name] if name in self._settled else find()
        value = find()
        self._seen.setdefault(name, ([], merge))[0].append(value)
        return value

    def settled(self, name: str) -> Any:
        assert self._settled is not None
        return self._settled.get(name)

    def settle(self) -> None:
        self._settled = {
            name: merge(values) if values[1:] else values[0] for name, (values, merge) in self._seen.items()
        }


def highest(values: Sequence[Any]) -> Any:
    """Of flags, that is whether any sample has it."""
    return np.max(values, axis=0)


def lowest(values: Sequence[Any]) -> Any:
    return np.min(values, axis=0)


def added(values: Sequence[Any]) -> Any:
    """For evidence that is judged once, since one odd sample must not decide."""
    return np.sum(values, axis=0)


def middle(values: Sequence[float]) -> float:
    return float(np.median(values))


def united(values: Sequence[Any]) -> Any:
    return np.unique(np.concatenate(values))

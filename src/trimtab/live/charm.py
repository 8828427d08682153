"""Running the phases of a Charm4py array, and moving its elements between them."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from charm4py import Chare, Future, Reducer, charm

from trimtab.live.balancer import Balancer

RUNTIME = "runtime"
"""The strategy that leaves the moves to Charm++'s own `+balancer`. Its array needs `useAtSync=True`."""


class Balanced(Chare):  # type: ignore[misc]
    """The base of an array's elements. Its methods are called by `Phases`."""

    _order_on_arrival: tuple[Any, ...] = ()

    def state_bytes(self) -> int:
        """Return about how much a move sends. This measures it once; override it if the state grows."""
        if not hasattr(self, "_state_bytes"):
            own = {name: value for name, value in vars(self).items() if name not in _CHARM4PYS}
            self._state_bytes = len(pickle.dumps(own))
        return self._state_bytes

    def trimtab_begin(self, moves: dict[tuple[int, ...], int], *order: Any) -> None:
        # Each step is a message of its own: the runtime books no time for a broadcast, and moves must go before work.
        if moves.get(self.thisIndex, charm.myPe()) != charm.myPe():
            self._order_on_arrival = order
            self.thisProxy[self.thisIndex].migrate(moves[self.thisIndex])
        else:
            self.thisProxy[self.thisIndex].trimtab_queue(*order)

    def migrated(self) -> None:
        order, self._order_on_arrival = self._order_on_arrival, ()
        if order:
            self.trimtab_queue(*order)

    def trimtab_queue(self, *order: Any) -> None:
        self.thisProxy[self.thisIndex].trimtab_work(*order)

    def trimtab_work(self, method: str, arguments: tuple[Any, ...], worked: Any, resumed: Any) -> None:
        began = time.perf_counter()
        getattr(self, method)(*arguments)
        load_s = time.perf_counter() - began
        self.reduce(worked, (self.thisIndex, charm.myPe(), load_s, self.state_bytes()), Reducer.gather)
        if resumed is not None:
            self._resumed = resumed
            self.AtSync()

    def resumeFromSync(self) -> None:
        self.reduce(self._resumed)


_CHARM4PYS = {"_contributeInfo", "_local", "_local_free_head", "_active_grp_conds", "_cond_next", "_cond_last"}
"""What Charm4py itself leaves out when it moves an element."""


class Phases:
    """Use it in the main coroutine. `elements` is the proxy of an array of `Balanced`."""

    def __init__(
        self, elements: Any, strategy: str | Callable[[Any], Any], out: str | Path | None = None, **options: Any
    ) -> None:
        self._elements = elements
        self._is_left_to_the_runtime = strategy == RUNTIME
        self._balancer = Balancer("none" if self._is_left_to_the_runtime else strategy, charm.numPes(), out, **options)
        self._moves: dict[tuple[int, ...], int] = {}
        self._settled: Any = None
        self._homes: dict[tuple[int, ...], int] = {}
        self._deciding_s = 0.0
        self.wall_s: list[float] = []
        """Each phase's time, with the balancing before it."""
        self.migrations = 0

    def run(self, method: str, *arguments: Any) -> None:
        """Make the moves that are due, call this method on every element, and decide on the next moves."""
        began = time.perf_counter()
        self.settle()
        worked = Future()
        self._settled = Future() if self._is_left_to_the_runtime else None
        self._elements.trimtab_begin(self._moves, method, arguments, worked, self._settled)
        self._moves = {}  # they are made, also if the next decision fails
        indices, homes, loads_s, sizes = zip(*worked.get(), strict=True)
        ended = time.perf_counter()
        self.wall_s.append(ended - began + self._deciding_s)
        self.migrations += sum(self._homes.get(index, home) != home for index, home in zip(indices, homes, strict=True))
        self._homes = dict(zip(indices, homes, strict=True))
        self._moves = self._balancer.after_phase(indices, homes, loads_s, self.wall_s[-1], sizes)
        self._deciding_s = time.perf_counter() - ended

    def settle(self) -> None:
        """Wait until no element is on its way. Only the runtime's own balancers move any outside `run`."""
        if self._settled is not None:
            self._settled.get()
            self._settled = None

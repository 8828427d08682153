"""Objects that live on the ranks of an mpi4py program, and move between them."""

import pickle
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from trimtab.errors import InputError
from trimtab.live.balancer import Balancer

State = TypeVar("State")
Value = TypeVar("Value")
_ROOT = 0


class Objects(Generic[State]):
    """Every rank makes one, with its own objects by name, and calls `balance` after each phase."""

    def __init__(
        self,
        comm: Any,
        own: Mapping[Any, State],
        strategy: str | Callable[[Any], Any],
        out: str | Path | None = None,
        **options: Any,
    ) -> None:
        self.own = dict(own)
        """This rank's objects. The program may add and remove some between phases."""
        self._comm = comm
        self._balancer = self._on_all(lambda: Balancer(strategy, comm.size, out, **options) if self._is_root else None)
        self._loads_s: dict[Hashable, float] = {}
        self._sizes: dict[Hashable, int] = {}
        self._began = time.perf_counter()

    @property
    def _is_root(self) -> bool:
        return bool(self._comm.rank == _ROOT)

    def timed(self) -> Iterator[tuple[Any, State]]:
        """Yield each of this rank's objects, and take the time of the loop's body as its load."""
        for name, state in list(self.own.items()):
            began = time.perf_counter()
            yield name, state
            self._loads_s[name] = self._loads_s.get(name, 0.0) + time.perf_counter() - began

    def balance(self) -> dict[Any, int]:
        """End the phase, and return the new rank of each object that moved.

        If anything fails, every rank raises the same error, and all objects stay where they were.
        """
        loads_s, self._loads_s = self._loads_s, {}
        rows = self._on_all(
            lambda: [(name, self._comm.rank, loads_s.get(name, 0.0), self._size(name)) for name in self.own]
        )
        reports = self._comm.gather(rows, _ROOT)
        began, self._began = self._began, time.perf_counter()
        moves = self._comm.bcast(self._on_all(lambda: self._decide(reports, self._began - began)), _ROOT)
        if moves:
            received = self._comm.alltoall(self._on_all(lambda: self._packed(moves)))
            arrived = self._on_all(lambda: {name: pickle.loads(data) for sent in received for name, data in sent})
            self.own = {name: state for name, state in self.own.items() if name not in moves} | arrived
            self._sizes = {name: size for name, size in self._sizes.items() if name in self.own}
        return moves

    def _size(self, name: Hashable) -> int:
        if name not in self._sizes:
            self._sizes[name] = len(pickle.dumps(self.own[name]))
        return self._sizes[name]

    def _decide(self, reports: list[list[tuple[Any, ...]]], wall_s: float) -> dict[Any, int]:
        if self._balancer is None or not (rows := [row for report in reports for row in report]):
            return {}
        names, homes, loads_s, sizes = zip(*rows, strict=True)
        return self._balancer.after_phase(names, homes, loads_s, wall_s, sizes)

    def _packed(self, moves: dict[Any, int]) -> list[list[tuple[Any, bytes]]]:
        by_rank: list[list[tuple[Any, bytes]]] = [[] for _ in range(self._comm.size)]
        for name in (name for name in self.own if name in moves):
            by_rank[moves[name]].append((name, pickle.dumps(self.own[name])))
        return by_rank

    def _on_all(self, step: Callable[[], Value]) -> Value:
        """Take a step on every rank. If one alone raised, the others would wait for it for ever."""
        try:
            value = step()
        except Exception as error:
            cause = f"rank {self._comm.rank}: {type(error).__name__}: {error}"
            failures = self._comm.allgather(str(error) if isinstance(error, InputError) else cause)
            raise InputError(next(filter(None, failures))) from error
        if failure := next(filter(None, self._comm.allgather(None)), None):
            raise InputError(failure)
        return value

"""A trace's rows by rank: which are calls, which thread leads each rank, and when its run begins and ends."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.model.calls import RECORDING_OFF, STEP, TRACER_FLUSH, TRANSFERS, Call, Library, Operation, call_named
from trimtab.model.trace import Ranks, Role, Tasks
from trimtab.studies.imbalance.causes.model.habits import Habits, united
from trimtab.studies.imbalance.causes.model.intervals import Intervals, innermost
from trimtab.studies.imbalance.steps.selection import GPU
from trimtab.support.lanes import first_at_or_after
from trimtab.support.names import natural_key

DATA_LOADING = re.compile(r"enumerate\(Data(Loader|Pipe)\).*")
ANY_WORK = ("computing", "Working")
"""What SimGrid, the readers and EZTrace call the time between calls."""
_PYTORCHS_CALL = re.compile(r"c10d::.*|_?c10d_functional::.*|record_param_comms")
"""These start a collective or wait for one."""
_NO_OPERATOR = re.compile(r"<.*>|.*\.py\(\d+\): .*|nn\.Module: .*|autograd::engine::evaluate_function: .*")
"""The frames of Python and of autograd's engine. They stay open while the rank waits."""
_BETWEEN_THREADS = re.compile(r"!\$omp.*|(pthread|omp)_.*", re.IGNORECASE)
"""Waiting inside a rank is work to the other ranks."""


@dataclass(frozen=True)
class WindowBounds:
    """The place of a window in its run."""

    outline: "RankRows"
    """The first and the last row of each kind on each rank, in the whole trace."""
    low: Floats
    high: Floats
    """By rank: the cuts before and after it. At an end of the trace they are infinite."""
    is_alone: bool
    """No other window is analysed with it."""

    @property
    def is_first(self) -> bool:
        return bool(np.isinf(self.low).all())


@dataclass(frozen=True)
class RankRows:
    """The arrays have an entry for each row of `tasks`. Times are on each rank's own clock."""

    tasks: Tasks
    ranks: Ranks
    stated_role: Ints
    unnamed_calls: Mapping[str, Operation] = field(default_factory=dict)
    """Kinds that behave as calls do, whatever their names."""
    with_start_up: bool = False
    """Whether the run is the whole trace, with MPI_Init and MPI_Finalize."""
    habits: Habits = field(default_factory=Habits)
    stretch: WindowBounds | None = None
    """None if the rows are the whole trace."""

    @property
    def of_the_run(self) -> "RankRows":
        return self.stretch.outline if self.stretch else self

    @cached_property
    def begins_in_step(self) -> bool:
        """Whether all ranks begin at one place in the program, which MPI_Init or a cut is."""
        return bool(self.of_the_run.is_init.any() or (self.stretch and not self.stretch.is_first))

    @cached_property
    def names(self) -> pd.Index:
        if self.stretch:
            return self.of_the_run.names
        return pd.Index(sorted(set(self._rank_of_name.dropna()), key=natural_key), dtype="str")

    @cached_property
    def resources(self) -> pd.Index:
        return self.tasks.rows["resource"].cat.categories

    @cached_property
    def kinds(self) -> pd.Index:
        return self.tasks.rows["kind"].cat.categories

    @cached_property
    def _rank_of_name(self) -> pd.Series:
        return self.ranks.of_resource.reindex(self.resources)

    @cached_property
    def rank_of_resource(self) -> Ints:
        if self.stretch:
            return self.of_the_run.rank_of_resource
        return self.names.get_indexer(self._rank_of_name).astype(np.int32)

    @cached_property
    def node_of_resource(self) -> Ints:
        if self.stretch:
            return self.of_the_run.node_of_resource
        return pd.factorize(self.tasks.resources["node"].reindex(self.resources))[0]

    @cached_property
    def resource(self) -> Ints:
        return self.tasks.rows["resource"].array.codes.astype(np.int32)

    @cached_property
    def kind(self) -> Ints:
        return self.tasks.rows["kind"].array.codes.astype(np.int32)

    @cached_property
    def rank(self) -> Ints:
        """The rank of each row, or -1."""
        return self.rank_of_resource.take(self.resource)

    @cached_property
    def start(self) -> Floats:
        return self.tasks.rows["start_ms"].to_numpy(float, copy=True)

    @cached_property
    def end(self) -> Floats:
        return self.tasks.rows["end_ms"].to_numpy(float, copy=True)

    @cached_property
    def length(self) -> Floats:
        return self.end - self.start

    @cached_property
    def call_of_kind(self) -> list[Call]:
        calls = [call_named(kind) for kind in self.kinds]
        for kind in self._wrappers:
            calls[kind] = Call()
        for kind in np.flatnonzero(self.kinds.isin([TRACER_FLUSH, RECORDING_OFF])):
            calls[kind] = Call(Library.NONE, Operation.PAUSE, self.kinds[kind])
        for name, operation in self.unnamed_calls.items():
            kind = self.kinds.get_loc(name)
            calls[kind] = Call(
                Library.NCCL if self.is_on_a_gpu[self.kind == kind].all() else Library.MPI, operation, name
            )
        return calls

    @cached_property
    def _wrappers(self) -> Ints:
        """The kinds that are named like a call of MPI, are none that is known, and make one: a user's functions."""
        operation = np.array([call_named(kind).operation for kind in self.kinds], np.int8)
        if Operation.OTHER not in operation:
            return np.empty(0, int)

        def found() -> Ints:
            is_known = ~np.isin(operation, (Operation.NONE, Operation.OTHER))
            return np.unique(self.kind[self._enclosing((operation == Operation.OTHER)[self.kind], is_known[self.kind])])

        return self.habits.of("wrappers", found, united)

    def _enclosing(self, is_outer: Flags, is_inner: Flags) -> Ints:
        """Return those of the outer rows that have an inner one inside them."""
        outer = np.flatnonzero(is_outer & (self.end > self.start))
        if not len(outer):
            return outer
        inner = np.flatnonzero(is_inner & (self.end > self.start))
        inner = inner[np.lexsort((self.start[inner], self.resource[inner]))]
        found = first_at_or_after(self.resource[inner], self.start[inner], self.resource[outer], self.start[outer])
        return outer[np.append(self.end[inner], np.inf)[found] <= self.end[outer]]

    @cached_property
    def role(self) -> Ints:
        if not len(self._wrappers) and not self.unnamed_calls:
            return self.stated_role
        role = np.where(np.isin(self.kind, self._wrappers), np.int8(Role.BUSY), self.stated_role)
        return np.where(self.where_kind(self.unnamed_calls.__contains__), np.int8(Role.IDLE), role)

    @cached_property
    def is_nobodys(self) -> Flags:
        """The tracer's own time, and that for which it recorded nothing. Of a whole trace, none is taken out."""
        return self.where_kind((TRACER_FLUSH, RECORDING_OFF).__contains__) & (not self.with_start_up)

    @cached_property
    def nobodys_ms(self) -> float:
        """The most such time on one resource."""
        return float(np.bincount(self.resource[self.is_nobodys], self.length[self.is_nobodys]).max(initial=0))

    @cached_property
    def library(self) -> Ints:
        library = np.array([call.library for call in self.call_of_kind], np.int8).take(self.kind)
        is_redrawn = (library == Library.GLOO) & self.is_on_a_gpu  # the profiler repeats an annotation there
        return np.where((self.rank >= 0) & ~is_redrawn, library, np.int8(Library.NONE))

    @cached_property
    def operation(self) -> Ints:
        return np.array([call.operation for call in self.call_of_kind], np.int8).take(self.kind)

    def where_kind(self, test: Callable[[str], object]) -> Flags:
        passes = np.array([bool(test(kind)) for kind in self.kinds], bool)
        return passes.take(self.kind) & (self.rank >= 0) if passes.any() else np.zeros(len(self.kind), bool)

    def _ranks_with(self, rows: Flags) -> Flags:
        return np.bincount(self.rank[rows], minlength=len(self.names)) > 0

    def of_ranks(self, chosen: Flags) -> Flags:
        return np.append(chosen, False)[self.rank] if chosen.any() else np.zeros(len(self.kind), bool)

    @cached_property
    def _is_a_gpu(self) -> Flags:
        """By resource."""
        types = self.tasks.resources["resource_type"].reindex(self.resources)
        return (types == GPU).to_numpy() & (self.rank_of_resource >= 0)

    @cached_property
    def is_on_a_gpu(self) -> Flags:
        is_a_gpu = self.of_the_run._is_a_gpu
        return is_a_gpu[self.resource] if is_a_gpu.any() else np.zeros(len(self.kind), bool)

    @cached_property
    def is_gpu_rank(self) -> Flags:
        """Whether each rank's work is its GPU's. One that calls MPI waits in a thread, so its work is that one's."""
        has_kernels = self._ranks_with(self.is_on_a_gpu & (self.role != Role.ANNOTATION))
        return has_kernels & ~self._calls_mpi

    @cached_property
    def _calls_mpi(self) -> Flags:
        return self.of_the_run._calls_mpi if self.stretch else self._ranks_with(self.library == Library.MPI)

    @cached_property
    def overlaps_its_calls(self) -> Flags:
        """Whether each rank's calls run beside its work, on a thread or stream of their own."""
        if self._calls_mpi.all():
            return ~self._calls_mpi
        return (self._ranks_with(self.library != Library.NONE) | self.is_gpu_rank) & ~self._calls_mpi

    @cached_property
    def is_step(self) -> Flags:
        return self.where_kind(STEP.fullmatch) & ~self.is_on_a_gpu

    @cached_property
    def is_on_main_thread(self) -> Flags:
        """A rank's main thread has the most MPI calls, or else the profiler's steps, or else the most work."""
        if np.count_nonzero(self.rank_of_resource >= 0) == len(self.names):
            return self.rank >= 0

        def total(rows: Flags) -> Ints:
            return np.bincount(self.resource[rows], minlength=len(self.resources))

        is_work = (self.role == Role.BUSY) & (self.library == Library.NONE) & ~self.is_on_a_gpu
        work_ms = np.bincount(self.resource, self.length * is_work, len(self.resources))
        order = np.lexsort((work_ms, total(self.is_step), total(self.library == Library.MPI), self.rank_of_resource))
        is_last_of_its_rank = np.diff(self.rank_of_resource[order], append=len(self.names)) > 0
        return np.isin(self.resource, order[is_last_of_its_rank]) & (self.rank >= 0)

    @cached_property
    def is_direct_call(self) -> Flags:
        """The rank does nothing else meanwhile."""
        is_idle = (self.role == Role.IDLE) & ~self.where_kind(_BETWEEN_THREADS.fullmatch) & ~self.is_nobodys
        is_call = (self.library != Library.NONE) | is_idle
        return is_call & self.is_on_main_thread & ~self.of_ranks(self.overlaps_its_calls)

    @cached_property
    def is_overlapped_call(self) -> Flags:
        return (self.library != Library.NONE) & self.of_ranks(self.overlaps_its_calls)

    @cached_property
    def is_transfer(self) -> Flags:
        """The sends and receives of gloo and NCCL."""
        is_overlapped = self.is_overlapped_call
        return is_overlapped & np.isin(self.operation, TRANSFERS) if is_overlapped.any() else is_overlapped

    @cached_property
    def is_kernel(self) -> Flags:
        is_work = (self.role == Role.BUSY) & (self.library == Library.NONE)
        return is_work & self.is_on_a_gpu & self.of_ranks(self.is_gpu_rank)

    @cached_property
    def is_frame(self) -> Flags:
        """The rows that make up the main thread's call paths."""
        is_call = self.is_direct_call | self.is_overlapped_call
        return self.is_on_main_thread & ~self.is_on_a_gpu & ~is_call & (self.role != Role.IDLE)

    @cached_property
    def records_its_work(self) -> Flags:
        """Whether each rank has rows for its work, and not only for its calls and the gaps between them."""
        if self.stretch:
            return self.of_the_run.records_its_work
        return self._ranks_with(self.is_frame & ~self.where_kind(ANY_WORK.__contains__))

    @cached_property
    def is_evident_work(self) -> Flags:
        """What covers an overlapped call. An operator around a call does not: DTensor waits inside the next one."""
        is_call = self.where_kind(_PYTORCHS_CALL.fullmatch)
        is_operator = (self.role == Role.BUSY) & ~is_call & ~self.where_kind(_NO_OPERATOR.fullmatch)
        if is_call.any():
            is_operator[self._enclosing(is_operator & self.is_frame, is_call)] = False
        on_the_thread = self.is_frame & (is_operator | self.where_kind(DATA_LOADING.fullmatch))
        return np.where(self.of_ranks(self.is_gpu_rank), self.is_kernel, on_the_thread)

    def by_rank(self, chosen: Flags) -> tuple[Ints, Intervals]:
        """Return the time that these rows cover in each rank's lane, and the row that owns each stretch."""
        rows = np.flatnonzero(chosen)
        owner, intervals = innermost(self.rank[rows], self.start[rows], self.end[rows])
        return rows.take(owner), intervals

    @cached_property
    def nodes(self) -> pd.Series:
        """The node of each rank's main thread."""
        main = np.unique(self.resource[self.is_on_main_thread])
        nodes = self.tasks.resources["node"].reindex(self.resources[main])
        return nodes.set_axis(self.rank_of_resource[main]).reindex(range(len(self.names))).astype("str")

    def earliest(self, chosen: Flags, times: Floats) -> Floats:
        """Return each rank's earliest time among these rows; NaN for one without any."""
        return self._of_each_rank(np.fmin, chosen, times)

    def latest(self, chosen: Flags, times: Floats) -> Floats:
        return self._of_each_rank(np.fmax, chosen, times)

    def _of_each_rank(self, pick: np.ufunc, chosen: Flags, times: Floats) -> Floats:
        found = np.full(len(self.names), np.nan)
        rows = slice(None) if chosen.all() else np.flatnonzero(chosen)
        pick.at(found, self.rank[rows], times[rows])
        return found

    @cached_property
    def is_init(self) -> Flags:
        return self.is_direct_call & (self.operation == Operation.INIT)

    @cached_property
    def span(self) -> tuple[Floats, Floats]:
        """When each rank's run begins and ends."""
        if self.stretch:
            begin, end = self.of_the_run.span
            return self.stretch.low.clip(begin, end), self.stretch.high.clip(begin, end)
        anything = self.rank >= 0
        if self.with_start_up:
            return self.earliest(anything, self.start), self.latest(anything, self.end)
        is_on_the_gpu = self.is_kernel | self.is_overlapped_call
        is_on_the_thread = (self.is_on_main_thread & (self.role != Role.ANNOTATION)) | self.is_overlapped_call
        is_activity = np.where(self.of_ranks(self.is_gpu_rank), is_on_the_gpu, is_on_the_thread)
        # A GPU finishes a step after the thread that launched it.
        is_in_steps = (self.is_step | is_on_the_gpu) & self.of_ranks(self._ranks_with(self.is_step))
        is_finalize = self.is_direct_call & (self.operation == Operation.FINALIZE)
        begin = _first_known(
            self.latest(self.is_init, self.end),
            (self.earliest(rows, self.start) for rows in (self.is_step, is_activity, anything)),
        )
        end = _first_known(
            self.earliest(is_finalize, self.start),
            (self.latest(rows, self.end) for rows in (is_in_steps, is_activity, anything)),
        )
        return begin, np.maximum(begin, end)


def _first_known(chosen: Floats, others: Iterator[Floats]) -> Floats:
    while np.isnan(chosen).any() and (other := next(others, None)) is not None:
        chosen = np.where(np.isnan(chosen), other, chosen)
    return chosen

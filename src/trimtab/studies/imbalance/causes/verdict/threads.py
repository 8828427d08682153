"""How much of a rank's work its threads share, and where one of them works while the others idle."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.model.trace import Role
from trimtab.studies.imbalance.causes.model.call_paths import ALL_WORK
from trimtab.studies.imbalance.causes.model.intervals import Intervals, covered_ms, innermost, uncovered
from trimtab.studies.imbalance.causes.model.run import ModelledRun, Scenario
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.steps.selection import GPU
from trimtab.studies.imbalance.steps.wait_names import OFF_THE_CPU, is_sleep
from trimtab.support.grouping import sums

SHARED_KINDS = 0.5
"""A thread is the main one's peer if this share of its work is of kinds that the main one does too."""
WORKING_THREAD = 0.02
"""A recorded thread with less CPU time, as a share of the run, is taken for a helper that is meant to sleep."""
LIKE_THE_MAIN_ONE = 0.05
"""One with this share of the CPU time of the thread that calls MPI may be its peer."""
OPENMP_RUNTIME = re.compile(
    r"lib[gi]?omp5?\.so.*|(gomp|__kmpc?)_\w*(barrier|wait|fork_call)\w*|GOMP_(parallel|barrier)"
    r"|(OpenMP|!\$omp) (.* )?(barrier|taskwait)( .*)?"
)
"""A thread's own time in these is spent waiting for the others."""


class Threads(NamedTuple):
    efficiency: float
    shared_work: Scenario | None = None
    """The work if each rank's threads shared it evenly."""
    rank: int | None = None
    thread: str | None = None
    kind: str = ALL_WORK
    """These three say where one thread exceeds the others most."""
    are_unseen: bool = False
    """Ranks have further threads, of which only the CPU time is known."""


def threads_of(run: ModelledRun) -> Threads:
    rows = run.rows
    if "threads" in rows.ranks.tables:
        return _by_cpu_time(run, rows.ranks.tables["threads"])
    if run.whole is None:
        return Threads(1.0)
    model = run.whole.model
    is_cpu = (rows.tasks.resources["resource_type"].reindex(rows.resources) != GPU).to_numpy()[rows.resource]
    is_chosen = is_cpu & (rows.role != Role.ANNOTATION) & rows.of_ranks(~rows.overlaps_its_calls)
    if not (is_chosen & ~rows.is_on_main_thread).any():
        return Threads(1.0)
    # A sleep inside a function is that function's time.
    is_chosen &= (rows.role == Role.IDLE) | ~rows.where_kind(lambda kind: is_sleep(kind) or OFF_THE_CPU.fullmatch(kind))
    chosen = np.flatnonzero(is_chosen)
    is_busy = (rows.role == Role.BUSY) & ~rows.where_kind(OPENMP_RUNTIME.fullmatch)
    owner, own_time = innermost(rows.resource[chosen], rows.start[chosen], rows.end[chosen])
    row = chosen[owner]
    _, start, end = model.offsets.on_one_clock(Intervals(rows.rank[row], own_time.start, own_time.end))
    pieces = pd.DataFrame({"rank": rows.rank[row], "thread": own_time.lane, "kind": rows.kind[row]}).assign(
        start=start, end=end, is_busy=is_busy[row], is_main=rows.is_on_main_thread[row]
    )
    return _by_rows(model, _of_peers(pieces))


def _of_peers(pieces: pd.DataFrame) -> pd.DataFrame:
    pieces = pieces.assign(busy_ms=(pieces["end"] - pieces["start"]) * pieces["is_busy"])
    is_shared = (pieces["is_main"] & pieces["is_busy"]).groupby([pieces["rank"], pieces["kind"]]).transform("any")
    shared_ms, busy_ms = (
        (pieces["busy_ms"] * share).groupby(pieces["thread"]).transform("sum") for share in (is_shared, 1)
    )
    return pieces[pieces["is_main"] | (shared_ms > SHARED_KINDS * busy_ms)]


def _by_rows(model: RunModel, pieces: pd.DataFrame) -> Threads:
    calls = model.as_recorded
    shared = model.calls.work.copy()
    useful_ms = 0.0
    team = np.ones(calls.ranks)
    for rank, own in pieces.groupby("rank"):
        call, gaps = _work_of_the_rank(model, rank)
        first, past = np.searchsorted(calls.stream, [rank, rank + 1])
        others = own[~own["is_main"] & own["is_busy"]]
        if others.empty:
            useful_ms += shared[first:past].sum()
            continue
        team[rank] = 1 + _most_at_once(others)
        # The main thread works unless a row says that it idles. The others work only where a row says so.
        busy = gaps.end - gaps.start - covered_ms(gaps, _intervals(own[own["is_main"] & ~own["is_busy"]]))
        busy += sum(covered_ms(gaps, _intervals(thread)) for _, thread in others.groupby("thread"))
        shared[first:past] = sums(call - first, busy, past - first) / team[rank]
        useful_ms += busy.sum()
    if (team == 1).all():
        return Threads(1.0, lambda _: shared)
    efficiency = float(useful_ms / team.sum() / model.calls.work_by_rank.mean())
    by_thread = pieces.groupby(["rank", "kind", "thread"])["busy_ms"].sum()
    mean_ms = by_thread.groupby(["rank", "kind"]).transform("sum") / team[by_thread.index.get_level_values("rank")]
    rank, kind, thread = (by_thread - mean_ms).idxmax()
    return Threads(min(1.0, efficiency), lambda _: shared, rank, model.rows.resources[thread], model.rows.kinds[kind])


def _work_of_the_rank(model: RunModel, rank: int) -> tuple[Ints, Intervals]:
    """Return the stretches of its work that are not left out, and the call after each."""
    calls = model.as_recorded
    first, past = np.searchsorted(calls.stream, [rank, rank + 1])
    call = np.arange(first + 1, past)
    own = slice(*np.searchsorted(model.left_out.lane, [rank, rank + 1]))
    left_out = Intervals._make(column[own] for column in model.left_out)
    gap, kept = uncovered(Intervals(calls.rank[call], calls.end[call - 1], calls.start[call]), left_out)
    return call[gap], kept


def _intervals(pieces: pd.DataFrame) -> Intervals:
    return Intervals._make(pieces[name].to_numpy(copy=True) for name in ("rank", "start", "end"))


def _most_at_once(pieces: pd.DataFrame) -> int:
    """Count the threads that live at one time. A program may start new ones for each step."""
    lives = pieces.groupby("thread").agg({"start": "min", "end": "max"})
    begun = np.sort(lives["start"])
    return int((np.arange(1, len(begun) + 1) - np.searchsorted(np.sort(lives["end"]), begun, side="right")).max())


def working_threads(table: pd.DataFrame) -> pd.DataFrame:
    """Return the size, mean, min and max of the CPU shares of each recorded rank's threads, where it has several."""
    own = table[(table["owner"] == "program") & table["thread"].notna() & (table["cpu_share"] > WORKING_THREAD)]
    return own.groupby("rank", sort=False)["cpu_share"].agg(["size", "mean", "min", "max"]).query("size > 1")


def _by_cpu_time(run: ModelledRun, table: pd.DataFrame) -> Threads:
    """Go by a recording's CPU times. A thread that spins while it waits seems to work, so this is a best case."""
    shares = working_threads(table).reindex(run.rows.names)
    own = table[(table["owner"] == "program") & table["thread"].notna()]
    main_ms = (own["cpu_ms"] * own["calls_mpi"]).groupby(own["rank"]).transform("max")
    are_unseen = bool((~own["calls_mpi"].astype(bool) & (own["cpu_ms"] > LIKE_THE_MAIN_ONE * main_ms)).any())
    if shares["size"].isna().all():
        return Threads(1.0, are_unseen=are_unseen)
    work_share = run.work_by_rank / run.run_ms
    # The busiest thread is taken for the one that calls MPI, where it may spin.
    others = shares["size"] * shares["mean"] - shares["max"]
    factor = ((1 + others / np.minimum(work_share, shares["max"])) / shares["size"]).fillna(1).clip(upper=1).to_numpy()
    efficiency = float(np.average(factor, weights=run.work_by_rank))
    return Threads(efficiency, lambda window: window.work * factor[window.rank], are_unseen=are_unseen)

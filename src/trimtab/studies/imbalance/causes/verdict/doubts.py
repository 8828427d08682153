"""How far the answer holds: what the trace lacks, and what the model cannot follow."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.model.calls import Library
from trimtab.studies.imbalance.causes.model import any_source
from trimtab.studies.imbalance.causes.model.run import ModelledRun
from trimtab.studies.imbalance.causes.model.waits import PathFacts
from trimtab.support.names import listed

MUCH_OF_THE_PATH = 0.05
"""If unmatched calls or a late start take a larger share of the critical path, the first finding says so."""
NEXT_TO_NO_WORK = 0.001
"""A share of the run."""


class Doubt(StrEnum):
    """A reason why the predictions may not hold. The weightiest is first."""

    SEVERAL_RUNS = "several_runs"
    OLD_CONVERSION = "old_conversion"
    UNTIMED_BURSTS = "untimed_bursts"
    UNTIMED_POLLS = "untimed_polls"
    ANY_SOURCE = "any_source"
    UNMATCHED = "unmatched"
    SHARED_CORES = "shared_cores"
    THREADS = "threads"
    LATE_START = "late_start"
    MISSING_RANKS = "missing_ranks"
    CYCLE = "cycle"
    INFERRED_COMMUNICATORS = "inferred_communicators"
    NO_CALLS = "no_calls"
    NO_WORK = "no_work"
    CUT_START = "cut_start"
    FEW_ROUNDS = "few_rounds"
    UNSEEN_THREADS = "unseen_threads"
    UNSTEADY = "unsteady"


WORK_IS_UNKNOWN = frozenset({Doubt.UNTIMED_BURSTS, Doubt.UNTIMED_POLLS})
"""These may as well make up a cause as hide one."""


class _Remark(NamedTuple):
    doubt: Doubt | None = None
    note: str = ""


def doubts_and_notes(run: ModelledRun, path: PathFacts) -> tuple[set[Doubt], list[str]]:
    remarks = [
        *_on_shared_cores(path.queued_ms / run.run_ms),
        *_on_clocks(run),
        *_on_unnamed_calls(run),
        *_on_any_source(run),
        *_on_a_late_start(run, path),
        *_on_unmatched_calls(run, path),
        *_on_peers(run),
        *_on_threads(run),
        *_on_cycles(run),
        *_on_collectives(run),
    ]
    found = {remark.doubt for remark in remarks}
    # Either alone is usual: hosts' clocks differ, and ranks communicate in groups.
    if run.tally.inferred_collectives and np.ptp(run.offsets.ms) > run.run_ms:
        found.add(Doubt.SEVERAL_RUNS)
    if run.rows.ranks.is_old_conversion:
        found.add(Doubt.OLD_CONVERSION)
    if run.rows.ranks.untimed_bursts_ms > MUCH_OF_THE_PATH * run.run_ms:
        found.add(Doubt.UNTIMED_BURSTS)
    if run.rows.ranks.untimed_polls_ms > MUCH_OF_THE_PATH * run.run_ms:
        found.add(Doubt.UNTIMED_POLLS)
    if run.rows.ranks.missing:
        found.add(Doubt.MISSING_RANKS)
    if not run.tally.library_calls and not run.tally.messages:
        found.add(Doubt.NO_CALLS)
    if not run.rows.ranks.is_exact and run.work_by_rank.max() < NEXT_TO_NO_WORK * run.run_ms:
        found.add(Doubt.NO_WORK)
    return {doubt for doubt in found if doubt}, [remark.note for remark in remarks]


def _on_shared_cores(share: float) -> Iterator[_Remark]:
    if share > MUCH_OF_THE_PATH:
        yield _Remark(Doubt.SHARED_CORES, f"For {share:.0%} of the critical path, a rank was waiting for a CPU.")


def _on_clocks(run: ModelledRun) -> Iterator[_Remark]:
    if not run.offsets.are_evident:
        return
    offsets = run.offsets.ms
    worst = np.abs(offsets).argmax()
    direction = "ahead" if offsets[worst] > 0 else "behind"
    drift = np.ptp(run.offsets.drift)
    drifts = f", and they drift by up to {1e6 * drift:.3g} in a million" if drift else ""
    yield _Remark(
        note=f"The ranks' clocks are offset, {run.rows.names[worst]}'s the most: {abs(offsets[worst]):.4g} ms "
        f"{direction}{drifts}. The results are corrected for that; ranks.csv has the offsets."
    )


def _on_unnamed_calls(run: ModelledRun) -> Iterator[_Remark]:
    if kinds := sorted(run.rows.unnamed_calls):
        yield _Remark(note=f"These behave as calls that wait for other ranks, and count as such: {listed(kinds)}.")


def stated_choosers(run: ModelledRun) -> Ints:
    tally = run.tally
    return any_source.ranks_that_take_any_source(
        tally.receives, tally.any_source_receives, tally.any_source_ms, run.run_ms
    )


def _on_any_source(run: ModelledRun) -> Iterator[_Remark]:
    stated = stated_choosers(run)
    seeming = np.setdiff1d(run.choosers.seeming, stated)
    for ranks, verb in ((stated, "take"), (seeming, "seem to take")):
        if len(ranks):
            yield _Remark(
                Doubt.ANY_SOURCE,
                f"Receives of {listed(run.rows.names[ranks])} {verb} a message from any source. The model keeps "
                "the recorded order of messages, so it cannot follow work that is handed out on demand.",
            )


def _on_a_late_start(run: ModelledRun, path: PathFacts) -> Iterator[_Remark]:
    """Doubt a late start that may be a clock.

    Messages show only a clock that is behind its sender's. One that is ahead looks like a rank that starts late.
    """
    if run.may_start_together and path.late_ms > MUCH_OF_THE_PATH * run.run_ms:
        yield _Remark(
            Doubt.LATE_START,
            f"{run.rows.names[path.late_rank]} starts {path.late_ms:.4g} ms after the first rank, or its clock is "
            "ahead. MPI_Init or a barrier in the trace would tell which.",
        )


def _on_unmatched_calls(run: ModelledRun, path: PathFacts) -> Iterator[_Remark]:
    tally = run.tally
    lost = run.rows.ranks.unmatched_messages + tally.messages_outside_calls
    if lost:
        yield _Remark(
            note=f"Unmatched messages: {lost:,}, beside {tally.messages:,} that were matched. "
            "They lack their other end, or start or end outside any call."
        )
    if tally.unmatched_collectives or tally.partly_matched_collectives:
        yield _Remark(
            note=f"Of the collective calls, such as barriers, {tally.unmatched_collectives:,} could not be "
            f"matched with any other rank's, and {tally.partly_matched_collectives:,} with only some."
        )
    share = path.unmatched_ms / run.run_ms
    is_much = share > MUCH_OF_THE_PATH
    if is_much or lost or tally.unmatched_collectives:
        yield _Remark(
            Doubt.UNMATCHED if is_much else None,
            f"Calls that could not be matched are {share:.1%} of the critical path, the chain of work and transfers "
            "that sets the run's length. A prediction's range goes from their recorded length to their shortest.",
        )


def _on_peers(run: ModelledRun) -> Iterator[_Remark]:
    if run.whole and run.whole.model.messages.are_inferred:
        yield _Remark(note="The trace names no peers, so sends and receives are matched by their times and order.")


def _on_threads(run: ModelledRun) -> Iterator[_Remark]:
    rows = run.rows
    is_aside = (rows.library == Library.MPI) & ~rows.is_on_main_thread
    if not is_aside.any():
        return
    share = np.bincount(rows.resource[is_aside], (rows.end - rows.start)[is_aside]).max() / run.run_ms
    yield _Remark(
        Doubt.THREADS if share > MUCH_OF_THE_PATH else None,
        f"The model follows the thread of each rank that calls MPI most. Another spends {share:.1%} of the run in MPI.",
    )


def _on_cycles(run: ModelledRun) -> Iterator[_Remark]:
    if run.tally.cut_calls:
        window = next(window for window in run if len(window.own.cut_calls))
        calls = window.own
        first = calls.cut_calls[calls.end[calls.cut_calls].argmin()]
        yield _Remark(
            Doubt.CYCLE,
            f"The dependencies form a cycle, first on {run.rows.names[window.rank[first]]} at {calls.end[first]:.10g} "
            f"ms, so the trace's times or messages are wrong. "
            f"The model cut it in {run.tally.cut_calls:,} of the calls.",
        )


def _are_within_stages(run: ModelledRun) -> bool:
    """Return whether each collective joins the replicas of one stage. Then the messages bear the groups out."""
    if not (run.whole and (pipeline := run.pipeline)):
        return False
    model = run.whole.model
    call, instance = model.collectives.instances
    members = pd.Series(pipeline.stage[model.calls.rank[call]]).groupby(instance)
    return bool(((members.nunique() == 1) & (members.size() == pipeline.replicas)).all())


def _on_collectives(run: ModelledRun) -> Iterator[_Remark]:
    tally = run.tally
    if tally.inferred_collectives:
        yield _Remark(
            None if _are_within_stages(run) else Doubt.INFERRED_COMMUNICATORS,
            "The collective calls do not match in order on all ranks, as happens with sub-communicators (smaller "
            f"groups of ranks) that the trace does not name. {tally.inferred_collectives:,} calls were grouped "
            "by the times at which they end.",
        )
    elif tally.collective_calls and tally.unnamed_communicators:
        yield _Remark(
            note="The trace names no communicator (group of ranks), so collective calls, such as barriers, are "
            "matched by their order on each rank."
        )
    if tally.stray_waits and not tally.unnamed_communicators:
        yield _Remark(
            note=f"{tally.stray_waits:,} collective calls that need not wait end just after another rank arrives, "
            "and are taken to wait for it."
        )
    elif tally.stray_waits:
        yield _Remark(
            Doubt.INFERRED_COMMUNICATORS,
            f"{tally.stray_waits:,} calls of broadcasts or reductions wait as if several groups of ranks ran their "
            "own side by side. Each is taken to wait for the rank that arrived just before it ended.",
        )
    if tally.nonblocking_calls and "completed_ms" not in run.rows.tasks.rows:
        yield _Remark(note="A nonblocking collective is taken to complete in the first wait that ends late enough.")

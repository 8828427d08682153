"""How far the answer holds: what the trace lacks, and what the model cannot follow."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Flags
from trimtab.model.calls import Library
from trimtab.studies.imbalance.causes.model import any_source
from trimtab.studies.imbalance.causes.model.call_paths import Work
from trimtab.studies.imbalance.causes.model.dependencies import Wait
from trimtab.studies.imbalance.causes.model.run_model import RunModel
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


def unmatched_ms(critical_path: pd.DataFrame) -> float:
    unmatched = critical_path[critical_path["state"] == Wait.UNMATCHED]
    return float((unmatched["end_ms"] - unmatched["start_ms"]).sum())


def queued_ms(model: RunModel, work: Work, has_transfer: Flags, has_work: Flags) -> float:
    """Return the time on the critical path for which a rank was ready to run, and had no CPU."""
    if "queued_ms" not in model.rows.tasks.rows:
        return 0.0
    rate = np.nan_to_num(model.rows.per_ms("queued_ms"))
    in_calls = (rate[model.calls.row] * model.replay.transfer)[has_transfer]
    return float(in_calls.sum() + (rate[work.row] * work.length)[has_work[work.call]].sum())


class _Remark(NamedTuple):
    doubt: Doubt | None = None
    note: str = ""


def doubts_and_notes(model: RunModel, critical_path: pd.DataFrame, queued_ms: float) -> tuple[set[Doubt], list[str]]:
    remarks = [
        *_on_shared_cores(queued_ms / model.replay.run_ms),
        *_on_clocks(model),
        *_on_unnamed_calls(model),
        *_on_any_source(model),
        *_on_a_late_start(model, critical_path),
        *_on_unmatched_calls(model, critical_path),
        *_on_peers(model),
        *_on_threads(model),
        *_on_cycles(model),
        *_on_collectives(model),
    ]
    found = {remark.doubt for remark in remarks}
    # Either alone is usual: hosts' clocks differ, and ranks communicate in groups.
    if model.collectives.inferred and np.ptp(model.offsets.ms) > model.replay.run_ms:
        found.add(Doubt.SEVERAL_RUNS)
    if model.rows.ranks.is_old_conversion:
        found.add(Doubt.OLD_CONVERSION)
    if model.rows.ranks.untimed_bursts_ms > MUCH_OF_THE_PATH * model.replay.run_ms:
        found.add(Doubt.UNTIMED_BURSTS)
    if model.rows.ranks.untimed_polls_ms > MUCH_OF_THE_PATH * model.replay.run_ms:
        found.add(Doubt.UNTIMED_POLLS)
    if model.rows.ranks.missing:
        found.add(Doubt.MISSING_RANKS)
    if np.isin(model.calls.library, (Library.NONE, Library.PROFILER)).all() and not len(model.messages.send):
        found.add(Doubt.NO_CALLS)
    calls = model.calls
    if not model.rows.ranks.is_exact and calls.work_by_rank.max() < NEXT_TO_NO_WORK * model.replay.run_ms:
        found.add(Doubt.NO_WORK)
    return {doubt for doubt in found if doubt}, [remark.note for remark in remarks]


def _on_shared_cores(share: float) -> Iterator[_Remark]:
    if share > MUCH_OF_THE_PATH:
        yield _Remark(Doubt.SHARED_CORES, f"For {share:.0%} of the critical path, a rank was waiting for a CPU.")


def _on_clocks(model: RunModel) -> Iterator[_Remark]:
    if not model.offsets.are_evident:
        return
    offsets = model.offsets.ms
    worst = np.abs(offsets).argmax()
    direction = "ahead" if offsets[worst] > 0 else "behind"
    drift = np.ptp(model.offsets.drift)
    drifts = f", and they drift by up to {1e6 * drift:.3g} in a million" if drift else ""
    yield _Remark(
        note=f"The ranks' clocks are offset, {model.rows.names[worst]}'s the most: {abs(offsets[worst]):.4g} ms "
        f"{direction}{drifts}. The results are corrected for that; ranks.csv has the offsets."
    )


def _on_unnamed_calls(model: RunModel) -> Iterator[_Remark]:
    if kinds := sorted(model.rows.unnamed_calls):
        yield _Remark(note=f"These behave as calls that wait for other ranks, and count as such: {listed(kinds)}.")


def _on_any_source(model: RunModel) -> Iterator[_Remark]:
    stated = any_source.ranks_that_take_any_source(model.calls, model.messages)
    seeming = np.setdiff1d(any_source.ranks_that_seem_to_take_any_source(model.calls, model.messages), stated)
    for ranks, verb in ((stated, "take"), (seeming, "seem to take")):
        if len(ranks):
            yield _Remark(
                Doubt.ANY_SOURCE,
                f"Receives of {listed(model.rows.names[ranks])} {verb} a message from any source. The model keeps "
                "the recorded order of messages, so it cannot follow work that is handed out on demand.",
            )


def has_common_instant(model: RunModel) -> bool:
    return bool(model.rows.is_init.any()) or model.offsets.are_pinned


def _on_a_late_start(model: RunModel, critical_path: pd.DataFrame) -> Iterator[_Remark]:
    """Doubt a late start that may be a clock.

    Messages show only a clock that is behind its sender's. One that is ahead looks like a rank that starts late.
    """
    if has_common_instant(model):
        return
    first = critical_path.iloc[0]
    late_ms = first["end_ms"] - first["start_ms"]
    if first["state"] == Wait.START_AND_END and late_ms > MUCH_OF_THE_PATH * model.replay.run_ms:
        yield _Remark(
            Doubt.LATE_START,
            f"{model.rows.names[int(first['rank'])]} starts {late_ms:.4g} ms after the first rank, or its clock is "
            "ahead. MPI_Init or a barrier in the trace would tell which.",
        )


def _on_unmatched_calls(model: RunModel, critical_path: pd.DataFrame) -> Iterator[_Remark]:
    collectives = model.collectives
    lost = model.rows.ranks.unmatched_messages + model.messages.outside_calls
    if lost:
        yield _Remark(
            note=f"Unmatched messages: {lost:,}, beside {len(model.messages.send):,} that were matched. "
            "They lack their other end, or start or end outside any call."
        )
    if collectives.unmatched or len(collectives.lacking_members):
        yield _Remark(
            note=f"Of the collective calls, such as barriers, {collectives.unmatched:,} could not be matched with any "
            f"other rank's, and {len(collectives.lacking_members):,} with only some."
        )
    share = unmatched_ms(critical_path) / model.replay.run_ms
    is_much = share > MUCH_OF_THE_PATH
    if is_much or lost or collectives.unmatched:
        yield _Remark(
            Doubt.UNMATCHED if is_much else None,
            f"Calls that could not be matched are {share:.1%} of the critical path, the chain of work and transfers "
            "that sets the run's length. A prediction's range goes from their recorded length to their shortest.",
        )


def _on_peers(model: RunModel) -> Iterator[_Remark]:
    if model.messages.are_inferred:
        yield _Remark(note="The trace names no peers, so sends and receives are matched by their times and order.")


def _on_threads(model: RunModel) -> Iterator[_Remark]:
    rows = model.rows
    is_aside = (rows.library == Library.MPI) & ~rows.is_on_main_thread
    if not is_aside.any():
        return
    share = np.bincount(rows.resource[is_aside], (rows.end - rows.start)[is_aside]).max() / model.replay.run_ms
    yield _Remark(
        Doubt.THREADS if share > MUCH_OF_THE_PATH else None,
        f"The model follows the thread of each rank that calls MPI most. Another spends {share:.1%} of the run in MPI.",
    )


def _on_cycles(model: RunModel) -> Iterator[_Remark]:
    calls = model.calls
    cut = model.replay.cut_calls
    if len(cut):
        first = cut[calls.end[cut].argmin()]
        yield _Remark(
            Doubt.CYCLE,
            f"The dependencies form a cycle, first on {model.rows.names[calls.rank[first]]} at {calls.end[first]:.10g} "
            f"ms, so the trace's times or messages are wrong. The model cut it in {len(cut):,} of the calls.",
        )


def _are_within_stages(model: RunModel) -> bool:
    """Return whether each collective joins the replicas of one stage. Then the messages bear the groups out."""
    if not (pipeline := model.pipeline):
        return False
    call, instance = model.collectives.instances
    members = pd.Series(pipeline.stage[model.calls.rank[call]]).groupby(instance)
    return bool(((members.nunique() == 1) & (members.size() == pipeline.replicas)).all())


def _on_collectives(model: RunModel) -> Iterator[_Remark]:
    collectives = model.collectives
    if collectives.inferred:
        yield _Remark(
            None if _are_within_stages(model) else Doubt.INFERRED_COMMUNICATORS,
            "The collective calls do not match in order on all ranks, as happens with sub-communicators (smaller "
            f"groups of ranks) that the trace does not name. {collectives.inferred:,} calls were grouped by the times "
            "at which they end.",
        )
    elif len(collectives.instances.call) and model.has_unnamed_communicator:
        yield _Remark(
            note="The trace names no communicator (group of ranks), so collective calls, such as barriers, are "
            "matched by their order on each rank."
        )
    if model.stray_waits and not model.has_unnamed_communicator:
        yield _Remark(
            note=f"{model.stray_waits:,} collective calls that need not wait end just after another rank arrives, "
            "and are taken to wait for it."
        )
    elif model.stray_waits:
        yield _Remark(
            Doubt.INFERRED_COMMUNICATORS,
            f"{model.stray_waits:,} calls of broadcasts or reductions wait as if several groups of ranks ran their "
            "own side by side. Each is taken to wait for the rank that arrived just before it ended.",
        )
    if model.calls.is_nonblocking.any() and "completed_ms" not in model.rows.tasks.rows:
        yield _Remark(note="A nonblocking collective is taken to complete in the first wait that ends late enough.")

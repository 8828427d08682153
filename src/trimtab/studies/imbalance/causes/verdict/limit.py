"""What limits the run, and the doubts that go with that answer."""

from dataclasses import dataclass, field, replace

import numpy as np

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS, Limit
from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.causes.model.call_paths import ROOT
from trimtab.studies.imbalance.causes.model.pipeline import Pipeline
from trimtab.studies.imbalance.causes.model.rounds import MIN_ROUNDS
from trimtab.studies.imbalance.causes.model.window import Window
from trimtab.studies.imbalance.causes.verdict.cause import (
    NOISE_MARGIN,
    steady_ones,
)
from trimtab.studies.imbalance.causes.verdict.clearing import HIDE_A_CAUSE, doubts_without_a_cause, has_a_suspect
from trimtab.studies.imbalance.causes.verdict.doubts import Doubt
from trimtab.studies.imbalance.causes.verdict.evidence import Evidence
from trimtab.studies.imbalance.causes.verdict.gains import ALL_RANKS, Candidate
from trimtab.studies.imbalance.causes.verdict.predictions import NO_NUMBER, Estimate
from trimtab.studies.imbalance.causes.verdict.threads import OPENMP_RUNTIME

LOW_EFFICIENCY = 0.9
SLOW_CORE = 0.25
"""A core of a shared host may cost this share of a run, for many rounds on end."""
MOST_OF_A_NODE = 0.75
ABOUT_AS_MUCH = 0.9
MUCH_VARIATION = 0.1
"""A share of the run. A pipeline passes every delay on, so the jitter of equal work costs some of that."""


@dataclass(frozen=True)
class Answer:
    limit: Limit
    cause: Candidate | None = None
    gain: Estimate = NO_NUMBER
    slow_ranks: list[int] = field(default_factory=list)
    light_ranks: list[int] = field(default_factory=list)
    node: str | None = None
    stage: int | None = None


def what_limits(evidence: Evidence) -> Answer:
    if not evidence.knows_the_work:
        return Answer(Limit.UNKNOWN)
    of_work = _of_work(evidence)
    if evidence.is_on_demand:
        return of_work if of_work and _is_plain(evidence, of_work) else Answer(Limit.UNKNOWN)
    if pipeline := evidence.run.pipeline:
        of_work = _varying_microbatches(evidence, of_work) or (of_work and _with_its_stage(evidence, pipeline, of_work))
    if _gpus_wait_for_hosts(evidence, of_work):
        return Answer(Limit.HOST)
    of_work = _idle_threads(evidence, of_work) or of_work
    if of_work and _is_openmps_wait(evidence, of_work):
        # If the threads shared the work that the rank waits for, some of it would be left.
        of_work = replace(of_work, limit=Limit.THREADS, gain=of_work.gain._replace(low_ms=0))
    late = _late_start(evidence)
    if late and (of_work is None or late.gain.ms > of_work.gain.ms):
        return late
    if of_work:
        return of_work
    hiding = doubts_without_a_cause(evidence) & HIDE_A_CAUSE
    may_be_hidden = has_a_suspect(evidence)
    if not (may_be_hidden or hiding - {Doubt.FEW_ROUNDS}) and (light := _light_ranks(evidence)):
        return light
    limit = _limit_of_all(evidence)
    if limit != Limit.NONE:  # this holds whatever the threads do
        hiding -= {Doubt.UNSEEN_THREADS}
    return Answer(Limit.UNKNOWN if hiding or may_be_hidden else limit)


def doubts_about(evidence: Evidence, answer: Answer) -> list[Doubt]:
    found = set(doubts_without_a_cause(evidence) if answer.limit == Limit.UNKNOWN else evidence.known_doubts)
    if answer.gain.high_ms - answer.gain.low_ms > OCCASIONAL_DELAYS * evidence.run_ms:
        found |= {Doubt.CUT_START} if evidence.uncompared_ms > OCCASIONAL_DELAYS * evidence.run_ms else set()
        found |= {Doubt.UNMATCHED} if evidence.run.unknown_ms > evidence.bar.least_ms else set()
    if answer.limit == Limit.RANK and answer.cause and _may_be_the_host(evidence, answer.cause):
        found.add(Doubt.UNSTEADY)
    return [doubt for doubt in Doubt if doubt in found]


def _may_be_the_host(evidence: Evidence, cause: Candidate) -> bool:
    is_small = evidence.bar.rounds >= MIN_ROUNDS and cause.gain_ms < SLOW_CORE * evidence.run_ms
    if not is_small or evidence.stall_ms(cause) is not None:
        return False
    return not steady_ones(evidence.gains, cause.path, [cause.rank], evidence.bar)


def _is_plain(evidence: Evidence, answer: Answer) -> bool:
    """Return whether one rank's lead is too large and too steady for any order of messages to hide it."""
    if answer.limit != Limit.RANK or answer.cause is None:
        return False
    rank, path, _ = answer.cause
    is_steady = evidence.bar.rounds < MIN_ROUNDS or bool(steady_ones(evidence.gains, path, [rank], evidence.bar))
    return is_steady and evidence.gains.excess(path).excess_ms[rank] > NOISE_MARGIN * evidence.bar.noise_ms


def _of_work(evidence: Evidence) -> Answer | None:
    gains, found, _ = evidence.agreed
    if found is None or gains.run.rounds.are_out_of_step:
        return None
    cause, slow_ranks = found
    if cause.rank == ALL_RANKS and not slow_ranks and evidence.run_ms - evidence.even.ms <= evidence.bar.least_ms:
        return None  # the ranks take turns, and even work would gain nothing
    if cause.rank == ALL_RANKS and evidence.predictor.may_be_a_farm:
        return None  # workers do more than the rank that hands out their work, and should
    mended = gains.mended(cause.rank, cause.path)
    gain = evidence.predictor.gain(mended)
    if evidence.uncompared_ms:
        ranks = slow_ranks or ([cause.rank] if cause.rank != ALL_RANKS else range(gains.run.ranks))

        def without_what_may_be_slow(window: Window) -> Floats:
            return mended(window) * (window.rounds.is_compared() | ~np.isin(window.rank, ranks))

        gain = gain._replace(high_ms=evidence.predictor.gain(without_what_may_be_slow).high_ms)
    if cause.rank != ALL_RANKS:
        return Answer(Limit.RANK, cause, gain)
    node = _node_of(evidence, slow_ranks)
    return Answer(Limit.NODE if node else Limit.UNEVEN_WORK, cause, gain, slow_ranks, node=node)


def _node_of(evidence: Evidence, slow_ranks: list[int]) -> str | None:
    """Return the node, if these are most of its ranks and no others."""
    nodes = evidence.run.rows.nodes
    if len(slow_ranks) < 2 or nodes.nunique() < 2 or nodes[slow_ranks].nunique() != 1:
        return None
    node = nodes[slow_ranks[0]]
    return node if len(slow_ranks) >= MOST_OF_A_NODE * (nodes == node).sum() else None


def _varying_microbatches(evidence: Evidence, of_work: Answer | None) -> Answer | None:
    """Prefer the variation if it costs more than all lasting differences. It makes each replica slow in turn."""
    gain = evidence.predictor.gain(evidence.even_work)
    if evidence.varying_ms <= max(MUCH_VARIATION * evidence.run_ms, gain.ms - evidence.varying_ms):
        return None
    cause = of_work.cause if of_work and of_work.limit == Limit.RANK else None
    if cause and evidence.stall_ms(cause) is not None:
        return None
    return Answer(Limit.UNEVEN_WORK, Candidate(ALL_RANKS, ROOT, gain.ms), gain)


def _with_its_stage(evidence: Evidence, pipeline: Pipeline, of_work: Answer) -> Answer:
    """Name the stage if it has the excess in every replica, and no other has."""
    assert of_work.cause
    if of_work.cause.rank != ALL_RANKS:
        return replace(of_work, stage=int(pipeline.stage[of_work.cause.rank]))
    excess_ms = evidence.gains.excess(of_work.cause.path).excess_ms
    is_heavy = excess_ms > excess_ms.max() / 2
    stage = int(pipeline.stage[excess_ms.argmax()])
    if pipeline.replicas == 1 or (is_heavy != (pipeline.stage == stage)).any():
        return of_work
    return replace(of_work, limit=Limit.STAGE, stage=stage, node=None, slow_ranks=np.flatnonzero(is_heavy).tolist())


def _gpus_wait_for_hosts(evidence: Evidence, of_work: Answer | None) -> bool:
    """Return whether every GPU loses more to its host than to anything else, which no missing rank can change."""
    gpus = evidence.gpus
    if gpus is None or not evidence.run.rows.is_gpu_rank.all():
        return False
    least_ms = max((1 - LOW_EFFICIENCY) * evidence.run_ms, *gpus[["communication_ms", "other_idle_ms"]].mean())
    return bool(gpus["host_wait_ms"].min() > max(least_ms, of_work.gain.ms if of_work else 0))


def _idle_threads(evidence: Evidence, of_work: Answer | None) -> Answer | None:
    """Prefer the threads if sharing the work among them gains about as much as sharing it among the ranks."""
    threads = evidence.threads
    if threads.efficiency > LOW_EFFICIENCY and of_work is None:
        return None
    if threads.shared_work is None:
        return None
    gain = evidence.predictor.gain(threads.shared_work)
    if gain.ms <= max(evidence.bar.noise_ms, ABOUT_AS_MUCH * (evidence.run_ms - evidence.even.ms) if of_work else 0):
        return None
    rank = of_work.cause.rank if of_work and of_work.cause and of_work.cause.rank == threads.rank else ALL_RANKS
    return Answer(Limit.THREADS, Candidate(rank, ROOT, gain.ms), gain)


def _is_openmps_wait(evidence: Evidence, answer: Answer) -> bool:
    return bool(answer.cause and OPENMP_RUNTIME.fullmatch(evidence.gains.paths.tree.name[answer.cause.path]))


def _late_start(evidence: Evidence) -> Answer | None:
    run = evidence.run
    late_ms = run.begins[: run.ranks] - run.begin
    if run.may_start_together or late_ms.max() <= evidence.bar.noise_ms or evidence.likely.replay.is_in_mid_run:
        return None

    def on_time(window: Window) -> Floats:
        work = window.work.copy()
        work[window.firsts[: run.ranks] + 1] -= 0 if window.number else late_ms
        return work

    gain = evidence.predictor.gain(on_time)
    if gain.ms <= evidence.bar.noise_ms:
        return None
    late_ranks = [rank for rank in np.argsort(-late_ms, kind="stable").tolist() if late_ms[rank] > late_ms.max() / 2]
    answer = Answer(Limit.LATE_START, Candidate(late_ranks[0], ROOT, gain.ms), gain)
    if len(late_ranks) == 1:
        return answer
    return replace(answer, cause=Candidate(ALL_RANKS, ROOT, gain.ms), slow_ranks=late_ranks)


def _light_ranks(evidence: Evidence) -> Answer | None:
    """Find the ranks with too little work. Where they are few, nobody exceeds the median."""
    gain = evidence.predictor.gain(evidence.even_work)
    if gain.low_ms <= OCCASIONAL_DELAYS * evidence.run_ms:
        return None
    lacking_ms = evidence.even_by_rank - evidence.run.work_by_rank
    light = [rank for rank in np.argsort(-lacking_ms, kind="stable").tolist() if lacking_ms[rank] > gain.ms]
    if gain.low_ms <= evidence.bar.noise_ms:
        lagging = evidence.comparison.steady(ROOT, light, evidence.bar.least_ms, evidence.run.ranks, sign=-1)
        if not light or lagging != light:
            return None
    return Answer(Limit.UNEVEN_WORK, Candidate(ALL_RANKS, ROOT, gain.ms), gain, light_ranks=light)


def _limit_of_all(evidence: Evidence) -> Limit:
    transfer = evidence.ideal_ms / evidence.run_ms
    # Noise alone makes ranks wait in turn. What counts is what would remain with even work.
    serialisation = max(
        evidence.run.work_by_rank.max() / evidence.ideal_ms, evidence.even_by_rank.max() / evidence.even_ideal_ms
    )
    if serialisation < min(transfer, LOW_EFFICIENCY) and Doubt.NO_CALLS not in evidence.known_doubts:
        return Limit.BUBBLE if evidence.run.pipeline else Limit.SERIALISATION
    return Limit.TRANSFER if transfer < LOW_EFFICIENCY else Limit.NONE

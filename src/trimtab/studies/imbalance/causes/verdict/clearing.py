"""What may hide a cause. With none found, the ranks are cleared only if nothing does."""

import numpy as np

from trimtab.analysis.imbalance_summary import OCCASIONAL_DELAYS
from trimtab.studies.imbalance.causes.model.rounds import MIN_ROUNDS
from trimtab.studies.imbalance.causes.verdict.cause import (
    MORE_THAN_NOISE,
)
from trimtab.studies.imbalance.causes.verdict.doubts import Doubt
from trimtab.studies.imbalance.causes.verdict.evidence import Evidence

MUCH_UNKNOWN = 0.1
"""With a larger share of one rank's time unknown, no rank is cleared."""
FILLS_THE_RUN = 0.9
HIDE_A_CAUSE = {
    *(Doubt.SEVERAL_RUNS, Doubt.UNMATCHED, Doubt.SHARED_CORES, Doubt.LATE_START, Doubt.MISSING_RANKS),
    *(Doubt.NO_WORK, Doubt.CUT_START, Doubt.FEW_ROUNDS, Doubt.UNSEEN_THREADS),
}


def doubts_without_a_cause(evidence: Evidence) -> set[Doubt]:
    found = set(evidence.known_doubts)
    if evidence.agreed.is_disputed or evidence.run.unknown_ms > MUCH_UNKNOWN * evidence.run_ms:
        found.add(Doubt.UNMATCHED)
    if evidence.uncompared_ms > evidence.bar.noise_ms or evidence.run.rounds.are_out_of_step:
        found.add(Doubt.CUT_START)
    if _is_too_uneven_to_clear(evidence):
        found.add(Doubt.FEW_ROUNDS)
    if evidence.threads.are_unseen:
        found.add(Doubt.UNSEEN_THREADS)
    return found


def _is_too_uneven_to_clear(evidence: Evidence) -> bool:
    run_ms = evidence.run_ms
    work_ms = evidence.comparison.all_work.by_rank
    even_gain_ms = run_ms - evidence.even.ms
    most_noise = OCCASIONAL_DELAYS if evidence.bar.rounds < MIN_ROUNDS else MORE_THAN_NOISE
    if np.fmax(even_gain_ms, work_ms.max() - work_ms.mean()) > most_noise * run_ms:
        return True
    may_be_buried = evidence.bar.noise_ms > MORE_THAN_NOISE * run_ms and evidence.lead_ms > MUCH_UNKNOWN * run_ms
    return bool(may_be_buried and even_gain_ms > OCCASIONAL_DELAYS * run_ms)


def has_a_suspect(evidence: Evidence) -> bool:
    """Return whether a rank has clearly more work, and the model that finds no gain in it may lack a wait."""
    run = evidence.run
    noise_ms = evidence.bar.noise_ms
    if evidence.lead_ms > noise_ms and run.work_by_rank.max() > FILLS_THE_RUN * evidence.run_ms:
        return True
    if not (evidence.known_doubts or run.rows.unnamed_calls or run.tally.messages_outside_calls):
        return False
    by_kind = (evidence.gains.excess(path).time_ms for path in evidence.gains.outermost)
    return any(total.max() - np.median(total) > noise_ms for total in by_kind)

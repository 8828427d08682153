"""What a replay's settings do to memory and to traffic."""

import pandas as pd

from trimtab.analysis.placements.known_totals import KnownTotal, if_known
from trimtab.analysis.placements.memory_words import (
    Overflow,
    byte_cost_words,
    multiplies,
    overflow_words,
    peak_sentence,
    traffic_sentence,
)
from trimtab.analysis.placements.words import SET_BYTE_COST, bound_sentence, known_effect, known_memory, known_traffic
from trimtab.analysis.replay.notes import name_of
from trimtab.analysis.replay.summary import SETTING, ReplaySummary, Total, labels_of, summary_of
from trimtab.balancers.names import NONE, RECORDED
from trimtab.model.result import Result
from trimtab.report.words import count


def cost_sentences(result: Result, advised: Total | None) -> list[str]:
    """Say what the settings do to memory and traffic. `advised` is None where it is best not to balance."""
    summary = summary_of(result)
    if summary["phases"] < 2:
        return []
    phases = result.tables["phases"]
    sentences = []
    if advised:
        sentences += _memory(advised, phases, summary)
        sentences += _traffic(advised, summary)
    return sentences + _others_that_do_not_fit(result.tables["totals"], advised, phases, summary)


def known_loads_sentences(total: KnownTotal, summary: ReplaySummary) -> list[str]:
    """Say what known loads would gain. With only one phase, tell of their memory and traffic too."""
    unit = summary["unit"]
    memory_unit = summary["memory_unit"]
    if total.migrations:
        sentence = f"With the loads known in advance, {total.strategy} would take {known_effect(total, unit)}."
    else:
        sentence = "Even with the loads known in advance, none of these settings would beat the recorded placement."
    if total.overflow:
        sentence += f" That does not fit in memory: {overflow_words(total.overflow, memory_unit)}."
    sentences = [f"{sentence} {bound_sentence(total, unit)}"]
    if summary["phases"] == 1:
        sentences += known_memory(total, memory_unit)
        if not summary["byte_cost"]:
            sentences += known_traffic(total, None, unit)
    return sentences


def _phases_of(setting: Total, phases: pd.DataFrame) -> pd.DataFrame:
    return phases[(phases[SETTING] == list(labels_of(setting))).all(axis="columns")]


def _memory(advised: Total, phases: pd.DataFrame, summary: ReplaySummary) -> list[str]:
    unit = summary["memory_unit"]
    own = _phases_of(advised, phases)
    if overflow := Overflow.worst(own.iloc[1:]):
        return [f"The recommended setting does not always fit in memory: {overflow_words(overflow, unit)}."]
    if overflow := Overflow.worst(own):
        return [
            f"The recommended setting fits in memory, but the first phase does not: {overflow_words(overflow, unit)}."
        ]
    before = if_known(summary["unbalanced_max_memory"])
    after = if_known(own["max_memory"].iloc[1:].max())
    if before is None or after is None or summary["is_cluster"]:  # a cluster's peak would leave out its containers
        return []
    return [peak_sentence(before, after, own["memory_excess"].notna().any(), unit)]


def _others_that_do_not_fit(
    totals: pd.DataFrame, advised: Total | None, phases: pd.DataFrame, summary: ReplaySummary
) -> list[str]:
    """Names the fastest of them; the notes have each."""
    unfit = totals[~totals["within_memory"] & (totals["strategy"] != RECORDED)].sort_values("total_time", kind="stable")
    others = unfit.to_dict("records")
    if advised:
        others = [setting for setting in others if labels_of(setting) != labels_of(advised)]
    if not others:
        return []
    fastest = others[0]
    overflow = Overflow.worst(_phases_of(fastest, phases).iloc[1:])
    assert overflow
    sentence = f"Memory runs out with {name_of(fastest)}: {overflow_words(overflow, summary['memory_unit'])}."
    if len(others) > 1:
        sentence += f" It also does with {count(len(others) - 1, 'other setting')}; see the notes."
    return [sentence]


def _traffic(advised: Total, summary: ReplaySummary) -> list[str]:
    before = summary["unbalanced_crossing_bytes"]
    after = advised["crossing_bytes"]
    if summary["byte_cost"] or not multiplies(before, after):
        return []
    sentence = traffic_sentence(before or 0, after or 0)
    rivals = summary["overtaking"]
    if not rivals:
        return [f"{sentence} No usable setting that is slower now would overtake it at any byte cost."]
    first, *later = rivals
    cost = byte_cost_words(first["byte_cost"], summary["unit"])
    sentence += f" The advice changes once a byte costs over {cost}: these placements then lose to {name_of(first)}"
    for rival in later:
        if rival["strategy"] == NONE:
            sentence += f", and over {rival['byte_cost']:.3g} {summary['unit']} to {name_of(rival)}"
    return [f"{sentence}. {SET_BYTE_COST}"]

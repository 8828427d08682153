"""What a replay's settings do to memory and to traffic."""

import pandas as pd

from trimtab.balancers.names import NONE, RECORDED
from trimtab.model.result import Result
from trimtab.report.words import count
from trimtab.studies.balance.advice import KnownTotal, if_known
from trimtab.studies.balance.findings import SET_BYTE_COST, known_sentence, known_sentences, known_traffic
from trimtab.studies.balance.memory_words import (
    Overflow,
    byte_cost_words,
    multiplies,
    overflow_words,
    peak_sentence,
    traffic_sentence,
)
from trimtab.studies.balance.stored import with_times
from trimtab.studies.replay.notes import describe
from trimtab.studies.replay.summary import Overtaking, Summary, Total, summary_of

_SETTING = ["strategy", "period", "budget"]


def cost_sentences(result: Result, advised: Total | None) -> list[str]:
    """`advised` is the setting to use, or None where it is best not to balance."""
    summary = summary_of(result)
    if summary["phases"] < 2:
        return []
    phases = with_times(result.tables["phases"])
    sentences = []
    if advised:
        sentences += _memory(advised, phases, summary)
        sentences += _traffic(advised, summary)
    return sentences + _others_that_do_not_fit(result.tables["totals"], advised, phases, summary)


def known_loads_sentences(total: KnownTotal, summary: Summary) -> list[str]:
    """With one phase they are the whole answer."""
    unit = summary["unit"]
    if summary["phases"] == 1:
        traffic = [] if summary["byte_cost"] else known_traffic(total, None, unit)
        return known_sentences(total, unit, summary["memory_unit"]) + traffic
    sentence = known_sentence(total, unit)
    if total.overflow:
        sentence += f" That does not fit in memory: {overflow_words(total.overflow, summary['memory_unit'])}."
    return [sentence]


def _name(setting: Total | Overtaking) -> str:
    if setting["strategy"] == NONE:
        return "no balancing"
    return describe(setting["strategy"], setting["period"], setting["budget"])


def _phases_of(setting: Total, phases: pd.DataFrame) -> pd.DataFrame:
    labels = [setting["strategy"], setting["period"], setting["budget"]]
    return phases[(phases[_SETTING] == labels).all(axis="columns")]


def _memory(advised: Total, phases: pd.DataFrame, summary: Summary) -> list[str]:
    unit = summary["memory_unit"]
    own = _phases_of(advised, phases)
    if overflow := Overflow.worst(own.iloc[1:]):
        return [f"That setting does not always fit in memory: {overflow_words(overflow, unit)}."]
    if overflow := Overflow.worst(own):
        return [f"That setting fits in memory, but the recorded start does not: {overflow_words(overflow, unit)}."]
    before = if_known(summary["unbalanced_max_memory"])
    after = if_known(own["max_memory"].iloc[1:].max())
    if before is None or after is None or summary["is_cluster"]:  # a cluster's peak would leave out its containers
        return []
    return [peak_sentence(before, after, own["memory_excess"].notna().any(), unit)]


def _others_that_do_not_fit(
    totals: pd.DataFrame, advised: Total | None, phases: pd.DataFrame, summary: Summary
) -> list[str]:
    """Names the fastest of them; the notes have each."""
    if "within_memory" not in totals:  # release 1 wrote none
        return []
    unfit = totals[~totals["within_memory"] & (totals["strategy"] != RECORDED)].sort_values("total_time", kind="stable")
    others = [setting for setting in unfit.to_dict("records") if not advised or _name(setting) != _name(advised)]
    if not others:
        return []
    fastest = others[0]
    overflow = Overflow.worst(_phases_of(fastest, phases).iloc[1:])
    assert overflow
    sentence = f"With {_name(fastest)}, memory runs out: {overflow_words(overflow, summary['memory_unit'])}."
    if len(others) > 1:
        sentence += f" It also does with {count(len(others) - 1, 'other setting')}; see the notes."
    return [sentence]


def _traffic(advised: Total, summary: Summary) -> list[str]:
    before = summary["unbalanced_crossing_bytes"]
    after = advised["crossing_bytes"]
    if summary["byte_cost"] or not multiplies(before, after):
        return []
    sentence = traffic_sentence(before or 0, after or 0)
    rivals = summary["overtaking"]
    if not rivals:
        return [f"{sentence} No byte cost makes another of these settings faster."]
    first, *later = rivals
    cost = byte_cost_words(first["byte_cost"], summary["unit"])
    sentence += f" The advice changes once a byte costs over {cost}: these placements then lose to {_name(first)}"
    for rival in later:
        if rival["strategy"] == NONE:
            sentence += f", and over {rival['byte_cost']:.3g} {summary['unit']} to {_name(rival)}"
    return [f"{sentence}. {SET_BYTE_COST}"]

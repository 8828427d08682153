"""Which variant is best, and by how much."""

import math
from collections.abc import Sequence

import pandas as pd

from trimtab.analysis.stats.estimates import Estimate
from trimtab.analysis.stats.means import MOST_REPEATS
from trimtab.analysis.stats.words import with_interval
from trimtab.report.words import listing
from trimtab.studies.experiments.comparisons import OVERALL
from trimtab.studies.experiments.stored import ExperimentSummary

_MOST_WINNERS = 4
_FINE_BELOW = 0.1


def on_the_best(comparisons: pd.DataFrame, summary: ExperimentSummary, kinds: Sequence[str]) -> list[str]:
    """Return a paragraph for each set of settings that was compared, for these kinds of comparison."""
    return [
        _paragraph(contests, summary)
        for kind in kinds
        for _, contests in comparisons[comparisons["kind"] == kind].groupby("compared", sort=False)
    ]


def _paragraph(contests: pd.DataFrame, summary: ExperimentSummary) -> str:
    first = contests.iloc[0]
    shown = contests[contests["is_shown"]]
    is_choice = first["kind"] in ("choice", OVERALL)
    extreme = "highest" if summary["maximise"] else "lowest"
    wins = "is best" if is_choice else f"has the {extreme} {summary['objective']}"
    what = first["compared"]
    what = f"combination of {what}" if first["kind"] == OVERALL and " and " in what else what
    if shown.empty:
        example = contests.sort_values("p_value", kind="stable").iloc[0]
        anywhere = f", in any of {len(contests):,} comparisons at equal other settings" if len(contests) > 1 else ""
        answer = f"The runs cannot tell which {what} {wins}{anywhere}."
    else:
        example = shown.iloc[-1]
        answer = _winners(contests, shown, what, wins)
    sentences = [answer, _lead(example, summary, is_named=example["is_shown"] and len(contests) == 1)]
    if first["kind"] == "number":
        sentences.append(f"That makes a value better only if {first['compared']} leaves the problem the same.")
    return " ".join(sentences)


def _winners(contests: pd.DataFrame, shown: pd.DataFrame, what: str, wins: str) -> str:
    places = {str(best): own["at"].to_list() for best, own in shown.groupby("best", sort=False)}
    clauses = [f"{best} {wins}{_where(at)}" for best, at in sorted(places.items(), key=lambda item: -len(item[1]))]
    if len(clauses) > _MOST_WINNERS:
        clauses[_MOST_WINNERS:] = [f"comparisons.csv has {len(clauses) - _MOST_WINNERS:,} more"]
    if open_at := contests["at"][~contests["is_shown"]].to_list():
        clauses.append(f"the runs cannot tell{_where(open_at)}")
    elif len(places) == 1 < len(contests):
        every = "both" if len(contests) == 2 else f"all {len(contests):,}"
        return f"{shown['best'].iloc[0]} {wins} in {every} comparisons at equal other settings."
    opening = f"Which {what} {wins} depends on the other settings: " if len(places) > 1 else ""
    return f"{opening}{'; '.join(clauses)}."


def _where(places: Sequence[str]) -> str:
    return f" at {listing(places, 3)}" if any(places) else ""


def _lead(contest: pd.Series, summary: ExperimentSummary, is_named: bool) -> str:
    """Say how far the best mean lies from the next best. `is_named` if the last sentence said whose it is."""
    objective = summary["objective"]
    value = with_interval(Estimate.from_columns(contest, "best_value"))
    opening = f"At {contest['at']}, the" if contest["at"] else "The"
    subject = f"Its {objective}" if is_named else f"{opening} {objective} of {contest['best']}"
    gap = Estimate.from_columns(contest, "difference")
    if gap.value == 0:
        return f"{subject} is {value}, the same as that of {contest['next_best']}."
    direction = "higher" if summary["maximise"] else "lower"
    ratio = Estimate.from_columns(contest, "ratio")
    if math.isnan(ratio.value):
        amount = with_interval(gap if summary["maximise"] else Estimate(-gap.value, -gap.high, -gap.low))
    else:
        low, high = sorted(end - 1 if summary["maximise"] else 1 - end for end in (ratio.low, ratio.high))
        amount = _share(abs(ratio.value - 1))
        amount += f" (95% interval {_share(low)} to {_share(high)})" if ratio.has_interval else ""
    sentence = f"{subject} is {value}: {amount} {direction} than that of {contest['next_best']}, the next best"
    if not contest["is_shown"] and contest["others"] > 1:
        beaten = f"{contest['beaten']:,}" if contest["beaten"] else "none"
        return f"{sentence}. It is shown to beat {beaten} of the {contest['others']:,} others."
    if not contest["is_shown"] and gap.has_interval and not gap.low <= 0 <= gap.high:
        return f"{sentence}, which chance can give with so few repeats for the number of comparisons."
    return f"{sentence}."


def _share(share: float) -> str:
    return f"{share:z.1%}" if abs(share) < _FINE_BELOW else f"{share:z,.0%}"


def on_repeats(comparisons: pd.DataFrame) -> list[str]:
    """Say how many repeats would decide the comparisons that are open."""
    needed = comparisons["repeats_needed"][~comparisons["is_shown"]]
    is_alone = len(comparisons) == 1
    sentences = []

    def which(amount: int) -> str:
        return "the comparison" if is_alone else f"{amount:,} of the {len(comparisons):,} comparisons"

    if single := int(needed.isna().sum()):
        sentences.append(
            f"A single run gives no interval, which leaves {which(single)} open. Set repeats to 5 to learn the noise."
        )
    if len(within_reach := needed[needed <= MOST_REPEATS]):
        most, fewest = within_reach.max(), within_reach.min()
        easiest = f", and {fewest:,.0f} for the clearest" if fewest < most else ""
        sentences.append(
            f"The repeats are too few to decide {which(len(within_reach))}. If the differences and the noise stay as "
            f"they are, an estimated {most:,.0f} repeats would do{easiest}."
        )
    if too_close := int((needed > MOST_REPEATS).sum()):
        sentences.append(
            f"In {which(too_close)} the best are so close that {MOST_REPEATS:,} repeats would probably not part them."
        )
    return sentences

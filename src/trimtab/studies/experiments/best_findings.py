"""Which variant is best, and by how much."""

import math
from collections.abc import Sequence

import pandas as pd

from trimtab.analysis.stats.estimates import Estimate
from trimtab.analysis.stats.means import MOST_REPEATS
from trimtab.analysis.stats.words import TOO_WIDE, is_too_wide
from trimtab.report.words import listing
from trimtab.studies.experiments.comparisons import OVERALL
from trimtab.studies.experiments.stored import ExperimentSummary
from trimtab.studies.experiments.words import mean_in_words, with_unit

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
        example = _most_telling(contests)
        answer = f"The runs cannot tell which {what} {wins}."
    else:
        example = shown.iloc[-1]
        answer = _winners(contests, shown, what, wins)
    sentences = [answer, _lead(example, summary)]
    if first["kind"] == "number":
        sentences.append(f"That makes a value better only if {first['compared']} leaves the problem the same.")
    return " ".join(sentences)


def _most_telling(contests: pd.DataFrame) -> pd.Series:
    """Return the widest gap. A single rank comes last: many settings do nothing there, and its gap is noise."""
    ratios = contests["ratio"]
    gaps = ratios.map(math.log) if (ratios > 0).all() else contests["difference"]
    ranked = contests.assign(is_parallel=contests["tasks"] > 1, gap=gaps.abs())
    return ranked.sort_values(["is_parallel", "gap"], ascending=False).iloc[0]


def _winners(contests: pd.DataFrame, shown: pd.DataFrame, what: str, wins: str) -> str:
    places = {str(best): own["at"].to_list() for best, own in shown.groupby("best", sort=False)}
    clauses = [f"{best} {wins}{_where(at)}" for best, at in sorted(places.items(), key=lambda item: -len(item[1]))]
    if len(clauses) > _MOST_WINNERS:
        clauses[_MOST_WINNERS:] = [f"comparisons.csv has {len(clauses) - _MOST_WINNERS:,} more"]
    if open_at := contests["at"][~contests["is_shown"]].to_list():
        clauses.append(f"the runs cannot tell{_where(open_at)}")
    elif len(places) == 1 < len(contests):
        every = "both" if len(contests) == 2 else f"all {len(contests):,}"
        return f"{shown['best'].iloc[0]} {wins} in {every} comparisons."
    opening = f"Which {what} {wins} depends on the other settings: " if len(places) > 1 else ""
    return f"{opening}{'; '.join(clauses)}."


def _where(places: Sequence[str]) -> str:
    return f" at {listing(places, 3)}" if any(places) else ""


def _lead(contest: pd.Series, summary: ExperimentSummary) -> str:
    """Say how far the best mean lies from the next best."""
    objective = summary["objective"]
    value = contest["best_value"]
    gap = Estimate.from_columns(contest, "difference")
    opening = f"At {contest['at']}, the" if contest["at"] else "The"
    sentence = f"{opening} mean {objective} is {with_unit(value, objective)} with {contest['best']}"
    if gap.value == 0:
        return f"{sentence}, and the same with {contest['next_best']}."
    rival = f"the next best, {contest['next_best']}" if contest["others"] > 1 else contest["next_best"]
    sentence += f", against {with_unit(value - gap.value, objective)} with {rival}. That is {_gap(contest, summary)}."
    if not contest["is_shown"] and contest["others"] > 1:
        beaten = f"{contest['beaten']:,}" if contest["beaten"] else "none"
        return f"{sentence} The first is shown to beat {beaten} of the {contest['others']:,} others."
    if not contest["is_shown"] and gap.has_interval and not gap.low <= 0 <= gap.high:
        return f"{sentence} With so few repeats for the number of comparisons, that may be chance."
    return sentence


def _gap(contest: pd.Series, summary: ExperimentSummary) -> str:
    ahead, behind, sign = ("more", "less", 1) if summary["maximise"] else ("less", "more", -1)
    ratio = Estimate.from_columns(contest, "ratio")
    if math.isnan(ratio.value):
        gap = Estimate.from_columns(contest, "difference")
        lead = Estimate(sign * gap.value, *sorted([sign * gap.low, sign * gap.high]))
        return f"{ahead} by {mean_in_words(lead, summary['objective'], has_a_sign=True)}"
    amount = f"{_share(abs(ratio.value - 1))} {ahead}"
    if not ratio.has_interval:
        return amount
    if is_too_wide(ratio):
        return f"{amount} ({TOO_WIDE})"
    least, most = sorted(sign * (end - 1) for end in (ratio.low, ratio.high))
    if least < 0:
        return f"{amount} (95% interval {_share(-least)} {behind} to {_share(most)} {ahead})"
    return f"{amount} (95% interval {_share(least)} to {_share(most)})"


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

"""The best answer that the runs allow, in words."""

from collections.abc import Mapping

import pandas as pd

from trimtab.analysis.counts.runs import level_of
from trimtab.analysis.counts.words import Glossary
from trimtab.report.words import count, listing, number
from trimtab.studies.cpi.verdict.answer import Standing, Trend, Verdicts, overall_verdict, shown_steadier
from trimtab.studies.cpi.verdict.verdicts import OTHER, STEADY

MOST_NAMED = 8
"""With more groups than this, a finding sums them up."""
_STANDINGS: dict[Standing, str] = {
    "cycles": "cycles CPI holds steady for",
    "ref-cycles": "ref-cycles CPI holds steady for",
    "neither": "neither holds steady, so compare at one frequency only, for",
    "not-cycles": "cycles CPI is ruled out, though ref-cycles CPI is not shown to hold steady, for",
    "not-ref-cycles": "ref-cycles CPI is ruled out, though cycles CPI is not shown to hold steady, for",
    "undecided": "the runs are too few or too noisy to decide for",
    "none": "there are too few runs at different frequencies for",
}
_MEASURE_MORE = "measure at three or more frequencies, at least 10% apart"
_RULED_OUT = {"not-cycles", "not-ref-cycles"}
_OBSERVED = (
    "Load and clock may move together, so what looks like the clock's effect may be the load's. "
    "Confirm it with `trimtab measure`, which pins the clock to set frequencies."
)
_TWO_LEVELS = (
    "With two frequencies, anything else that differed between them passes for the clock's effect, "
    "and the interval cannot allow for it. A third and a fourth frequency would."
)


def answer_findings(tables: Mapping[str, pd.DataFrame], glossary: Glossary) -> list[str]:
    """Return the best answer, or nothing if no run gave a CPI. `tables` have the column `group`."""
    if verdicts := overall_verdict(tables["verdicts"]):
        return _verdict_sentences(verdicts, glossary)
    levels = tables["levels"]
    if levels.empty:
        return []
    if not (levels["basis"] == "counted").any():
        return [
            f"These runs cannot tell {_question(glossary)}: measure on a host with hardware counters, as "
            "`trimtab doctor` explains. The CPIs here are estimates, not counts. "
            f"Estimated cycles CPI is {_cpi_span(levels)}."
        ]
    fitted = tables["slopes"].dropna(subset="cpi_slope")
    runs = tables["runs"]
    # The slope then rests on runs that missed their frequency alone.
    is_one_verified_level = levels["group"].is_unique and runs["verified"][runs["valid"]].all()
    if len(fitted) and not is_one_verified_level:
        return [_unverified(fitted, glossary)]
    return _only_levels(levels, runs, glossary)


def _question(glossary: Glossary) -> str:
    return f"whether to watch {glossary.cpi('cycles')} or {glossary.cpi('ref-cycles')}"


def _unverified(fitted: pd.DataFrame, glossary: Glossary) -> str:
    cycles_steadier, ref_cycles_steadier = shown_steadier(fitted)
    slopes = fitted["cpi_slope"]
    return (
        f"There is no verdict on {_question(glossary)}: repeat the runs with ref-cycles counted and their rate "
        "given, as `trimtab measure` does. Too few runs have counts that verify their frequency. "
        f"Taken on trust, cycles CPI is shown to be the steadier in {cycles_steadier} of "
        f"{count(len(fitted), 'group')} and ref-cycles CPI in {ref_cycles_steadier}. "
        f"{glossary.term('The slope')} is {_between(f'{slopes.min():z.2f}', f'{slopes.max():z.2f}')}."
    )


def _between(least: str, greatest: str) -> str:
    return least if least == greatest else f"between {least} and {greatest}"


def _cpi_span(levels: pd.DataFrame) -> str:
    ends = levels.iloc[[levels["cpi"].argmin(), levels["cpi"].argmax()]]
    return _between(*(f"{number(level.cpi)} ({level.group})" for level in ends.itertuples()))


def _only_levels(levels: pd.DataFrame, runs: pd.DataFrame, glossary: Glossary) -> list[str]:
    verified = runs[runs["verified"]]
    verified_levels = set(zip(verified["group"], level_of(verified), strict=True))
    is_verified = [key in verified_levels for key in zip(levels["group"], levels["clock_level"], strict=True)]
    first, *others = (level for _, level in levels.assign(is_verified=is_verified).iterrows())
    if not others:
        sureness = "One run gives no interval." if pd.isna(first.cpi_margin) else "± is the 95% interval."
        lead = f"{_cycles_cpi(first, glossary)}; to learn which CPI to watch, {_MEASURE_MORE}."
        return [f"{lead} {sureness}{_ref_cpi(first, glossary)}"]
    lead = f"There is no verdict on {_question(glossary)}: pin the clock, and {_MEASURE_MORE}."
    lead += f" In these runs cycles CPI is {_cpi_span(levels)}"
    if len(levels) > MOST_NAMED:
        return [f"{lead}; levels.csv has each mean, with its interval."]
    return [
        f"{lead}; ± below is the 95% interval.",
        *(f"{_cycles_cpi(each, glossary)}.{_ref_cpi(each, glossary)}" for each in (first, *others)),
    ]


def _cycles_cpi(level: pd.Series, glossary: Glossary) -> str:
    margin = "" if pd.isna(level.cpi_margin) else f" ± {level.cpi_margin:.3f}"
    if level.is_verified:
        clock = f"at a verified {level.achieved_ghz:.2f} GHz"
    elif pd.notna(level.achieved_ghz):
        clock = f"at a mean of {level.achieved_ghz:.2f} GHz"
    else:
        clock = "at a frequency that could not be checked"
    basis = "" if level.basis == "counted" else f", {level.basis}"
    runs = f"{count(level.runs, 'run')}{basis}"
    return f"{level.group} has a {glossary.cpi('cycles')} of {level.cpi:.3f}{margin} {clock} ({runs})"


def _ref_cpi(level: pd.Series, glossary: Glossary) -> str:
    return "" if pd.isna(level.ref_cpi) else f" Its {glossary.cpi('ref-cycles')} is {level.ref_cpi:.3f}."


def _verdict_sentences(answer: Verdicts, glossary: Glossary) -> list[str]:
    sentences = [_lead(answer, glossary)]
    if answer.observed:
        sentences.append(
            f"The clock was observed, not pinned, for {_groups_named(answer.observed, answer)}. {_OBSERVED}"
        )
    sentences += [_trend(trend, glossary) for trend in answer.trends]
    evidence = [f"{group}: {sentence}" for group, sentence in answer.evidence.items()]
    # The evidence is a cell of verdicts.csv, which explains no term.
    before, term, after = evidence[0].rpartition("The slope")
    evidence[0] = f"{before}{glossary.term(term)}{after} The ranges and ± are 95% intervals."
    sentences += evidence
    if answer.has_two_levels:
        sentences.append(_TWO_LEVELS)
    return sentences


def _lead(answer: Verdicts, glossary: Glossary) -> str:
    mark = "; the clock was only observed, not pinned" if answer.observed else ""
    test = f"A CPI holds steady if, with 95% confidence, the clock moves it by at most {STEADY:.0%}"
    if answer.names.keys() & _RULED_OUT:
        test += ", and is ruled out if by more"
    lead = f"{_what_to_do(answer, glossary)}{mark}. {test}. {_standings_sentence(answer)}"
    if answer.groups <= MOST_NAMED:
        return lead
    return (
        f"{lead} Cycles CPI is shown to be the steadier in {answer.cycles_steadier} and ref-cycles CPI in "
        f"{answer.ref_cycles_steadier}; verdicts.csv has each group of runs."
    )


def _what_to_do(answer: Verdicts, glossary: Glossary) -> str:
    if answer.watch == "depends":
        neither = f"{glossary.cpi('cycles')} nor {glossary.cpi('ref-cycles')} is safe"
        if set(answer.names) <= {"neither", "none"}:
            return f"Neither {neither} when the clock changes, so compare runs at one frequency only"
        return f"It depends on the workload: neither {neither} for all of them, so choose for each"
    if answer.watch == "undecided":
        return _undecided(answer, glossary)
    advice = f"Watch {glossary.cpi(answer.watch)} to spot interference, rather than {glossary.cpi(OTHER[answer.watch])}"
    if unjudged := answer.names.get("none"):
        judged = answer.groups - len(unjudged)
        return f"{advice}, in the {count(judged, 'group')} of {answer.groups} with a verdict"
    return advice


def _undecided(answer: Verdicts, glossary: Glossary) -> str:
    more = "measure at more frequencies, with more repeats"
    for name, other in OTHER.items():
        if steady := answer.names.get(name):
            return (
                f"There is no verdict for all groups yet: watch {glossary.cpi(name)} rather than "
                f"{glossary.cpi(other)} for {_groups_named(steady, answer)}, and {more}"
            )
    if answer.ruled_out:
        out = answer.ruled_out[0]
        return (
            f"There is no verdict yet, but do not rely on {glossary.cpi(out)}; "
            f"to judge {glossary.cpi(OTHER[out])}, {more}"
        )
    return f"There is no verdict yet on {_question(glossary)}: {more}"


def _trend(trend: Trend, glossary: Glossary) -> str:
    direction = "rises" if trend.correlation > 0 else "falls"
    return (
        f"{glossary.term('The stall share')} {direction} with {trend.label}, so low values lean towards "
        f"{trend.low_values_favour} CPI and high ones towards {OTHER[trend.low_values_favour]} CPI "
        f"(rank correlation {trend.correlation:.2f}, 95% interval {trend.low:.2f} to {trend.high:.2f})."
    )


def _standings_sentence(answer: Verdicts) -> str:
    clauses = [
        f"{words} {_groups_named(answer.names[standing], answer)}"
        for standing, words in _STANDINGS.items()
        if standing in answer.names
    ]
    condition = "As the clock changes" if answer.observed else "When only the clock changes"
    return f"{condition}, {'; '.join(clauses)}."


def _groups_named(groups: list[str], answer: Verdicts) -> str:
    if answer.groups > MOST_NAMED:
        return f"{len(groups)} of {answer.groups} groups"
    return listing([_bracketed(name) for name in groups], MOST_NAMED)


def _bracketed(group: str) -> str:
    """Turn `chase, threads 8` into `chase (threads 8)`, which can stand in a list."""
    workload, comma, labels = group.partition(", ")
    return f"{workload} ({labels})" if comma else group

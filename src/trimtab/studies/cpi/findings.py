"""Which CPI to trust."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section
from trimtab.report.words import count, duration, listing, number
from trimtab.studies.cpi.advice import Advice, advise
from trimtab.studies.cpi.answer import Answer, Level, OnlyLevels, UnverifiedSlopes, Verdicts
from trimtab.studies.cpi.names import named_tables
from trimtab.studies.cpi.page_tables import page_tables
from trimtab.studies.cpi.production.findings import with_watched
from trimtab.studies.cpi.runs import UNPINNED
from trimtab.studies.cpi.summary import CampaignFacts, Summary, summary_of
from trimtab.studies.cpi.verdicts import STEADY, Verdict

HEADING = "Cycles CPI against ref-cycles CPI"
MOST_NAMED = 8
"""With more groups than this, a finding sums them up."""
_OVERALL: dict[Verdict, str] = {
    "cycles": "Watch cycles CPI.",
    "ref-cycles": "Watch ref-cycles CPI.",
    "neither": "Neither CPI is safe for all of these workloads.",
    "undecided": "There is no verdict yet.",
}
_VERDICTS: dict[Verdict, str] = {
    "cycles": "cycles CPI holds steady for",
    "ref-cycles": "ref-cycles CPI holds steady for",
    "neither": "neither holds steady, so compare at one frequency only, for",
    "undecided": "the runs are too few or too noisy to decide for",
}
_CPI_NAMES = {"cpi": "cycles CPI", "ref_cpi": "ref-cycles CPI"}


def findings(result: Result) -> Section:
    if not result.tables:
        return Section(HEADING, ["No CPI was measured. " + " ".join(result.notes)])
    summary = summary_of(result)
    advice = advise(result)
    tables = named_tables(result)
    sentences = _answer(advice.answer) if advice.answer else _no_answer(tables)
    if "timings" in tables:
        sentences += _timings(tables["timings"])
    sentences += _interference(advice)
    sentences += _detector(advice)
    sentences += _multiplexing(advice)
    sentences += _invalid(advice, summary)
    section = Section(HEADING, sentences, page_tables(tables), _method(result), numbers=_numbers(tables, summary))
    return with_watched(section, result)


def _answer(answer: Answer) -> list[str]:
    match answer:
        case Verdicts():
            return _verdicts(answer)
        case UnverifiedSlopes():
            return [
                "No verdict: too few runs had their frequency verified by counters. Taken as they are, "
                f"cycles CPI is the steadier in {answer.cycles_steadier} of {count(answer.groups, 'group')}, "
                f"with slopes from {answer.least:.2f} to {answer.greatest:.2f}."
            ]
        case OnlyLevels():
            return _only_levels(answer)


def _verdicts(answer: Verdicts) -> list[str]:
    are_many = answer.groups > MOST_NAMED
    clauses = []
    for verdict, words in _VERDICTS.items():
        names = answer.names.get(verdict)
        if names and are_many:
            clauses.append(f"{words} {len(names)} of {answer.groups} groups")
        elif names:
            clauses.append(f"{words} {listing([_bracketed(name) for name in names])}")
    lead = f"{_OVERALL[answer.overall]} When only the clock changes, {'; '.join(clauses)}."
    if are_many:
        lead += (
            f" Cycles CPI is the steadier in {answer.cycles_steadier} and ref-cycles CPI in "
            f"{answer.ref_cycles_steadier}."
        )
    trends = [
        f"The choice follows {trend.label}: low values favour {trend.low_values_favour} CPI and high ones "
        f"{trend.high_values_favour} CPI (rank correlation {trend.correlation:.2f} with the stall share)."
        for trend in answer.trends
    ]
    evidence = [f"{group}: {sentence}" for group, sentence in answer.evidence.items()]
    return [lead, *trends, *evidence]


def _bracketed(group: str) -> str:
    """`chase, threads 8` becomes `chase (threads 8)`, which can stand in a list."""
    workload, comma, labels = group.partition(", ")
    return f"{workload} ({labels})" if comma else group


def _only_levels(answer: OnlyLevels) -> list[str]:
    spread = (
        f"cycles CPI runs from {number(answer.lowest.cpi)} ({answer.lowest.group}) "
        f"to {number(answer.highest.cpi)} ({answer.highest.group})"
    )
    if not answer.any_counted:
        return [f"These CPIs are estimates, not counts, and cannot settle which CPI is better. Estimated {spread}."]
    no_verdict = "There is no verdict on which CPI to watch, since no workload ran at several verified frequencies."
    if len(answer.levels) > MOST_NAMED:
        return [f"{no_verdict} Counted {spread}."]
    return [*(_level(level) for level in answer.levels), no_verdict]


def _level(level: Level) -> str:
    margin = "" if pd.isna(level.cpi_margin) else f" ± {level.cpi_margin:.3f}"
    if level.is_verified:
        clock = f"at a verified {level.achieved_ghz:.2f} GHz"
    elif pd.notna(level.achieved_ghz):
        clock = f"at a mean of {level.achieved_ghz:.2f} GHz"
    else:
        clock = "at a frequency that could not be checked"
    basis = "" if level.basis == "counted" else f", {level.basis}"
    sentence = f"{level.group} has a cycles CPI of {level.cpi:.3f}{margin} {clock} ({count(level.runs, 'run')}{basis})."
    if pd.notna(level.ref_cpi):
        sentence += f" Its ref-cycles CPI is {level.ref_cpi:.3f}."
    return sentence


def _no_answer(tables: dict[str, pd.DataFrame]) -> list[str]:
    if "multiplexing" in tables:
        return []  # that experiment's own finding is the answer
    if "timings" in tables:
        return ["There is no CPI, since this host counted no cycles; the runs were only timed."]
    return ["No run gave a CPI. The caveats say why."]


def _timings(timings: pd.DataFrame) -> list[str]:
    sentences = []
    for row in timings.head(MOST_NAMED).itertuples():
        mean = duration(1e3 * row.elapsed_s)
        margin = "" if pd.isna(row.elapsed_margin_s) else f" ± {duration(1e3 * row.elapsed_margin_s)}"
        level = "" if row.clock_level == UNPINNED else f" at level {row.clock_level}"
        sentences.append(f"{row.group} takes {mean}{margin}{level} ({count(row.runs, 'run')}).")
    return sentences


def _interference(advice: Advice) -> list[str]:
    sentences = []
    if worst := advice.worst_harm:
        sentences.append(
            f"The antagonist costs {worst.group} most: {worst.extra_time:+.0%} time per instruction ({worst.basis})."
        )
    if hidden := advice.worst_hidden_harm:
        sentences.append(
            f"A higher clock hides it: disturbed at level {hidden.clock_level}, "
            f"{hidden.group} is {hidden.extra_time:.0%} slower, "
            f"yet its ref-cycles CPI is no worse than when quiet at {hidden.hidden_from_ghz:.2f} GHz."
        )
    return sentences


def _detector(advice: Advice) -> list[str]:
    return [
        f"With {_CPI_NAMES[score.metric]}, CPI2 raised false alarms in {score.false_alarms} of {score.clock_changes} "
        f"runs where only the clock changed, and missed {score.missed} of {score.interfered} runs with interference."
        for score in advice.detector
    ]


def _multiplexing(advice: Advice) -> list[str]:
    if not advice.multiplexing_errors:
        return []
    errors = ", ".join(f"{error:.1%} {arrangement}" for arrangement, error in advice.multiplexing_errors.items())
    return [f"With counters overbooked, the worst error of cycles CPI was: {errors}."]


def _invalid(advice: Advice, summary: Summary) -> list[str]:
    if not advice.invalid_runs:
        return []
    causes = ", ".join(f"{cause} ({runs:,})" for cause, runs in advice.invalid_causes.items())
    return [f"{advice.invalid_runs:,} of {count(summary['runs'], 'run')} are invalid: {causes}."]


def _numbers(tables: dict[str, pd.DataFrame], summary: Summary) -> dict[str, str | int]:
    numbers: dict[str, str | int] = {}
    for row in tables["slopes"].dropna(subset="cpi_slope").itertuples():
        numbers[f"{row.group}/cpi-slope"] = _with_basis(row.cpi_slope, row.basis)
    for row in tables["levels"].itertuples():
        numbers[f"{row.group}/{row.clock_level}/cpi"] = _with_basis(row.cpi, row.basis)
        numbers[f"{row.group}/{row.clock_level}/ref-cpi"] = _with_basis(row.ref_cpi, row.basis)
    numbers["runs"] = summary["runs"]
    numbers["valid-runs"] = summary["valid"]
    return numbers


def _with_basis(value: float, basis: str) -> str:
    if basis == "counted" or pd.isna(value):
        return number(value)
    return f"{number(value)} ({basis})"


def _method(result: Result) -> list[str]:
    method = [
        "Time = core cycles / frequency + stall time. Ref-cycles count that time and cycles count time x frequency, "
        "so the slope of log cycles CPI on log frequency is the stall share, and the slope of ref-cycles CPI is 1 "
        "lower.",
        f"A CPI holds steady if the clock alone moves it by at most {STEADY:.0%} over the verified range. ± is a 95% "
        "interval.",
    ]
    method += [_campaign(campaign) for campaign in summary_of(result).get("campaigns", [])]
    if "projected" in result.tables:
        method.append(
            "Projected curves take the time of a twin that fits in cache as the part that scales with the clock."
        )
    return method


def _campaign(campaign: CampaignFacts) -> str:
    host = campaign["host"]
    method = campaign["method"]
    match method["basis"]:
        case "counted":
            events = ", ".join(method["hardware_events"])
            how = f"perf counted {events} as one group; the reference is {method['ref_source']}"
        case "estimated":
            how = (
                "instructions are valgrind's, cycles are CPU time x a probed clock rate, and ref-cycles "
                "are CPU time x the TSC rate, so both CPIs are one quantity under two scales"
            )
        case "timed":
            how = "runs were only timed"
    return f"On {host['name']} ({host['cpu_model']}), CPU {host['cpu']}, in shuffled order: {how}."

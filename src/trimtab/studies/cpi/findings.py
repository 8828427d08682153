"""Which CPI to trust."""

from dataclasses import replace

import pandas as pd

from trimtab.analysis.counts.names import named_tables
from trimtab.analysis.counts.words import tally, with_basis, with_terms_explained
from trimtab.model.result import Result
from trimtab.report.section import Findings
from trimtab.report.words import count, listing, number
from trimtab.studies.cpi.advice import advise
from trimtab.studies.cpi.energy.findings import energy_findings
from trimtab.studies.cpi.experiments.findings import detector_findings, interference_findings, multiplexing_findings
from trimtab.studies.cpi.page_tables import page_tables
from trimtab.studies.cpi.production.findings import with_watched
from trimtab.studies.cpi.summary import CampaignFacts, CpiSummary, summary_of
from trimtab.studies.cpi.verdict.answer import Answer, Level, OnlyLevels, UnverifiedSlopes, Verdicts
from trimtab.studies.cpi.verdict.findings import MOST_NAMED, verdict_findings
from trimtab.studies.cpi.verdict.timing_findings import timing_findings
from trimtab.studies.cpi.verdict.verdicts import STEADY

HEADING = "Cycles CPI against ref-cycles CPI"
_WHICH = "whether to watch cycles CPI or ref-cycles CPI"
_NOT_COUNTED = (
    "There is no CPI (cycles per instruction), since no cycles were counted; `trimtab doctor` says how to count them."
)
_MEASURE_MORE = "measure at three or more frequencies, at least 10% apart"


def findings(result: Result) -> Findings:
    if not result.tables:
        return Findings(HEADING, ["No CPI (cycles per instruction) was measured. " + " ".join(result.notes)])
    summary = summary_of(result)
    advice = advise(result)
    tables = named_tables(result)
    timings = timing_findings(tables["timings"], result.tables["runs"], summary["by"]) if "timings" in tables else []
    heading = HEADING
    if advice.answer:
        sentences = [*_answer(advice.answer), *timings]
    elif timings:
        heading = "Run time"
        margins = " ± is the 95% interval of the mean." if "±" in timings[0] else ""
        sentences = [f"{timings[0]}{margins} {_NOT_COUNTED}", *timings[1:]]
    else:
        sentences = _no_answer(tables)
    sentences += energy_findings(tables)
    sentences += interference_findings(advice)
    sentences += detector_findings(advice)
    sentences += multiplexing_findings(advice)
    sentences += _invalid(tables["runs"])
    section = Findings(heading, sentences, page_tables(tables), _method(result), numbers=_numbers(tables, summary))
    section = with_watched(section, result)
    return replace(section, findings=with_terms_explained(section.findings))


def _answer(answer: Answer) -> list[str]:
    match answer:
        case Verdicts():
            return verdict_findings(answer)
        case UnverifiedSlopes():
            return [_unverified(answer)]
        case OnlyLevels():
            return _only_levels(answer)


def _unverified(answer: UnverifiedSlopes) -> str:
    return (
        f"There is no verdict on {_WHICH}: repeat the runs with ref-cycles counted and their rate given, as "
        "`trimtab measure` does. Too few runs have counts that verify their frequency. "
        f"Taken on trust, cycles CPI is shown to be the steadier in {answer.cycles_steadier} of "
        f"{count(answer.groups, 'group')} and ref-cycles CPI in {answer.ref_cycles_steadier}. "
        f"The slope is {_span(f'{answer.least:z.2f}', f'{answer.greatest:z.2f}')}."
    )


def _span(least: str, greatest: str) -> str:
    return least if least == greatest else f"between {least} and {greatest}"


def _only_levels(answer: OnlyLevels) -> list[str]:
    span = _span(*(f"{number(level.cpi)} ({level.group})" for level in (answer.lowest, answer.highest)))
    if not answer.any_counted:
        return [
            f"These runs cannot tell {_WHICH}: measure on a host with hardware counters, as `trimtab doctor` explains. "
            f"The CPIs here are estimates, not counts. Estimated cycles CPI is {span}."
        ]
    first, *others = answer.levels
    if not others:
        sureness = "One run gives no interval." if pd.isna(first.cpi_margin) else "± is the 95% interval."
        return [f"{_cycles_cpi(first)}; to learn which CPI to watch, {_MEASURE_MORE}. {sureness}{_ref_cpi(first)}"]
    lead = f"There is no verdict on {_WHICH}: pin the clock, and {_MEASURE_MORE}. In these runs cycles CPI is {span}"
    if len(answer.levels) > MOST_NAMED:
        return [f"{lead}; levels.csv has each mean, with its interval."]
    return [
        f"{lead}; ± below is the 95% interval.",
        *(f"{_cycles_cpi(each)}.{_ref_cpi(each)}" for each in answer.levels),
    ]


def _cycles_cpi(level: Level) -> str:
    margin = "" if pd.isna(level.cpi_margin) else f" ± {level.cpi_margin:.3f}"
    if level.is_verified:
        clock = f"at a verified {level.achieved_ghz:.2f} GHz"
    elif pd.notna(level.achieved_ghz):
        clock = f"at a mean of {level.achieved_ghz:.2f} GHz"
    else:
        clock = "at a frequency that could not be checked"
    basis = "" if level.basis == "counted" else f", {level.basis}"
    return f"{level.group} has a cycles CPI of {level.cpi:.3f}{margin} {clock} ({count(level.runs, 'run')}{basis})"


def _ref_cpi(level: Level) -> str:
    return "" if pd.isna(level.ref_cpi) else f" Its ref-cycles CPI is {level.ref_cpi:.3f}."


def _no_answer(tables: dict[str, pd.DataFrame]) -> list[str]:
    if "multiplexing" in tables:
        return []  # that experiment's own finding is the answer
    runs = tables["runs"]
    if (runs["valid"] & (runs["basis"] == "timed")).any():
        return [
            f"{_NOT_COUNTED} Nor is there a duration: a program that marks its own region must end its output with a "
            "line of JSON that holds elapsed_s."
        ]
    return ["No run gave a CPI (cycles per instruction); the column reason of runs.csv says what to mend."]


def _invalid(runs: pd.DataFrame) -> list[str]:
    reasons = runs["reason"][~runs["valid"]]
    if reasons.empty:
        return []
    causes = reasons.str.partition(":")[0]  # a reason is written as `cause: detail`
    verb = "is" if len(reasons) == 1 else "are"
    return [f"{len(reasons):,} of {count(len(runs), 'run')} {verb} invalid: {tally(causes)}."]


def _numbers(tables: dict[str, pd.DataFrame], summary: CpiSummary) -> dict[str, str | int]:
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
    return "" if pd.isna(value) else with_basis(number(value), basis)


def _method(result: Result) -> list[str]:
    campaigns = summary_of(result).get("campaigns", [])
    # A host that could estimate the built-ins still only times a user's command.
    if (result.tables["runs"]["basis"] == "timed").all():
        hosts = [_on_host(campaign, "runs were only timed") for campaign in campaigns]
        return ["± is the 95% interval of the mean duration.", *hosts]
    method = [
        "Time = core cycles / frequency + stall time, such as waiting for memory. Ref-cycles count that time and "
        "cycles count time x frequency. So the slope of log cycles CPI on log frequency is the stall share, the share "
        "of time that a faster clock cannot shorten, and the slope of ref-cycles CPI is 1 lower.",
        f"A CPI holds steady if the clock alone moves it by at most {STEADY:.0%} over the range that was seen. "
        "± and ranges in brackets are 95% intervals. They allow for noise that the runs at one frequency "
        "share or, where the clock was only observed, that neighbours in time share.",
        "In the tables, a level is a setting of the clock, MIPS are millions of instructions a second, and the basis "
        "says whether a figure is counted or estimated. Core CPI and stall are a fit of the two terms above, for one "
        "instruction, and the residual is its relative error.",
    ]
    method += [_campaign(campaign) for campaign in campaigns]
    if "projected" in result.tables:
        method.append(
            "Projected curves are a model. They take the time of the same workload on data that fits in cache as the "
            "part that scales with the clock."
        )
    return method


def _campaign(campaign: CampaignFacts) -> str:
    method = campaign["method"]
    match method["basis"]:
        case "counted":
            events = ", ".join(method["hardware_events"])
            how = f"perf counted {events} as one group, and the fixed-rate reference is {method['ref_source']}"
        case "estimated":
            how = (
                "valgrind counted the instructions. Cycles are estimated as CPU time x a probed clock rate, and "
                "ref-cycles as CPU time x the rate of the CPU's time stamp counter, so both CPIs are one quantity "
                "under two scales"
            )
        case "timed":
            how = "runs were only timed"
    return _on_host(campaign, how)


def _on_host(campaign: CampaignFacts, how: str) -> str:
    host = campaign["host"]
    cpus = campaign.get("cpus", [])
    place = f"CPUs {listing([str(cpu) for cpu in cpus], MOST_NAMED)}" if len(cpus) > 1 else f"CPU {host['cpu']}"
    return f"On {host['name']} ({host['cpu_model']}), {place}, in shuffled order: {how}."

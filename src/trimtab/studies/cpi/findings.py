"""Which CPI to trust."""

from collections.abc import Collection
from dataclasses import replace

import pandas as pd

from trimtab.analysis.counts.groups import group_keys, label_columns, named_tables
from trimtab.analysis.counts.words import Glossary, tally, with_basis
from trimtab.model.result import Result
from trimtab.report.marks import bases_of
from trimtab.report.section import Findings
from trimtab.report.words import count, listing, number
from trimtab.studies.cpi.energy.findings import energy_findings
from trimtab.studies.cpi.experiments.findings import experiment_findings
from trimtab.studies.cpi.page_tables import page_tables
from trimtab.studies.cpi.production.findings import watched_findings
from trimtab.studies.cpi.production.part import is_all_watched
from trimtab.studies.cpi.stored import CampaignFacts, CpiSummary, summary_of
from trimtab.studies.cpi.verdict.findings import MOST_NAMED, answer_findings
from trimtab.studies.cpi.verdict.timing_findings import timing_findings
from trimtab.studies.cpi.verdict.verdicts import STEADY

_BASIS_MARKS = {"estimated": "Estimated, not counted", "projected": "Projected by a model, not measured"}
HEADING = "Cycles CPI against ref-cycles CPI"
_NOT_COUNTED = (
    "There is no CPI (cycles per instruction), since no cycles were counted; `trimtab doctor` says how to count them."
)


def findings(result: Result) -> Findings:
    if not result.tables:
        return Findings(HEADING, ["No CPI (cycles per instruction) was measured. " + " ".join(result.notes)])
    glossary = Glossary()
    tables = named_tables(result)
    numbers = _cpi_numbers(tables, summary_of(result))
    if is_all_watched(tables):
        watched = watched_findings(result, glossary)
        return replace(watched, numbers={**numbers, **watched.numbers})
    heading, sentences = _heading_and_answer(result, tables, glossary)
    sentences += energy_findings(tables)
    sentences += experiment_findings(tables, glossary)
    sentences += _invalid(tables["runs"])
    section = Findings(heading, sentences, page_tables(tables, result), _cpi_method(result), numbers=numbers)
    if "alerts" in tables:
        watched = watched_findings(result, glossary)
        section.findings += watched.findings
        section.tables |= watched.tables
        section.method += watched.method
        section.numbers = {**numbers, **watched.numbers}
    return section


def _heading_and_answer(result: Result, tables: dict[str, pd.DataFrame], glossary: Glossary) -> tuple[str, list[str]]:
    answer = answer_findings(tables, glossary)
    if "timings" not in tables:
        return HEADING, answer or _no_answer(tables)
    timings = timing_findings(tables["timings"], result.tables["runs"], summary_of(result)["by"])
    if answer:
        return HEADING, [*answer, timings.lead, *timings.others]
    margins = " ± is the 95% interval of the mean." if timings.lead_has_margin else ""
    return "Run time", [f"{timings.lead}{margins} {_NOT_COUNTED}", *timings.others]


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


def _cpi_numbers(tables: dict[str, pd.DataFrame], summary: CpiSummary) -> dict[str, str | int]:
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


def _cpi_method(result: Result) -> list[str]:
    campaigns = summary_of(result)["campaigns"]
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
    cpus = campaign["cpus"]
    place = f"CPUs {listing([str(cpu) for cpu in cpus], MOST_NAMED)}" if len(cpus) > 1 else f"CPU {host['cpu']}"
    return f"On {host['name']} ({host['cpu_model']}), {place}, in shuffled order: {how}."


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    bases = bases_of(rows, result)
    return [mark for basis, mark in _BASIS_MARKS.items() if basis in bases]


def settings(result: Result, table: str) -> list[str]:
    labels = [*group_keys(result), *label_columns(result.tables["runs"])]
    levels = ["ghz"] if table == "projected" else ["clock_level", "requested_ghz"]
    return [*labels, *levels, "basis", "metric", "scope"]

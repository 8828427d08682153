"""Which CPI to trust."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section
from trimtab.report.words import count, duration, listing, number
from trimtab.studies.cpi.advice import Advice, advise
from trimtab.studies.cpi.answer import Answer, Level, OnlyLevels, UnverifiedSlopes, Verdicts
from trimtab.studies.cpi.energy_findings import energy_findings
from trimtab.studies.cpi.experiment_findings import detector_findings, interference_findings, multiplexing_findings
from trimtab.studies.cpi.names import named_tables
from trimtab.studies.cpi.page_tables import page_tables
from trimtab.studies.cpi.production.findings import with_watched
from trimtab.studies.cpi.runs import UNPINNED
from trimtab.studies.cpi.summary import CampaignFacts, Summary, summary_of
from trimtab.studies.cpi.verdict_findings import MOST_NAMED, verdict_findings
from trimtab.studies.cpi.verdicts import STEADY

HEADING = "Cycles CPI against ref-cycles CPI"


def findings(result: Result) -> Section:
    if not result.tables:
        return Section(HEADING, ["No CPI was measured. " + " ".join(result.notes)])
    summary = summary_of(result)
    advice = advise(result)
    tables = named_tables(result)
    sentences = _answer(advice.answer) if advice.answer else _no_answer(tables)
    if "timings" in tables:
        sentences += _timings(tables["timings"])
    sentences += energy_findings(tables)
    sentences += interference_findings(advice)
    sentences += detector_findings(advice)
    sentences += multiplexing_findings(advice)
    sentences += _invalid(advice, summary)
    section = Section(HEADING, sentences, page_tables(tables), _method(result), numbers=_numbers(tables, summary))
    return with_watched(section, result)


def _answer(answer: Answer) -> list[str]:
    match answer:
        case Verdicts():
            return verdict_findings(answer)
        case UnverifiedSlopes():
            return [
                "No verdict: too few runs had their frequency verified by counters. Taken as they are, "
                f"cycles CPI is shown to be the steadier in {answer.cycles_steadier} of "
                f"{count(answer.groups, 'group')} and ref-cycles CPI in {answer.ref_cycles_steadier}, "
                f"with slopes from {answer.least:.2f} to {answer.greatest:.2f}."
            ]
        case OnlyLevels():
            return _only_levels(answer)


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
    sentences = [_timing(row) for _, row in timings.head(MOST_NAMED).iterrows()]
    if len(timings) > MOST_NAMED:
        sentences.append(f"timings.csv has {len(timings) - MOST_NAMED:,} more.")
    return sentences


def _timing(row: pd.Series) -> str:
    def time(column: str) -> str:
        return duration(1e3 * row[column])

    margin = "" if pd.isna(row["elapsed_margin_s"]) else f" ± {time('elapsed_margin_s')}"
    level = "" if row["clock_level"] == UNPINNED else f" at level {row['clock_level']}"
    spread = ""
    if pd.notna(row.get("elapsed_std_s")):
        spread = f", from {time('elapsed_min_s')} to {time('elapsed_max_s')}"
        spread += f", with a standard deviation of {time('elapsed_std_s')}"
    return f"{row['group']} takes {time('elapsed_s')}{margin}{level} ({count(row['runs'], 'run')}{spread})."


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
    campaigns = summary_of(result).get("campaigns", [])
    # A host that could estimate the built-ins still only times a user's command.
    if (result.tables["runs"]["basis"] == "timed").all():
        hosts = [_on_host(campaign, "runs were only timed") for campaign in campaigns]
        return ["± is the 95% interval of the mean duration.", *hosts]
    method = [
        "Time = core cycles / frequency + stall time. Ref-cycles count that time and cycles count time x frequency, "
        "so the slope of log cycles CPI on log frequency is the stall share, and the slope of ref-cycles CPI is 1 "
        "lower.",
        f"A CPI holds steady if the clock alone moves it by at most {STEADY:.0%} over the range that was seen. "
        "± and ranges in brackets are 95% intervals. A slope's allows for noise that the runs at one frequency "
        "share or, where the clock was only observed, that neighbours in time share.",
    ]
    method += [_campaign(campaign) for campaign in campaigns]
    if "projected" in result.tables:
        method.append(
            "Projected curves take the time of a twin that fits in cache as the part that scales with the clock."
        )
    return method


def _campaign(campaign: CampaignFacts) -> str:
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
    return _on_host(campaign, how)


def _on_host(campaign: CampaignFacts, how: str) -> str:
    host = campaign["host"]
    cpus = campaign.get("cpus", [])
    place = f"CPUs {listing([str(cpu) for cpu in cpus], MOST_NAMED)}" if len(cpus) > 1 else f"CPU {host['cpu']}"
    return f"On {host['name']} ({host['cpu_model']}), {place}, in shuffled order: {how}."

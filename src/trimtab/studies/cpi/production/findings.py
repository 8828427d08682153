"""What to alert on, and when the incidents were."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, get_args

import pandas as pd

from trimtab.analysis.counts.cpi2 import OUTLIERS_IN_AN_ANOMALY, WINDOW_SAMPLES
from trimtab.analysis.counts.words import Glossary, tally, with_basis
from trimtab.model.result import Result
from trimtab.model.series import FIRST_UNIX_TIME_S
from trimtab.report.section import Findings, columns
from trimtab.report.words import count, listing, number
from trimtab.studies.cpi.production.alerts import MIN_INTERVALS
from trimtab.studies.cpi.production.clock import MIN_CLOCK_SPAN, Metric
from trimtab.studies.cpi.production.episodes import FALSE_ALARM_CHANCE
from trimtab.studies.cpi.production.part import worst_first
from trimtab.studies.cpi.verdict.verdicts import STEADY

HEADING = "Which CPI to alert on"
_MOST_NAMED = 4
_LAST_UNIX_TIME_S = 1e11  # a larger number is in another unit
_RECURRING_EPISODES = 5
_NOTABLE_LOWER_SHARE = 0.1
_METHOD = [
    "A scope is a process, a container or whatever else was counted on its own. Ref-cycles tick at a fixed rate, so "
    "cycles / ref-cycles tells the clock of each interval.",
    "The stall share is the share of time that a faster clock cannot shorten. It is the slope of log cycles CPI on the "
    "log of the clock, outside incidents. Cycles CPI is the steadier below 0.5, and ref-cycles CPI above. Where the "
    f"clock alone moves both by over {STEADY:.0%}, they are blended. ± is a 95% interval.",
    "The threshold is learnt outside incidents. It allows for the clocks that were seen, and for so much noise that "
    f"about 1 in {1 / FALSE_ALARM_CHANCE:.0f} such recordings of a scope would raise a false alarm. It is at least "
    f"{STEADY:.0%} above the typical CPI. What fills over half of a recording counts as normal.",
]


def watched_findings(result: Result, glossary: Glossary) -> Findings:
    alerts = worst_first(result)
    anomalies = result.tables["anomalies"]
    gaps = result.tables["gaps"]
    judged = alerts.dropna(subset="threshold")
    sentences = []
    if len(judged):
        sentences = [_answer(judged, glossary), _incidents(anomalies, judged)]
    recurring = judged[judged["episodes"] >= _RECURRING_EPISODES]
    if len(recurring):
        sentences.append(
            f"Incidents recur in {_scope_names(recurring)}; check that they are not phases of the workload itself."
        )
    sentences += _unjudged(alerts[alerts["threshold"].isna()], glossary)
    estimated = alerts[alerts["basis"] == "estimated"]
    if len(estimated):
        sentences.append(
            f"The CPIs of {_scope_names(estimated)} are estimates: the counters ran only part of the time in most "
            "intervals, and the counts were scaled up. Count fewer events, as one group."
        )
    if len(gaps):
        sentences.append(f"Some stretches of time were not judged, as gaps.csv lists: {tally(gaps['reason'])}.")
    tables = _alert_page_tables(alerts, anomalies)
    return Findings(HEADING, sentences, tables, list(_METHOD), numbers=_alert_numbers(judged, anomalies))


def _answer(judged: pd.DataFrame, glossary: Glossary) -> str:
    answer = f"{_advice(judged, glossary)} {_certainty(judged)}"
    troubled = judged[judged["episodes"] > 0]
    if len(troubled):
        incidents = count(troubled["episodes"].sum(), "incident")
        answer += f" That rule finds {incidents} so far, in {_scope_names(troubled)}."
    lower = judged[judged["lower_share"] >= _NOTABLE_LOWER_SHARE]
    if len(lower):
        answer += (
            f" The CPI of {_scope_names(lower)} was well below the usual for up to {lower['lower_share'].max():.0%} of "
            "the time. If that lower level is the healthy one, the rest is an incident and the threshold is too high."
        )
    return answer


def _scope_names(alerts: pd.DataFrame) -> str:
    return listing(alerts["scope"].to_list(), _MOST_NAMED)


def _advice(judged: pd.DataFrame, glossary: Glossary) -> str:
    rule = f"in {OUTLIERS_IN_AN_ANOMALY} of {WINDOW_SAMPLES} successive intervals"
    if len(judged) <= _MOST_NAMED:
        clauses = [
            f"{row.scope} when its {_formula(row, glossary)} is above {_cpi_text(row.threshold, row)}"
            for row in judged.itertuples()
        ]
        return f"Alert on {', and on '.join(clauses)}, {rule}."
    scopes = judged["alert_on"].value_counts()
    shares = [
        f"{_metric_name(metric, glossary)} for {scopes[metric]:,}" for metric in get_args(Metric) if metric in scopes
    ]
    return (
        f"Alert on {listing(shares)} of the {len(judged):,} scopes (containers, processes or the like), "
        f"when it is above the threshold in alerts.csv {rule}."
    )


def _cpi_text(value: float, row: Any) -> str:
    return with_basis(number(value), row.basis)


def _metric_name(metric: Metric, glossary: Glossary) -> str:
    return f"a {_blend(glossary)}" if metric == "blend" else glossary.cpi(metric)


def _blend(glossary: Glossary) -> str:
    return f"blend of {glossary.cpi('cycles')} and {glossary.cpi('ref-cycles')}"


def _formula(row: Any, glossary: Glossary) -> str:
    if row.alert_on != "blend":
        return glossary.cpi(row.alert_on)
    formula = f"cycles^{1 - row.ref_weight:.2f} x ref-cycles^{row.ref_weight:.2f} / instructions"
    return f"{_blend(glossary)}, {formula},"


def _certainty(judged: pd.DataFrame) -> str:
    sentences = []
    for grounds, rows in judged.groupby("grounds", sort=False):
        whom = "" if len(rows) == len(judged) else f" for {_scope_names(rows)}"
        match grounds:
            case "shown":
                blend = ", or a blend where neither held steady," if (rows["alert_on"] == "blend").any() else ""
                sentences.append(
                    f"The choice{whom} is the CPI that held steadier{blend} while the clock moved by up to "
                    f"{rows['clock_span'].max() - 1:.0%}. The clock was observed, not pinned, so what looks like its "
                    "effect may be the load's."
                )
            case "unsure":
                sentences.append(f"The data cannot tell which CPI is the steadier{whom}; watch for longer.")
            case "steady clock":
                clock = "Outside incidents the clock" if rows["episodes"].any() else "The clock"
                sentences.append(
                    f"{clock} moved by under {MIN_CLOCK_SPAN - 1:.0%}{whom}, so either CPI serves for now, and the "
                    "data cannot tell which would withstand a change of clock."
                )
            case "one CPI":
                sentences.append(
                    f"Only one CPI was counted{whom}, so a change of clock cannot be ruled out as the cause of a rise, "
                    "and may hide one. Count both cycles and ref-cycles to tell."
                )
    return " ".join(sentences)


def _incidents(anomalies: pd.DataFrame, judged: pd.DataFrame) -> str:
    if anomalies.empty:
        rises = judged["threshold"] / judged["typical"] - 1
        least = f"{rises.min():.0%}"
        most = f"{rises.max():.0%}"
        rise = least if least == most else f"{least} to {most}, depending on the scope,"
        return f"No incident was found. A rise of under {rise} would not have counted as one."
    largest = anomalies.loc[(anomalies["rise"] * anomalies["intervals"]).nlargest(_MOST_NAMED).index]
    told = "; ".join(
        f"{row.scope} from {_moment(row.start_s)} to {_moment(row.end_s)}, with its CPI {row.rise:.0%} above the usual"
        for row in largest.itertuples()
    )
    if len(anomalies) == 1:
        return f"There was 1 incident: {told}."
    lead = f"There were {len(anomalies):,} incidents, in {count(anomalies['scope'].nunique(), 'scope')}"
    return f"{lead}: {told}." if len(largest) == len(anomalies) else f"{lead}; see anomalies.csv. The largest: {told}."


def _moment(time_s: float) -> str:
    if FIRST_UNIX_TIME_S <= time_s < _LAST_UNIX_TIME_S:
        return f"{datetime.fromtimestamp(time_s, UTC):%Y-%m-%d %H:%M:%S} UTC"
    digits = f"{time_s:,.2f}".rstrip("0").removesuffix(".")
    return f"{digits} s"


def _unjudged(alerts: pd.DataFrame, glossary: Glossary) -> Iterator[str]:
    brief = alerts[alerts["intervals"] > 0]
    if len(brief):
        so_far = [
            f"{row.scope} has a {glossary.cpi(row.alert_on)} of {_cpi_text(row.typical, row)} "
            f"over {count(row.intervals, 'interval')}"
            for row in brief.itertuples()
        ]
        yield (
            f"Watch {_scope_names(brief)} for longer: a threshold takes {MIN_INTERVALS} usable intervals. "
            f"So far, {listing(so_far, _MOST_NAMED)}."
        )
    silent = alerts[alerts["intervals"] == 0]
    if len(silent):
        yield (
            f"There is no CPI for {_scope_names(silent)}: no interval has both cycles and instructions. "
            "Check that it ran, and that both were counted."
        )


def _alert_page_tables(alerts: pd.DataFrame, anomalies: pd.DataFrame) -> dict[str, pd.DataFrame]:
    anomalies = anomalies.assign(start=anomalies["start_s"].map(_moment), end=anomalies["end_s"].map(_moment))
    return {
        "Alerts": columns(
            alerts,
            scope="Scope",
            alert_on="Alert on",
            threshold="Above",
            typical="Typical",
            episodes="Incidents",
            grounds="Grounds",
            stall_share="Stall share",
            stall_share_margin="±",
            intervals="Intervals",
            basis="Basis",
        ),
        "Incidents": columns(
            anomalies, scope="Scope", start="From", end="To", alert_on="In", value="CPI", threshold="Threshold"
        ),
    }


def _alert_numbers(judged: pd.DataFrame, anomalies: pd.DataFrame) -> dict[str, str | int]:
    numbers: dict[str, str | int] = {"incidents": len(anomalies)}
    for row in judged.itertuples():
        numbers[f"{row.scope}/threshold"] = _cpi_text(row.threshold, row)
    return numbers

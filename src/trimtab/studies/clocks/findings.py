"""Which clock to use."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, duration, listing, number
from trimtab.studies.clocks.advice import Advice, Ranks, Rates, advise
from trimtab.studies.clocks.summary import Recommended, summary_of

HEADING = "Clocks"
_METHOD = (
    "Compiled loops read each clock back to back. The resolution seen is the smallest step, which is at least the "
    "cost of a reading. The shortest interval is 100 times the larger of the two.",
    "Drift is against the raw clock over 0.1 s of busy CPU; thread CPU time also loses whatever other tasks take.",
)


def findings(result: Result) -> Section:
    if not result.tables:
        return Section(HEADING, ["The clocks were not measured. " + " ".join(result.notes)])
    recommended = summary_of(result)["recommended"]
    advice = advise(result)
    sentences = [_recommendation(choice) for choice in recommended]
    sentences.append(_backward_steps(advice))
    if advice.rates:
        sentences.append(_rates(advice.rates))
    if advice.ranks:
        sentences.append(_ranks(advice.ranks))
    sentences.append(
        f"A double that holds Unix time resolves only {number(advice.unix_time_resolution_ns)} ns; "
        "integer ticks lose nothing."
    )
    with_a_clock = [choice for choice in recommended if choice["clock"]]
    return Section(
        HEADING,
        sentences,
        _page_tables(result.tables),
        list(_METHOD),
        numbers=_numbers(with_a_clock),
        timers=[dict(choice) for choice in with_a_clock],
    )


def _duration(ns: float) -> str:
    return duration(ns / 1e6)


def _recommendation(choice: Recommended) -> str:
    if choice["clock"] is None:
        return f"On {choice['host']}, no clock is both ordered and steady; trust no short interval."
    return (
        f"On {choice['host']}, use the {choice['clock']} clock: a reading costs {number(choice['cost_ns'])} ns, "
        f"and it times intervals of {_duration(choice['shortest_interval_ns'])} or more to 1%."
    )


def _backward_steps(advice: Advice) -> str:
    clocks = listing(advice.stepped_backward) or "No clock"
    return (
        f"{clocks} stepped backward, in {advice.readings:,} readings "
        f"and {advice.migrations:,} forced moves between CPUs."
    )


def _rates(rates: Rates) -> str:
    verdicts = []
    if rates.held:
        verdicts.append(f"{listing(rates.held)} held")
    if rates.did_not_hold:
        verdicts.append(f"{listing(rates.did_not_hold)} did not hold")
    sentence = (
        f"While the core clock ({rates.core_basis}) changed by a factor of {rates.core_factor:.2f}, "
        f"the rate of {' and of '.join(verdicts)}."
    )
    if not rates.core_moved:
        sentence += " The core clock barely moved, so the pinning had no effect and this shows nothing."
    return sentence


def _ranks(ranks: Ranks) -> str:
    return (
        f"{count(ranks.ranks, 'rank')} lie in {count(ranks.domains, 'clock domain')}, "
        f"and MPI_WTIME_IS_GLOBAL is {int(ranks.wtime_is_global)}, where 0 only means no promise. "
        "The largest offset of MPI_Wtime from rank 0 is "
        f"{_duration(ranks.wtime_offset_ns)} ± {_duration(ranks.wtime_error_ns)}."
    )


def _numbers(choices: list[Recommended]) -> dict[str, object]:
    numbers: dict[str, object] = {}
    for choice in choices:
        machine = choice["machine"]
        numbers[f"{machine}/clock"] = choice["clock"]
        numbers[f"{machine}/cost-ns"] = choice["cost_ns"]
        numbers[f"{machine}/shortest-interval-ns"] = choice["shortest_interval_ns"]
    return numbers


def _page_tables(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    shown = {}
    shown["Clocks"] = columns(
        tables["clocks"],
        host="Host",
        clock="Clock",
        stated_resolution_ns="Stated (ns)",
        resolution_ns="Seen (ns)",
        cost_ns="Cost (ns)",
        backward_steps="Backward",
        drift_ppm="Drift (ppm)",
        drift_error_ppm="±",
        shortest_interval_ns="1% from (ns)",
    )
    shown["Resolution of a double in seconds"] = columns(
        tables["doubles"], origin="Time since the origin", resolution_ns="Resolution (ns)"
    )
    if "ranks" in tables:
        shown["Ranks against rank 0"] = columns(
            tables["ranks"],
            rank="Rank",
            host="Host",
            domain="Domain",
            ticks_offset_ns="Ticks offset (ns)",
            ticks_error_ns="± ticks",
            wtime_offset_ns="Wtime offset (ns)",
            wtime_error_ns="± Wtime",
        )
    return shown

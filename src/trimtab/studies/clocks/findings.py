"""Which clock to use."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.marks import bases_of
from trimtab.report.section import Findings, columns
from trimtab.report.words import duration, listing, number
from trimtab.studies.clocks.advice import ClockRates, steady_clocks
from trimtab.studies.clocks.stored import Recommended, summary_of

HEADING = "Clocks"
_METHOD = (
    "Compiled loops read each clock back to back. The resolution seen is the smallest step, which is at least the "
    "cost of a reading. The shortest interval that is timed to 1% is 100 times the larger of the two.",
    "Drift is how much faster a clock runs than monotonic_raw, in parts per million (ppm), over 0.1 s of busy CPU. "
    "thread_cpu counts only its thread's time, so it also loses whatever other tasks take.",
    "tsc and cntvct are the CPU's own tick counter, on x86 and on Arm, and mpi_wtime is MPI_Wtime. "
    "The others are the clocks of clock_gettime.",
)
_HOW_TO_READ = {
    "monotonic": "CLOCK_MONOTONIC of clock_gettime",
    "monotonic_raw": "CLOCK_MONOTONIC_RAW of clock_gettime",
    "tsc": "the CPU's time stamp counter",
    "cntvct": "the CPU's own tick counter",
}


def findings(result: Result) -> Findings:
    if not result.tables:
        return Findings(HEADING, ["The clocks were not measured. " + " ".join(result.notes)])
    recommended = summary_of(result)["recommended"]
    sentences = [_clock_to_use(choice) for choice in recommended]
    sentences.append(_backward_steps(result.tables["clocks"]))
    if rates := steady_clocks(result):
        sentences.append(_rates_sentence(rates))
    if "ranks" in result.tables:
        sentences.append(_rank_clocks_sentence(result.tables["ranks"]))
    step_ns = result.tables["doubles"].set_index("origin")["resolution_ns"]["Unix epoch"]
    sentences.append(
        f"Keep times as integers: a double that holds the seconds since 1970 moves in steps of {number(step_ns)} ns."
    )
    with_a_clock = [choice for choice in recommended if choice["clock"]]
    return Findings(
        HEADING,
        sentences,
        _clock_page_tables(result.tables),
        list(_METHOD),
        numbers=_clock_numbers(with_a_clock),
        timers=[dict(choice) for choice in with_a_clock],
    )


def _duration(ns: float) -> str:
    return duration(ns / 1e6)


def _clock_to_use(choice: Recommended) -> str:
    clock = choice["clock"]
    if clock is None:
        return (
            f"On {choice['host']}, trust no short interval: "
            "each clock that could time one stepped backward or changed its rate."
        )
    return (
        f"On {choice['host']}, use the {clock} clock ({_HOW_TO_READ[clock]}): it times intervals of "
        f"{_duration(choice['shortest_interval_ns'])} or more to within 1%. "
        f"That rests on its smallest step and on the cost of a reading, which is {number(choice['cost_ns'])} ns."
    )


def _backward_steps(clocks: pd.DataFrame) -> str:
    names = clocks["clock"][clocks["backward_steps"] > 0].drop_duplicates().to_list()
    return (
        f"{listing(names) or 'No clock'} stepped backward, in {clocks['readings'].sum():,.0f} readings "
        f"and {clocks['migrations'].sum():,.0f} forced moves between CPUs."
    )


def _rates_sentence(rates: ClockRates) -> str:
    verdicts = []
    if rates.held:
        verdicts.append(f"{listing(rates.held)} ticked at a steady rate")
    if rates.did_not_hold:
        verdicts.append(f"{listing(rates.did_not_hold)} did not tick at a steady rate")
    basis = "counted" if rates.core_is_counted else "estimated"
    sentence = (
        f"While the CPU's frequency changed by a factor of {rates.core_factor:.2f} ({basis}), {'; '.join(verdicts)}."
    )
    if not rates.core_moved:
        sentence += " The frequency barely moved, so the pinning had no effect and this shows nothing."
    return sentence


def _rank_clocks_sentence(ranks: pd.DataFrame) -> str:
    domains = ranks["domain"].nunique()
    if domains == 1:
        sharing = f"All {len(ranks):,} ranks read the same system clock, so its times compare across them."
    else:
        sharing = (
            f"The {len(ranks):,} ranks read {domains:,} different system clocks, "
            "so compare times only between ranks with the same domain in ranks.csv."
        )
    promise = "promises" if ranks["wtime_is_global"].all() else "does not promise"
    furthest = ranks.loc[(ranks["wtime_offset_ns"].abs() + ranks["wtime_error_ns"]).idxmax()]
    return (
        f"{sharing} The largest offset of MPI_Wtime from rank 0 is {_duration(furthest['wtime_offset_ns'])} ± "
        f"{_duration(furthest['wtime_error_ns'])}, and MPI {promise} that they agree (MPI_WTIME_IS_GLOBAL)."
    )


def _clock_numbers(choices: list[Recommended]) -> dict[str, object]:
    return {
        f"{choice['machine']}/{key.replace('_', '-')}": choice[key]
        for choice in choices
        for key in ("clock", "cost_ns", "shortest_interval_ns")
    }


def _clock_page_tables(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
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


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    # Only the rates have a basis. The other tables are measured, even where the core's cycles are estimated.
    is_estimated = "basis" in rows and "estimated" in bases_of(rows, result)
    return ["Core cycles are estimated, not counted"] if is_estimated else []


def settings(result: Result, table: str) -> list[str]:
    return ["host", "machine", "clock", "level", "origin", "basis"]

"""Which clock to use."""

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.section import Section, columns
from trimtab.report.words import count, duration, listing, number
from trimtab.studies.clocks.tables import STEADY_RATE

HEADING = "Clocks"


def findings(result: Result) -> Section:
    if not result.tables:
        return Section(HEADING, ["The clocks were not measured. " + " ".join(result.notes)])
    clocks, doubles = result.tables["clocks"], result.tables["doubles"]
    sentences = []
    numbers: dict[str, object] = {}
    for best in result.summary["recommended"]:
        if best["clock"] is None:
            sentences.append(f"On {best['host']}, no clock is both ordered and steady; trust no short interval.")
            continue
        sentences.append(
            f"On {best['host']}, use the {best['clock']} clock: a reading costs {number(best['cost_ns'])} ns, and it "
            "times "
            f"intervals of {duration(best['shortest_interval_ns'] / 1e6)} or more to 1%."
        )
        numbers |= {
            f"{best['machine']}/{name.replace('_', '-')}": best[name]
            for name in ("clock", "cost_ns", "shortest_interval_ns")
        }
    backward = clocks["clock"][clocks["backward_steps"] > 0].to_list()
    tried = f"{clocks['readings'].sum():,} readings and {clocks['migrations'].sum():,} forced moves between CPUs"
    sentences.append(f"{listing(backward) or 'No clock'} stepped backward, in {tried}.")
    sentences += _rates(result) + _ranks(result.tables.get("ranks"))
    sentences.append(
        f"A double that holds Unix time resolves only {number(doubles['resolution_ns'].iloc[-1])} ns; integer ticks "
        "lose nothing."
    )
    tables = {
        "Clocks": columns(
            clocks,
            host="Host",
            clock="Clock",
            stated_resolution_ns="Stated (ns)",
            resolution_ns="Seen (ns)",
            cost_ns="Cost (ns)",
            backward_steps="Backward",
            drift_ppm="Drift (ppm)",
            drift_error_ppm="±",
            shortest_interval_ns="1% from (ns)",
        ),
        "Resolution of a double in seconds": columns(
            doubles, origin="Time since the origin", resolution_ns="Resolution (ns)"
        ),
    }
    if "ranks" in result.tables:
        tables["Ranks against rank 0"] = columns(
            result.tables["ranks"],
            rank="Rank",
            host="Host",
            domain="Domain",
            ticks_offset_ns="Ticks offset (ns)",
            ticks_error_ns="± ticks",
            wtime_offset_ns="Wtime offset (ns)",
            wtime_error_ns="± Wtime",
        )
    method = [
        "Compiled loops read each clock back to back. The resolution seen is the smallest step, which is at least the "
        "cost of a reading. The shortest interval is 100 times the larger of the two.",
        "Drift is against the raw clock over 0.1 s of busy CPU; thread CPU time also loses whatever other tasks take.",
    ]
    return Section(
        HEADING,
        sentences,
        tables,
        method,
        numbers=numbers,
        timers=[best for best in result.summary["recommended"] if best["clock"]],
    )


def _rates(result: Result) -> list[str]:
    compared, rates = result.tables["clocks"].dropna(subset="rate_spread"), result.tables["rates"]
    if compared.empty:
        return []
    core = rates[rates["clock"] == "core_cycles"]
    holds = compared["rate_spread"] <= STEADY_RATE
    verdicts = [
        f"{listing(compared['clock'][chosen].to_list())} {words}"
        for chosen, words in ((holds, "held"), (~holds, "did not hold"))
        if chosen.any()
    ]
    by_node = core.groupby("machine")["ticks_per_s"]
    factor = (by_node.max() / by_node.min()).min()
    unmoved = " The core clock barely moved, so the pinning had no effect and this shows nothing." * bool(factor < 1.1)
    return [
        f"While the core clock ({core['basis'].iloc[0]}) changed by a factor of {factor:.2f}, the rate of "
        f"{' and of '.join(verdicts)}.{unmoved}"
    ]


def _ranks(ranks: pd.DataFrame | None) -> list[str]:
    if ranks is None:
        return []
    worst = ranks.loc[(ranks["wtime_offset_ns"].abs() + ranks["wtime_error_ns"]).idxmax()]
    return [
        f"{count(len(ranks), 'rank')} lie in {count(ranks['domain'].nunique(), 'clock domain')}, and "
        "MPI_WTIME_IS_GLOBAL is "
        f"{int(ranks['wtime_is_global'].all())}, where 0 only means no promise. The largest offset of MPI_Wtime from "
        "rank 0 is "
        f"{duration(worst['wtime_offset_ns'] / 1e6)} ± {duration(worst['wtime_error_ns'] / 1e6)}."
    ]

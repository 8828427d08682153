"""What only a recording can tell: why the rank is slow, what reruns say, and whether threads idle."""

import pandas as pd

from trimtab.analysis.imbalance_summary import Cause
from trimtab.model.result import Result
from trimtab.model.trace import Experiment
from trimtab.report.section import columns
from trimtab.report.words import count, duration, listing, number
from trimtab.studies.imbalance.causes.verdict.confirm import Confirmed
from trimtab.studies.imbalance.causes.verdict.threads import working_threads
from trimtab.studies.imbalance.causes.verdict.why import UNEXPLAINED, Why

LEAST_PART = 0.05
"""A smaller share of the excess is not mentioned."""
IDLE_THREADS = 0.75
_PARTS = {
    Why.MORE_WORK: "more instructions",
    Why.MORE_STALLS: "more cycles for each instruction",
    Why.LOWER_FREQUENCY: "a lower clock speed",
    Why.OFF_CPU: "time off the CPU",
    UNEXPLAINED: "time that no counter explains",
}
_EXPERIMENTS = {
    Experiment.UNCHANGED: "unchanged",
    Experiment.RANK_STRETCHED: "with that rank stretched",
    Experiment.OTHERS_STRETCHED: "with the others stretched until level with it",
}


def reason_and_remedy(why: str | None, table: pd.DataFrame) -> tuple[str, str | None]:
    parts = table.set_index("why")
    own, peers, excess_ms = parts.loc[why or UNEXPLAINED, ["rank", "peers", "excess_ms"]]
    match why:
        case Why.MORE_WORK:
            return f"it has {own / peers:.2g} times the others' work", "share that work out"
        case Why.MORE_STALLS:
            reason = (
                f"it stalls more, with {number(own)} cycles for each instruction against the others' {number(peers)}"
            )
            return reason, "look at its use of memory and at its neighbours on the host"
        case Why.LOWER_FREQUENCY:
            return f"its clock runs at {own / peers:.0%} of the others' speed", "look at its host's frequency settings"
        case Why.OFF_CPU:
            reason = f"it is off the CPU for {duration(excess_ms)} more than the others"
            return reason, "see whether it sleeps, does I/O or shares its core"
    return f"it uses {duration(own)} of CPU time where the others use {duration(peers)}", None


def on_the_split(table: pd.DataFrame | None, cause: Cause | None) -> list[str]:
    if table is None or cause is None:
        return []
    if table["share"].isna().all():
        return [
            f"{cause['rank']} makes up for that with less of other work, so the readings cannot say why it is slow."
        ]
    excess = f"Of the {duration(table['excess_ms'].sum())} by which {cause['rank']} is behind"
    shown = table[table["share"] >= LEAST_PART].sort_values("share", ascending=False)
    if table.set_index("why")["excess_ms"].notna()[Why.MORE_WORK]:
        parts = [f"{duration(row.excess_ms)} is {_PARTS[row.why]}" for row in shown.itertuples()]
        return [f"{excess}, {listing(parts)}."]
    parts = [
        f"{duration(row.excess_ms)} is {'off' if row.why == Why.OFF_CPU else 'on'} the CPU"
        for row in shown.itertuples()
    ]
    unknown = " Without hardware counters, more work cannot be told from more stalls or a lower clock speed."
    return [f"{excess}, {listing(parts)}.{'' if cause['why'] else unknown}"]


def on_confirmation(confirmed: str | None, has_reruns: bool) -> list[str]:
    match confirmed:
        case Confirmed.YES:
            return ["Reruns confirm this."]
        case Confirmed.NO:
            return ["But reruns contradict this, so do not act on it."]
        case Confirmed.UNDECIDED:
            return ["Reruns leave this undecided." if has_reruns else "Nothing was rerun to confirm this."]
    return []


def on_reruns(table: pd.DataFrame | None) -> list[str]:
    if table is None:
        return []
    parts = [
        f"{duration(row.measured_ms)} {_EXPERIMENTS[row.experiment]} (predicted: {duration(row.predicted_ms)})"
        for row in table.itertuples()
    ]
    return [f"With the host's changes of speed taken out, {count(table['runs'].sum(), 'rerun')} took {listing(parts)}."]


def on_threads(table: pd.DataFrame | None) -> list[str]:
    """Say whether a rank's threads sleep. One that spins while it waits is on the CPU, and does not show."""
    if table is None:
        return []
    by_rank = working_threads(table)
    if by_rank.empty or (by_rank["mean"] / by_rank["max"]).min() > IDLE_THREADS:
        return []
    rank = (by_rank["mean"] / by_rank["max"]).idxmin()
    threads, _, least, most = by_rank.loc[rank]
    return [
        f"Threads idle: of the {threads:.0f} in {rank}, the busiest is on a CPU for {most:.0%} of the run, and the "
        f"least busy for {least:.0%}."
    ]


def tables(result: Result) -> dict[str, pd.DataFrame]:
    found = {}
    if (why := result.tables.get("why")) is not None:
        known = why.dropna(subset="excess_ms")
        found["Why the rank is slow"] = columns(
            known.assign(why=known["why"].map(_PARTS)),
            why="Part",
            excess_ms="Excess (ms)",
            measure="Going by",
            rank="The rank",
            peers="Median of the others",
        )
    if (reruns := result.tables.get("confirm")) is not None:
        found["Reruns"] = columns(
            reruns.assign(experiment=reruns["experiment"].map(_EXPERIMENTS)),
            experiment="Experiment",
            predicted_ms="Predicted (ms)",
            measured_ms="Measured (ms)",
            measured_low_ms="95% from",
            measured_high_ms="95% to",
            runs="Runs",
        )
    return found

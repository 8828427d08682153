"""Each run's two CPIs and achieved frequency, and whether it can be trusted."""

from dataclasses import fields
from typing import Literal

import numpy as np
import pandas as pd

from trimtab.model.counts import TURBO, UNPINNED, Counts, Fault, find_fault

CPIS = ("cpi", "ref_cpi")
"""The columns of cycles CPI and ref-cycles CPI."""
TimeSource = Literal["ref_cycles", "cpu_s", "elapsed_s", ""]
_QUIET = {"", "false", "no", "n", "none", "off", "0", "quiet", "baseline", "alone", "idle"}
_PAST_INT64 = 2**63


def numbers(runs: pd.DataFrame, name: str) -> pd.Series:
    """Return a measured column, with NaN where it is absent or 0."""
    if name not in runs:
        return pd.Series(np.nan, runs.index)
    return runs[name].astype(float).replace(0, np.nan)


def texts(runs: pd.DataFrame, name: str, default: str = "") -> pd.Series:
    """Return a column of labels, with `default` where it is absent."""
    if name not in runs:
        return pd.Series(default, runs.index, "str")
    return runs[name].astype("str").fillna(default)


def assess(counts: pd.DataFrame) -> pd.DataFrame:
    """Return the table of runs.csv, and the column `missed_frequency`."""
    cycles = numbers(counts, "cycles")
    ref_cycles = numbers(counts, "ref_cycles")
    instructions = numbers(counts, "instructions")
    elapsed_s = numbers(counts, "elapsed_s")
    nominal_ghz = numbers(counts, "nominal_ghz")
    basis = texts(counts, "basis", "counted")
    achieved_ghz = nominal_ghz * cycles / ref_cycles
    nominal_cycles = nominal_ghz * 1e9 * elapsed_s
    miss = achieved_ghz / numbers(counts, "requested_ghz") - 1
    # Ungrouped counts come from different windows, so their ratio checks nothing.
    miss = miss.mask(texts(counts, "events") == "ungrouped")
    faults = _faults(counts)
    valid = pd.Series([fault is None for fault in faults], counts.index, bool)
    runs = counts.drop(columns=["valid", "verified", "reason"], errors="ignore").assign(
        basis=basis,
        achieved_ghz=achieved_ghz,
        cpi=cycles / instructions,
        ref_cpi=ref_cycles / instructions,
        valid=valid,
        verified=valid & (basis == "counted") & miss.notna(),
        reason=pd.Series([fault.reason if fault else "" for fault in faults], counts.index, "str"),
        identity_error=miss,
        mips=instructions / elapsed_s / 1e6,
        cpu_utilization=numbers(counts, "cpu_s") / elapsed_s,
        ref_utilization=ref_cycles / nominal_cycles,
        cycle_utilization=cycles / nominal_cycles,
        missed_frequency=[fault is not None and fault.missed_frequency for fault in faults],
    )
    for name in runs.columns.intersection(["cycles", "ref_cycles", "instructions"]):
        if _holds_integers(runs[name]):
            runs[name] = runs[name].astype("Int64")
    return runs


def _holds_integers(column: pd.Series) -> bool:
    known = column.dropna()
    return bool((known % 1 == 0).all() and (known < _PAST_INT64).all())


def _faults(counts: pd.DataFrame) -> list[Fault | None]:
    measures = counts.reindex(columns=[field.name for field in fields(Counts)]).astype(float)
    rows = zip(
        measures.to_numpy().tolist(),
        texts(counts, "basis", "counted"),
        numbers(counts, "requested_ghz"),
        texts(counts, "events"),
        strict=True,
    )
    faults = [find_fault(Counts(*values), basis, ghz, events) for values, basis, ghz, events in rows]
    if "valid" in counts:  # whoever measured a run may know of a fault that its counts do not show
        reasons = texts(counts, "reason").to_list()
        for row in np.flatnonzero(~counts["valid"]):
            faults[row] = Fault.from_column(reasons[row])
    return faults


def is_disturbed(runs: pd.DataFrame) -> pd.Series:
    return ~texts(runs, "antagonist").str.lower().isin(_QUIET)


def in_sweep(runs: pd.DataFrame) -> pd.Series:
    return ~texts(runs, "experiment").isin(["twin", "multiplexing"])


def usable(runs: pd.DataFrame) -> pd.Series:
    """Mark the runs whose counts are sound, if perhaps at another, known frequency than was asked for."""
    at_another_frequency = _missed_frequency(runs) & runs["achieved_ghz"].notna()
    return in_sweep(runs) & (runs["valid"] | at_another_frequency)


def _missed_frequency(runs: pd.DataFrame) -> pd.Series:
    if "missed_frequency" in runs:
        return runs["missed_frequency"]
    # runs.csv, which the figures are drawn from, stores a fault as its reason alone.
    faults = [Fault.from_column(reason) for reason in texts(runs, "reason")]
    return pd.Series([fault.missed_frequency for fault in faults], runs.index, bool)


def level_of(runs: pd.DataFrame) -> pd.Series:
    """Return what was asked of the clock: a frequency, turbo, or nothing."""
    frequency = numbers(runs, "requested_ghz").map("{:g}".format, na_action="ignore")
    name = texts(runs, "clock_level").replace("", UNPINNED)
    name = name.mask(name.str.lower() == TURBO, TURBO)
    return frequency.astype("str").fillna(name)


def best_known_ghz(runs: pd.DataFrame) -> pd.Series:
    """Return the frequency that was achieved, or else the one that was asked for."""
    return runs["achieved_ghz"].fillna(numbers(runs, "requested_ghz"))


def time_source(runs: pd.DataFrame) -> TimeSource:
    """Return the best measure of time that any run has. Elapsed time is the last: a service's is fixed by its rate."""
    best_first: tuple[TimeSource, ...] = ("ref_cycles", "cpu_s", "elapsed_s")
    for source in best_first:
        if _nanoseconds(runs, source).notna().any():
            return source
    return ""


def ns_per_instruction(runs: pd.DataFrame) -> pd.Series:
    source = time_source(runs)
    if not source:
        return pd.Series(np.nan, runs.index)
    return _nanoseconds(runs, source) / numbers(runs, "instructions")


def _nanoseconds(runs: pd.DataFrame, source: TimeSource) -> pd.Series:
    if source == "ref_cycles":
        return numbers(runs, "ref_cycles") / numbers(runs, "nominal_ghz")
    return numbers(runs, source) * 1e9

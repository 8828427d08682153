"""Each run's two CPIs and achieved frequency, and whether it can be trusted."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.errors import InputError

FREQUENCY_TOLERANCE = 0.03
MIN_RUNNING_PCT = 99.0  # perf rounds down: 99.9 prints as 99.00
MISSED = "missed its frequency"
DEFAULT_GROUPING = ("workload", "machine", "host", "threads", "antagonist")
_NOT_LABELS = {"run", "repeat", "attempt", "samples", "record", "clock_level", "reason", "basis"}
_QUIET = {"", "false", "no", "n", "none", "off", "0", "quiet", "baseline", "alone", "idle"}


def numbers(runs: pd.DataFrame, name: str) -> pd.Series:
    """A measured column, with NaN where it is absent or 0."""
    return runs[name].astype(float).replace(0, np.nan) if name in runs else pd.Series(np.nan, runs.index)


def texts(runs: pd.DataFrame, name: str, default: str = "") -> pd.Series:
    return runs[name].astype("str").fillna(default) if name in runs else pd.Series(default, runs.index, "str")


def is_disturbed(runs: pd.DataFrame) -> pd.Series:
    return ~texts(runs, "antagonist").str.lower().isin(_QUIET)


def assess(counts: pd.DataFrame) -> pd.DataFrame:
    """The table of runs.csv."""
    cycles, ref, instructions, elapsed, nominal, requested = (
        numbers(counts, name)
        for name in ("cycles", "ref_cycles", "instructions", "elapsed_s", "nominal_ghz", "requested_ghz")
    )
    basis, achieved = texts(counts, "basis", "counted"), nominal * cycles / ref
    # Ungrouped counts come from different windows, so their ratio checks nothing; its error is the finding.
    miss = (achieved / requested - 1).mask(texts(counts, "events") == "ungrouped")
    missed = (basis == "counted") & (miss.abs() > FREQUENCY_TOLERANCE + 1e-12)
    reason = _faults(counts, cycles, instructions)
    detail = [f"{MISSED}: ran at {got:.2f} GHz, not {asked:g}" for got, asked in zip(achieved, requested, strict=True)]
    reason = reason.mask((reason == "") & missed, pd.Series(detail, counts.index, "str"))
    # With no reference counter, cycles over CPU time is still a lower limit of the frequency.
    at_least = (cycles / numbers(counts, "cpu_s") / 1e9).where(ref.isna() & (basis == "counted"))
    too_fast = (at_least > requested * (1 + FREQUENCY_TOLERANCE)) & (texts(counts, "events") != "ungrouped")
    reason = reason.mask((reason == "") & too_fast, at_least.map(f"{MISSED}: ran at {{:.2f}} GHz or more".format))
    runs = counts.drop(columns=["valid", "verified", "reason"], errors="ignore").assign(
        basis=basis,
        achieved_ghz=achieved,
        cpi=cycles / instructions,
        ref_cpi=ref / instructions,
        valid=reason == "",
        verified=(reason == "") & (basis == "counted") & miss.notna(),
        reason=reason,
        identity_error=miss,
        mips=instructions / elapsed / 1e6,
        cpu_utilization=numbers(counts, "cpu_s") / elapsed,
        ref_utilization=ref / (nominal * 1e9 * elapsed),
        cycle_utilization=cycles / (nominal * 1e9 * elapsed),
    )
    for name in runs.columns.intersection(["cycles", "ref_cycles", "instructions"]):
        if (runs[name].dropna() % 1 == 0).all() and not (runs[name] >= 2**63).any():
            runs[name] = runs[name].astype("Int64")
    return runs


def _faults(counts: pd.DataFrame, cycles: pd.Series, instructions: pd.Series) -> pd.Series:
    """Why each run is invalid, whatever its frequency; empty if it is not."""
    reason = texts(counts, "reason").where(~counts["valid"], "") if "valid" in counts else texts(counts, "")
    multiplexed = counts.get("running_pct", numbers(counts, "")) < MIN_RUNNING_PCT
    forced = texts(counts, "events").isin(["grouped", "ungrouped"])
    checks = {
        "marked invalid in the input": ~counts["valid"] if "valid" in counts else False,
        "instructions were not counted": instructions.isna(),
        "cycles were not counted": cycles.isna(),
        "multiplexed": multiplexed & ~forced,
        "multiplexing could not be forced": forced & ~multiplexed,
    }
    for cause, holds in checks.items():
        reason = reason.mask((reason == "") & holds, cause)
    return reason


def in_sweep(runs: pd.DataFrame) -> pd.Series:
    return ~texts(runs, "experiment").isin(["twin", "multiplexing"])


def usable(runs: pd.DataFrame) -> pd.Series:
    """Runs whose counts are sound, if perhaps at another, known frequency than was asked for."""
    return in_sweep(runs) & (runs["valid"] | (runs["reason"].str.startswith(MISSED) & runs["achieved_ghz"].notna()))


def grouping(counts: pd.DataFrame, by: Sequence[str] | None) -> list[str]:
    by = [re.sub(r"\W+", "_", name.casefold()).strip("_") for name in by or ()]
    for name in by:
        if name not in counts:
            raise InputError(f"cannot group by {name!r}; the columns are {', '.join(counts.columns)}")
    keys = list(dict.fromkeys(by or [name for name in DEFAULT_GROUPING if name in counts]))
    return keys + ["basis"] * (texts(counts, "basis").nunique() > 1 and "basis" not in keys)


def mixing_warnings(counts: pd.DataFrame, keys: list[str]) -> list[str]:
    warnings = []
    for name in counts.columns.difference([*keys, *_NOT_LABELS], sort=False):
        if _is_label(counts[name]) and (mixed := int((counts.groupby(keys)[name].nunique() > 1).sum())):
            warnings.append(f"Warning: {mixed} groups mix several values of {name}; add it to --by to keep them apart.")
    if texts(counts, "antagonist").nunique() > 1 and is_disturbed(counts).all():
        warnings.append("Warning: no value of antagonist marks a quiet run; use false or none for those.")
    return warnings


def _is_label(column: pd.Series) -> bool:
    """Text, or a few distinct numbers. Any other number is taken for a measurement."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    values = pd.to_numeric(column[column != ""], errors="coerce")
    return bool(values.isna().any()) or values.nunique() <= min(20, max(2, len(values) // 2))

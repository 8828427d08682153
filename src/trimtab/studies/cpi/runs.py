"""Each run's two CPIs and achieved frequency, and whether it can be trusted."""

import re
from collections.abc import Sequence
from dataclasses import fields

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.counts import Counts, Fault, find_fault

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
    """The table of runs.csv, and the column `missed_frequency`."""
    cycles = numbers(counts, "cycles")
    ref_cycles = numbers(counts, "ref_cycles")
    instructions = numbers(counts, "instructions")
    elapsed_s = numbers(counts, "elapsed_s")
    nominal_ghz = numbers(counts, "nominal_ghz")
    basis = texts(counts, "basis", "counted")
    achieved_ghz = nominal_ghz * cycles / ref_cycles
    miss = (achieved_ghz / numbers(counts, "requested_ghz") - 1).mask(texts(counts, "events") == "ungrouped")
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
        ref_utilization=ref_cycles / (nominal_ghz * 1e9 * elapsed_s),
        cycle_utilization=cycles / (nominal_ghz * 1e9 * elapsed_s),
        missed_frequency=[fault is not None and fault.missed_frequency for fault in faults],
    )
    for name in runs.columns.intersection(["cycles", "ref_cycles", "instructions"]):
        if (runs[name].dropna() % 1 == 0).all() and not (runs[name] >= 2**63).any():
            runs[name] = runs[name].astype("Int64")
    return runs


def _faults(counts: pd.DataFrame) -> list[Fault | None]:
    measures = counts.reindex(columns=[field.name for field in fields(Counts)]).astype(float).to_numpy().tolist()
    context = zip(
        texts(counts, "basis", "counted"), numbers(counts, "requested_ghz"), texts(counts, "events"), strict=True
    )
    faults = [find_fault(Counts(*values), *labels) for values, labels in zip(measures, context, strict=True)]
    if "valid" in counts:
        reasons = texts(counts, "reason").to_list()
        for at in np.flatnonzero(~counts["valid"]):
            faults[at] = Fault.from_column(reasons[at])
    return faults


def in_sweep(runs: pd.DataFrame) -> pd.Series:
    return ~texts(runs, "experiment").isin(["twin", "multiplexing"])


def usable(runs: pd.DataFrame) -> pd.Series:
    """Runs whose counts are sound, if perhaps at another, known frequency than was asked for."""
    return in_sweep(runs) & (runs["valid"] | (runs["missed_frequency"] & runs["achieved_ghz"].notna()))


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

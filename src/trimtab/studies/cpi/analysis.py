"""The tables of `trimtab cpi`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.studies.cpi import experiments
from trimtab.studies.cpi.runs import assess, grouping, in_sweep, is_disturbed, mixing_warnings, texts, usable
from trimtab.studies.cpi.slopes import SLOPE_COLUMNS, VERDICT_COLUMNS, levels, slope_row, timings, verdict_row


def _by_group(runs: pd.DataFrame, keys: list[str], rows_of: Callable[[Any], Iterable[dict[str, Any]]]) -> pd.DataFrame:
    groups = runs.groupby(keys, sort=False, dropna=False) if keys else [((), runs)] * bool(len(runs))
    return pd.DataFrame(
        dict(zip(keys, key, strict=True)) | {"basis": group["basis"].iloc[0]} | row
        for key, group in groups
        for row in rows_of(group)
    )


def _with_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A table with no rows still has its header."""
    return table.reindex(columns=list(dict.fromkeys(names)))


def analyse_cpi(counts: pd.DataFrame, by: Sequence[str] | None = None, intervals: pd.DataFrame | None = None) -> Result:
    """`intervals` has time_s, cpi, ref_cpi and cpu_use, for the runs that its `record` column names."""
    keys = grouping(counts, by)
    runs = assess(counts)
    sound, valid, experiment = usable(runs), runs[runs["valid"]], texts(runs, "experiment")
    has_cpi = runs["basis"] != "timed"
    swept, across = runs[sound & runs["valid"] & has_cpi], [key for key in keys if key != "antagonist"]
    counted = swept[swept["basis"] == "counted"]
    studied = runs[in_sweep(runs) & has_cpi]
    slopes = _by_group(studied, keys, lambda group: [slope_row(group[sound[group.index]])])
    verdicts = _by_group(studied, keys, lambda group: [verdict_row(group)])
    tables = {
        "runs": runs.drop(columns="missed_frequency"),
        "slopes": _with_columns(slopes, [*keys, *SLOPE_COLUMNS]),
        "verdicts": _with_columns(verdicts, [*keys, *VERDICT_COLUMNS]),
        "levels": levels(swept, keys),
    }
    modelled = runs[runs["valid"] & (experiment != "multiplexing") & (experiment == "twin").any()]
    optional = {
        "interference": _by_group(swept if is_disturbed(swept).any() else swept[:0], across, experiments.interference),
        "tracking": _by_group(counted, across, experiments.tracking),
        "multiplexing": _by_group(valid[experiment[valid.index] == "multiplexing"], across, experiments.multiplexing),
        "timings": timings(valid[in_sweep(valid) & (valid["basis"] == "timed")], keys),
        "projected": _by_group(modelled, across, experiments.projection),
    }
    if intervals is not None and len(intervals):
        optional["detector"] = _by_group(counted, across, lambda group: experiments.detector(group, intervals))
    optional["projected"] = optional["projected"].assign(basis="projected")
    tables |= {name: table for name, table in optional.items() if len(table)}
    notes = mixing_warnings(counts.loc[studied.index], keys)
    if len(slopes) and slopes.dropna(subset="cpi_slope")["ref_source"].isin(["elapsed_s", "cpu_s"]).any():
        notes.append(
            "Without ref-cycles, slopes use the requested frequency, and ref_cpi_slope is that of CPU time per "
            "instruction or else of elapsed time, which includes time off the CPU; ref_source says which."
        )
    summary = {"by": keys, "runs": len(runs), "valid": len(valid), "verified": int(runs["verified"].sum())}
    return Result("cpi", tables, summary, notes)


def fitted_share(study: Result, workload: str, where: Mapping[str, str]) -> tuple[float, str]:
    """A workload's stall share, clipped to 0..1, and its basis. A projection serves where nothing was fitted."""
    for name, column in (("slopes", "cpi_slope"), ("projected", "stall_share")):
        table = study.tables.get(name, pd.DataFrame(columns=[column])).dropna(subset=column)
        table = table if "antagonist" in where else table[~is_disturbed(table)]
        for label, value in {"workload": workload, **where}.items():
            table = table[texts(table, label).str.lower() == value.lower()]
        found = table.drop_duplicates(table.columns.intersection(study.summary.get("by", [])).to_list() or None)
        if len(found) > 1:
            labels = [key for key in study.summary["by"] if key in found and found[key].nunique() > 1]
            raise InputError(f"stall_share: {workload} has {len(found)} slopes; choose with where: {', '.join(labels)}")
        if len(found):
            unverified = (texts(found, "frequency") == "requested").all()
            basis = found["basis"].iloc[0] + (" at unverified frequencies" if unverified else "")
            return float(np.clip(found[column].iloc[0], 0, 1)), basis
    raise InputError(f"stall_share: the CPI study has no slope for the workload {workload!r} {dict(where) or ''}")

"""The tables of `trimtab cpi`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trimtab.analysis.counts.groups import by_group, grouping, mixing_warnings, renamed_labels
from trimtab.analysis.counts.runs import assess, in_sweep, is_disturbed, texts, usable
from trimtab.model.result import Result
from trimtab.studies.cpi.energy.levels import energy_table
from trimtab.studies.cpi.experiments.detector import detector
from trimtab.studies.cpi.experiments.interference import interference, with_shown_harm
from trimtab.studies.cpi.experiments.tables import multiplexing, projection, tracking, with_shown_errors
from trimtab.studies.cpi.summary import CpiSummary
from trimtab.studies.cpi.verdict.headline import which_to_watch
from trimtab.studies.cpi.verdict.levels import levels, timings
from trimtab.studies.cpi.verdict.slopes import SlopeRow, slope_row
from trimtab.studies.cpi.verdict.verdicts import VerdictRow, samples_by_run, verdict_row

_WITHOUT_REF_CYCLES = (
    "Without ref-cycles, a counter that ticks at a fixed rate, the frequency that was asked for is taken on trust. "
    "CPU time stands in for them, or else elapsed time, which includes time off the CPU; ref_source in slopes.csv "
    "says which."
)


def analyse_cpi(
    counts: pd.DataFrame,
    by: Sequence[str] | None = None,
    intervals: pd.DataFrame | None = None,
    labels: Sequence[str] = (),
) -> Result:
    """`intervals` has time_s, cpi, ref_cpi and cpu_use, for the runs that its `record` column names.

    `labels` are the columns of a scan's parameters.
    """
    given_keys = grouping(counts, by, labels)
    renamed = renamed_labels(given_keys)
    keys = [renamed.get(key, key) for key in given_keys]
    runs = assess(counts).assign(**{new: counts[old] for old, new in renamed.items()})
    valid = runs[runs["valid"]]
    sweep = _sweep(runs)
    slopes = by_group(sweep, keys, lambda group: [slope_row(group[usable(group)])])
    samples_of = samples_by_run(intervals)
    verdicts = by_group(sweep, keys, lambda group: [verdict_row(group, samples_of)])
    tables = {
        "runs": runs.drop(columns="missed_frequency"),
        "slopes": _with_columns(slopes, [*keys, *SlopeRow.__annotations__]),
        "verdicts": _with_columns(verdicts, [*keys, "basis", *VerdictRow.__annotations__]),
        "levels": levels(_sweep(valid), keys),
        **_experiments(valid, keys, intervals),
    }
    notes = mixing_warnings(counts.loc[sweep.index], given_keys)
    notes += [f"The results have a column {old} of their own, so yours is {new} there." for old, new in renamed.items()]
    fitted = tables["slopes"].dropna(subset="cpi_slope")
    if fitted["ref_source"].isin(["elapsed_s", "cpu_s"]).any():
        notes.append(_WITHOUT_REF_CYCLES)
    summary = CpiSummary(by=keys, runs=len(runs), valid=len(valid), verified=int(runs["verified"].sum()))
    summary["watch"] = which_to_watch(tables["verdicts"])
    return Result("cpi", tables, dict(summary), notes)


def _sweep(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that are there to compare CPIs across frequencies."""
    return runs[in_sweep(runs) & (runs["basis"] != "timed")]


def _with_columns(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """A table with no rows still has its header."""
    return table.reindex(columns=list(dict.fromkeys(names)))


def _experiments(valid: pd.DataFrame, keys: list[str], intervals: pd.DataFrame | None) -> dict[str, pd.DataFrame]:
    """The tables of those experiments that the valid runs allow."""
    across = [key for key in keys if key != "antagonist"]  # quiet and disturbed runs are compared within a group
    experiment = texts(valid, "experiment")
    sweep = _sweep(valid)
    counted = sweep[sweep["basis"] == "counted"]
    tables = {}
    if is_disturbed(sweep).any():
        tables["interference"] = with_shown_harm(by_group(sweep, across, interference))
    tables["tracking"] = by_group(counted, across, tracking)
    tables["multiplexing"] = with_shown_errors(by_group(valid[experiment == "multiplexing"], across, multiplexing))
    tables["timings"] = timings(valid[in_sweep(valid) & (valid["basis"] == "timed")], keys)
    tables["energy"] = energy_table(valid, keys)
    if (experiment == "twin").any():
        projected = by_group(valid[experiment != "multiplexing"], across, projection)
        tables["projected"] = projected.assign(basis="projected")
    if intervals is not None and len(intervals):
        tables["detector"] = _detector_table(counted, across, intervals)
    return {name: table for name, table in tables.items() if len(table)}


def _detector_table(runs: pd.DataFrame, keys: list[str], intervals: pd.DataFrame) -> pd.DataFrame:
    """Each group is given its own intervals only, since all together there may be millions."""
    rows_of = intervals.groupby("record").indices

    def own(group: pd.DataFrame) -> pd.DataFrame:
        rows = [rows_of[record] for record in group["record"].unique() if record in rows_of]
        return intervals.take(np.sort(np.concatenate(rows)) if rows else [])

    return by_group(runs, keys, lambda group: detector(group, own(group)))

"""The tables slopes, verdicts, levels and timings."""

import pandas as pd

from trimtab.analysis.counts.groups import by_group
from trimtab.analysis.counts.runs import in_sweep, usable
from trimtab.studies.cpi.part import CpiPart, GroupedRuns
from trimtab.studies.cpi.verdict.levels import levels, timings
from trimtab.studies.cpi.verdict.slopes import SlopeRow, slope_row
from trimtab.studies.cpi.verdict.verdicts import VerdictRow, samples_by_run, verdict_row, which_to_watch

_WITHOUT_REF_CYCLES = (
    "Without ref-cycles, a counter that ticks at a fixed rate, the frequency that was asked for is taken on trust. "
    "CPU time stands in for them, or else elapsed time, which includes time off the CPU; ref_source in slopes.csv "
    "says which."
)


def verdict_part(grouped: GroupedRuns, intervals: pd.DataFrame | None) -> CpiPart:
    """Fit each group's slopes, and judge which CPI holds steady."""
    keys = grouped.keys
    samples_of = samples_by_run(intervals)
    slopes = by_group(grouped.sweep, keys, lambda group: [slope_row(group[usable(group)])])
    verdicts = by_group(grouped.sweep, keys, lambda group: [verdict_row(group, samples_of)])
    tables = {**with_headers(slopes, verdicts, keys), "levels": levels(grouped.valid_sweep, keys)}
    valid = grouped.valid
    durations = timings(valid[in_sweep(valid) & (valid["basis"] == "timed")], keys)
    if len(durations):
        tables["timings"] = durations
    fitted = tables["slopes"].dropna(subset="cpi_slope")
    notes = [_WITHOUT_REF_CYCLES] if fitted["ref_source"].isin(["elapsed_s", "cpu_s"]).any() else []
    return CpiPart(tables, which_to_watch(tables["verdicts"]), notes)


def with_headers(slopes: pd.DataFrame, verdicts: pd.DataFrame, keys: list[str]) -> dict[str, pd.DataFrame]:
    """Return both tables by name, with all of their columns even if they have no rows."""
    return {
        "slopes": slopes.reindex(columns=pd.Index([*keys, *SlopeRow.__annotations__]).unique()),
        "verdicts": verdicts.reindex(columns=pd.Index([*keys, "basis", *VerdictRow.__annotations__]).unique()),
    }

"""The tables interference, tracking, multiplexing, projected and detector."""

import numpy as np
import pandas as pd

from trimtab.analysis.counts.groups import by_group
from trimtab.analysis.counts.runs import is_disturbed, texts
from trimtab.studies.cpi.experiments.detector import detector
from trimtab.studies.cpi.experiments.interference import interference, with_shown_harm
from trimtab.studies.cpi.experiments.tables import multiplexing, projection, tracking, with_shown_errors
from trimtab.studies.cpi.part import CpiPart, GroupedRuns


def experiments_part(grouped: GroupedRuns, intervals: pd.DataFrame | None) -> CpiPart:
    """Make the tables of those experiments that the valid runs allow."""
    keys = [key for key in grouped.keys if key != "antagonist"]  # quiet and disturbed runs are compared within a group
    valid = grouped.valid
    experiment = texts(valid, "experiment")
    sweep = grouped.valid_sweep
    counted = sweep[sweep["basis"] == "counted"]
    tables = {}
    if is_disturbed(sweep).any():
        tables["interference"] = with_shown_harm(by_group(sweep, keys, interference))
    tables["tracking"] = by_group(counted, keys, tracking)
    tables["multiplexing"] = with_shown_errors(by_group(valid[experiment == "multiplexing"], keys, multiplexing))
    if (experiment == "twin").any():
        tables["projected"] = by_group(valid[experiment != "multiplexing"], keys, projection).assign(basis="projected")
    if intervals is not None and len(intervals):
        tables["detector"] = _detector_table(counted, keys, intervals)
    return CpiPart({name: table for name, table in tables.items() if len(table)})


def _detector_table(runs: pd.DataFrame, keys: list[str], intervals: pd.DataFrame) -> pd.DataFrame:
    """Each group is given its own intervals only, since all together there may be millions."""
    rows_of = intervals.groupby("record").indices

    def own(group: pd.DataFrame) -> pd.DataFrame:
        rows = [rows_of[record] for record in group["record"].unique() if record in rows_of]
        return intervals.take(np.sort(np.concatenate(rows)) if rows else [])

    return by_group(runs, keys, lambda group: detector(group, own(group)))

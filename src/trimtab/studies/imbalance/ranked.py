"""The whole study of a task trace: the step metrics, and for a trace of ranks its causes too."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.model.trace import Tasks
from trimtab.names import listed
from trimtab.studies.imbalance.analysis import imbalance
from trimtab.studies.imbalance.causes.analysis import analyse
from trimtab.studies.imbalance.causes.rows import RankRows
from trimtab.studies.imbalance.causes.run_model import RunModel, model_of
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.studies.imbalance.selection import roles
from trimtab.studies.imbalance.summary import NO_CAUSES, Causes, StragglerPattern

PERFETTO_TRACE = "perfetto.json"


def with_causes(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None = None) -> Result:
    rows = RankRows(tasks, tasks.ranks, roles(tasks.rows, (), options.idle)) if tasks.ranks else None
    if rows is None or len(rows.names) < 2:
        if options.what_if:
            raise InputError("what-if needs a trace of two or more ranks, with the calls in which they wait")
        result = imbalance(tasks, options, roster)
        result.summary |= NO_CAUSES
        return result

    model = model_of(rows, *_range(options, tasks.origin_ms))
    result = imbalance(_on_one_clock(tasks, model), options, roster)
    found = analyse(model, options.what_if)
    result.tables |= found.tables
    result.summary |= {**found.causes, **_straggler(found.causes, rows)}
    result.notes += found.notes
    result.folders[PERFETTO_TRACE] = found.write_trace
    if options.busy or roster is not None:
        result.notes.append("The whole-run figures follow the busy kinds and the roster. The ranks and causes do not.")
    else:
        result.summary |= found.figures
    if missing := rows.ranks.missing:
        result.notes.append(f"Missing from the trace: {listed(missing)}, of {len(missing) + len(rows.names):,} ranks.")
    return result


def _straggler(causes: Causes, rows: RankRows) -> dict[str, object]:
    """Busy time would name the busiest rank, whether or not anybody waits for it."""
    cause = causes["cause"]
    if cause is None:
        return {"straggler_pattern": StragglerPattern.NONE.value, "stragglers": []}
    ranks = [cause["rank"]] if cause["rank"] else causes["slow_ranks"]
    leads = rows.resources[np.unique(rows.resource[rows.is_on_main_thread])]
    resource_of = {rows.ranks.of_resource[resource]: resource for resource in leads}
    pattern = StragglerPattern.PERSISTENT if ranks else StragglerPattern.ROTATING
    return {"straggler_pattern": pattern.value, "stragglers": [resource_of[rank] for rank in ranks]}


def _range(options: ImbalanceOptions, origin_ms: int) -> tuple[float, float]:
    low = -np.inf if options.from_ms is None else options.from_ms - origin_ms
    high = np.inf if options.to_ms is None else options.to_ms - origin_ms
    return low, high


def _on_one_clock(tasks: Tasks, model: RunModel) -> Tasks:
    if not model.offsets.are_evident:
        return tasks
    offset = np.append(model.offsets.ms, 0)[model.rows.rank]
    rows = tasks.rows
    offset += min(0, (rows["start_ms"] - offset).min() - min(0, rows["start_ms"].min()))  # time before 0 counts nowhere
    return replace(tasks, rows=rows.assign(start_ms=rows["start_ms"] - offset, end_ms=rows["end_ms"] - offset))

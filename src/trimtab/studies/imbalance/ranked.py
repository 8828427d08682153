"""The whole study of a task trace: the step metrics, and for a trace of ranks its causes too."""

from dataclasses import replace

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import NO_CAUSES, Causes, StragglerPattern, summary_of
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.model.trace import Ranks, Role, Tasks
from trimtab.studies.imbalance.causes.analysis import analyse
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run_model import NoWorkError, RunModel, model_of
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.studies.imbalance.steps.analysis import imbalance
from trimtab.studies.imbalance.steps.selection import roles
from trimtab.support.names import listed

PERFETTO_TRACE = "perfetto.json"


def with_causes(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None = None) -> Result:
    rows = RankRows(tasks, tasks.ranks, roles(tasks.rows, (), options.idle)) if tasks.ranks else None
    if rows is None or len(rows.names) < 2:
        if options.what_if:
            raise InputError("what-if needs a trace of two or more ranks, with the calls in which they wait")
        return _without_causes(tasks, options, roster)
    try:
        model = model_of(rows, *_range(options, tasks.origin_ms))
    except NoWorkError as error:
        if options.what_if:
            raise
        result = _without_causes(tasks, options, roster)
        result.notes.append(f"No cause was looked for, since {error}.")
        return result

    # StarVZ takes the times as they are.
    result = imbalance(tasks if options.compat else _on_one_clock(tasks, model), options, roster)
    found = analyse(model, options.what_if)
    result.tables |= found.tables
    result.summary |= {**found.causes, **_straggler(found.causes, rows, result)}
    result.notes += [*found.notes, *_left_out(rows)]
    result.folders[PERFETTO_TRACE] = found.write_trace
    if options.compat and model.offsets.are_evident:
        result.notes.append("As in StarVZ, the results by resource and by step are not corrected for the clocks.")
    if options.busy or roster is not None:
        result.notes.append("The whole-run figures follow the busy kinds and the roster. The ranks and causes do not.")
    else:
        result.summary |= found.figures
    return result


def _without_causes(tasks: Tasks, options: ImbalanceOptions, roster: pd.DataFrame | None) -> Result:
    result = imbalance(tasks, options, roster)
    result.summary |= NO_CAUSES
    return result


def _left_out(rows: RankRows) -> list[str]:
    notes = []
    if rows.ranks.missing:
        notes.append(f"Missing from the trace: {listed(rows.ranks.missing)}, of {rows.ranks.launched:,} ranks.")
    outside = np.unique(rows.resource[(rows.rank < 0) & (rows.role == Role.BUSY)])
    if len(outside):
        notes.append(f"These work but belong to no rank, so the causes omit them: {listed(rows.resources[outside])}.")
    return notes


def _straggler(causes: Causes, rows: RankRows, steps: Result) -> dict[str, object]:
    """Busy time would name the busiest rank, whether or not anybody waits for it."""
    cause = causes["cause"]
    if cause is None:
        return {"straggler_pattern": StragglerPattern.NONE.value, "stragglers": []}
    ranks = [cause["rank"]] if cause["rank"] else causes["slow_ranks"]
    resource_of = _busiest_peer_by_rank(rows.ranks, steps)
    stragglers = [resource_of[rank] for rank in ranks if rank in resource_of]
    if stragglers:
        pattern = StragglerPattern.PERSISTENT
    elif ranks:  # the roster leaves them out
        pattern = StragglerPattern.NONE
    else:
        pattern = StragglerPattern.ROTATING
    return {"straggler_pattern": pattern.value, "stragglers": stragglers}


def _busiest_peer_by_rank(ranks: Ranks, steps: Result) -> dict[str, str]:
    peers = steps.tables["resources"]
    if peer_type := summary_of(steps)["peer_type"]:
        peers = peers[peers["resource_type"] == peer_type]
    busiest_last = peers.sort_values("busy_ms", kind="stable")["resource"]
    return dict(zip(ranks.of_resource.reindex(busiest_last), busiest_last, strict=True))


def _range(options: ImbalanceOptions, origin_ms: int) -> tuple[float, float]:
    low = -np.inf if options.from_ms is None else options.from_ms - origin_ms
    high = np.inf if options.to_ms is None else options.to_ms - origin_ms
    return low, high


def _on_one_clock(tasks: Tasks, model: RunModel) -> Tasks:
    if not model.offsets.are_evident:
        return tasks
    offset = np.append(model.offsets.ms, 0)[model.rows.rank]
    start = tasks.rows["start_ms"] - offset
    end = tasks.rows["end_ms"] - offset
    # Time before 0 counts nowhere, so the correction must not move any there.
    earliest_allowed = min(0, tasks.rows["start_ms"].min())
    delay = max(0, earliest_allowed - start.min())
    return replace(tasks, rows=tasks.rows.assign(start_ms=start + delay, end_ms=end + delay))

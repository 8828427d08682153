"""Each rank's work and waiting. A wait is named after what it waits for, such as the late sender of a message. The line
is the critical path, the chain of work and transfers that sets the run's length: only a change on it shortens the run.
"""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.imbalance.figures._answer import culprits_in
from trimtab.studies.imbalance.figures._lanes import STATES, VISIBLE_SHARE, boxes, panel_of_rows, point_at, time_unit
from trimtab.support import palette

_CRITICAL = "critical_path"
_MOST_CRITICAL_STRETCHES = 800
_MOST_JOINED_STRETCHES = 150
"""With more, the lines from rank to rank would hide the timeline."""


def _rows(result: Result) -> pd.DataFrame | None:
    if "rank_timeline" not in result.tables:
        return None
    as_text = {"rank": "str", "state": "str"}
    path = _by_rank(result.tables["critical_path"].astype(as_text))
    if len(path) > _MOST_CRITICAL_STRETCHES:
        edges = np.linspace(path["start_ms"].min(), path["end_ms"].max(), _MOST_CRITICAL_STRETCHES + 1)
        at_the_middle = np.searchsorted(path["start_ms"], (edges[:-1] + edges[1:]) / 2) - 1
        path = path.iloc[at_the_middle].assign(start_ms=edges[:-1], end_ms=edges[1:])
    return pd.concat([result.tables["rank_timeline"].astype(as_text), path.assign(state=_CRITICAL)], ignore_index=True)


def _by_rank(path: pd.DataFrame) -> pd.DataFrame:
    """Return one stretch for each stay on a rank."""
    stay = (path["rank"] != path["rank"].shift()).cumsum().to_numpy()
    return path.groupby(stay).agg({"rank": "first", "start_ms": "min", "end_ms": "max"})


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    begin = rows["start_ms"].min()
    unit, unit_ms = time_unit(rows["end_ms"].max() - begin)
    rows = rows.assign(start=(rows["start_ms"] - begin) / unit_ms, end=(rows["end_ms"] - begin) / unit_ms)
    states = rows[rows["state"] != _CRITICAL]
    ranks = pd.Index((rows if states.empty else states)["rank"].unique())
    axes = panel_of_rows(figure, ranks.to_list())
    faces = [STATES[state][1] for state in states["state"]]
    boxes(axes, ranks, states["rank"], states["start"], states["end"], faces)
    time = (states["end"] - states["start"]).groupby(states["state"]).sum()
    keys: list[tuple[str, Artist]] = []
    for state, (label, colour) in STATES.items():
        if time.get(state, 0) > VISIBLE_SHARE * time.sum():
            keys.append((label, parts.area_key(colour)))

    path = rows[(rows["state"] == _CRITICAL) & rows["rank"].isin(ranks)]
    lane = ranks.get_indexer(path["rank"])
    axes.hlines(lane, path["start"], path["end"], palette.BLACK, linewidth=1.4)
    if len(path) <= _MOST_JOINED_STRETCHES:
        axes.vlines(path["start"][1:], lane[:-1], lane[1:], palette.BLACK, linewidth=0.4)
    sampled = ", sampled" if result.summary["rank_timeline_sampled"] else ""
    axes.set(xlabel=f"Time from the start of the run ({unit}){sampled}", xlim=(0, rows["end"].max()))
    keys.append(("critical path", parts.line_key(palette.BLACK)))
    parts.legend(figure, [*keys, *point_at(axes, ranks, culprits_in(result))])


KIND = FigureKind(_rows, _draw, order=1, is_measured=True)

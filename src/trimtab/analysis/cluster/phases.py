"""A cluster as Loads: windows are phases, machines PEs, attempts objects, and containers background.

A causal replay moves only the attempts that are alive at a window's end. With long windows there are few of those.
"""

from functools import partial

import numpy as np
import pandas as pd

from trimtab.analysis.cluster.selection import DEFAULT_WINDOW_S, WindowedSelection
from trimtab.analysis.cluster.series import attributed
from trimtab.analysis.cluster.windows import Windows
from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.model.cluster import Cluster, ClusterTable
from trimtab.model.loads import Loads, Pes, Phase

WHAT_IF = (
    "These are what-if figures: durations are held fixed, and the trace says nothing of data locality. It has only "
    "each batch attempt's mean load over its whole life, so even a balancer that looks only back sees that."
)


def selected_loads(trace: Loads | Cluster, options: WindowedSelection | None) -> Loads:
    """Return a trace of loads as it is, or the selected windows of a cluster as phases."""
    if isinstance(trace, Loads):
        if options:
            options.refuse_selection()
        return trace
    if options is None:
        raise InputError("this study does not take a cluster trace; try `trimtab replay`")
    return cluster_loads(Windows(trace, options.selection(trace.span_s, options.window_s or DEFAULT_WINDOW_S)))


def cluster_loads(windows: Windows, part: range | None = None) -> Loads:
    """Return the windows as phases. Each is read when it is asked for, so memory follows one phase."""
    if ClusterTable.BATCH_ATTEMPTS not in windows.cluster.tables:
        table = windows.cluster.table_names[ClusterTable.BATCH_ATTEMPTS]
        raise InputError(f"a replay of a cluster trace needs its {table} table")
    machine_bytes = windows.cluster.machine_memory_bytes
    if machine_bytes:
        memory_unit = "bytes"
        units_per_percent = machine_bytes / 100
    else:
        memory_unit = "percent of one machine"
        units_per_percent = 1.0
    notes = [
        *windows.notes,
        WHAT_IF,
        f"Phases are windows of {windows.width} s, and loads are mean cores.",
        f"Memory is in {memory_unit}.",
    ]
    return Loads(
        phase_ids=windows.all if part is None else windows.within_trace(part),
        phase=partial(_phase, windows, _pe_ids(windows.machines.index), units_per_percent),
        unit="cores",
        notes=notes,
        pe_capacity=float(windows.machines["cores"].max()),
        memory_unit=memory_unit,
        is_cluster=True,
    )


def _pe_ids(names: pd.Index) -> Ints:
    """Return the number in m_123 where all names have a distinct one, and otherwise the position."""
    numbers = pd.to_numeric(names.str.extract(r"^m_([0-9]{1,9})$", expand=False)).to_numpy(float)
    always_rise = (np.diff(numbers, prepend=-1) > 0).all()
    return numbers.astype(np.int64) if always_rise else np.arange(len(names))


def _phase(windows: Windows, pe_ids: Ints, units_per_percent: float, number: int) -> Phase:
    window = range(number, number + 1)
    start_s = window.start * windows.width
    end_s = window.stop * windows.width
    columns = ["instance", "seq_no", "start_s", "end_s", "finished_s", "cores", "memory_pct"]
    attempts = windows.read(ClusterTable.BATCH_ATTEMPTS, window, columns)
    containers = windows.held(ClusterTable.CONTAINER_SAMPLES, window, "container", ["cores", "memory_pct"])
    [container_cores] = windows.integrate(containers, "cores", window).total
    [container_memory_pct] = windows.integrate(containers, "memory_pct", window).total
    [has_joined] = windows.has_joined(window)
    [coverage] = attributed(windows, window, attempts, containers).coverage
    pes = Pes(
        ids=pe_ids,
        speed=np.ones(len(pe_ids)),
        background=container_cores,
        available=has_joined,
        memory=(100 - container_memory_pct) * units_per_percent,
        names=windows.machines.index,
    )
    rows = _objects(attempts, start_s, end_s)
    return Phase(
        id=number,
        objects=pd.Index(rows["object"]),
        home=rows["machine"].to_numpy(np.int32),
        load=rows["load"].to_numpy(float, copy=True),
        migratable=np.ones(len(rows), bool),
        pes=pes,
        memory=rows["memory_pct"].to_numpy(float) * units_per_percent,
        ended=rows["finished_s"].to_numpy() <= end_s,
        presence=rows["presence"].to_numpy(float),
        coverage=float(coverage),
    )


def _objects(attempts: pd.DataFrame, start_s: int, end_s: int) -> pd.DataFrame:
    """Return the attempts whose usage is known, each with a name and its mean cores over the window."""
    rows = attempts.dropna(subset="cores")
    presence = (rows["end_s"].clip(upper=end_s) - rows["start_s"].clip(lower=start_s)) / (end_s - start_s)
    names = rows["instance"].astype("str").fillna("") + ":" + rows["seq_no"].astype("str")
    rows = rows.assign(object=names, presence=presence, load=rows["cores"] * presence)
    return _one_row_each(rows) if rows["object"].duplicated().any() else rows


def _one_row_each(rows: pd.DataFrame) -> pd.DataFrame:
    """Join an attempt that the hour cut in two, and tell apart attempts that share a name."""
    sums = {"load": "sum", "presence": "sum", "memory_pct": "max", "finished_s": "max"}
    rows = rows.groupby(["object", "machine"], sort=False).agg(sums).reset_index()
    shared = rows["object"].duplicated(keep=False)
    return rows.assign(object=rows["object"].mask(shared, rows["object"] + "@" + rows["machine"].astype("str")))

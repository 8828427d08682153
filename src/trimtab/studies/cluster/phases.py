"""A cluster as Loads: windows are phases, machines PEs, attempts objects, and containers background."""

from functools import partial

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Ints
from trimtab.model.cluster import Cluster
from trimtab.model.loads import Loads, Pes, Phase
from trimtab.studies.cluster.selection import DEFAULT_WINDOW_S, WindowedSelection
from trimtab.studies.cluster.windows import Windows

WHAT_IF = (
    "These are what-if figures: durations are held fixed, the trace says nothing of data locality, "
    "and even the causal replay sees each attempt's lifetime mean."
)


def selected_loads(trace: Loads | Cluster, options: WindowedSelection) -> Loads:
    """For a study that takes either kind of trace."""
    if isinstance(trace, Cluster):
        return cluster_loads(Windows(trace, options.selection(trace.span_s, options.window_s or DEFAULT_WINDOW_S)))
    options.refuse_selection()
    return trace


def cluster_loads(windows: Windows, part: range | None = None) -> Loads:
    """Each phase is read when it is asked for, so memory follows one phase."""
    if "batch_instance" not in windows.cluster.tables:
        raise InputError("a replay of the Alibaba trace needs its batch_instance table")
    size = windows.cluster.machine_memory_bytes
    notes = [*windows.notes, WHAT_IF, f"Phases are windows of {windows.width} s, and loads are mean cores."]
    memory_unit = "bytes" if size else "percent of one machine"
    notes.append(f"Memory is in {memory_unit}.")
    read = partial(_phase, windows, _pe_ids(windows.machines.index), size / 100 if size else 1.0)
    return Loads(
        windows.all if part is None else windows.within_trace(part),
        read,
        "cores",
        notes,
        float(windows.machines["cores"].max()),
        memory_unit,
        is_cluster=True,
    )


def _pe_ids(names: pd.Index) -> Ints:
    """The number in m_123 where all names have a distinct one, and otherwise the position."""
    numbers = pd.to_numeric(names.str.extract(r"^m_([0-9]{1,9})$", expand=False)).to_numpy(float)
    return numbers.astype(np.int64) if (np.diff(numbers, prepend=-1) > 0).all() else np.arange(len(names))


def _phase(windows: Windows, pe_ids: Ints, memory_unit: float, number: int) -> Phase:
    window, low, high = range(number, number + 1), number * windows.width, (number + 1) * windows.width
    columns = ["instance", "seq_no", "start_s", "end_s", "finished_s", "cores", "memory_pct"]
    attempts = windows.read("batch_instance", window, columns)
    rows = attempts.dropna(subset="cores")
    presence = (rows["end_s"].clip(upper=high) - rows["start_s"].clip(lower=low)) / windows.width
    names = rows["instance"].astype("str").fillna("") + ":" + rows["seq_no"].astype("str")
    rows = rows.assign(object=names, presence=presence, load=rows["cores"] * presence)
    if rows["object"].duplicated().any():
        rows = _one_row_each(rows)
    containers = windows.held("container_usage", window, "container", ["cores", "memory_pct"])
    background, held = (windows.integrate(containers, name, window)[0][0] for name in ("cores", "memory_pct"))
    count = len(pe_ids)
    pes = Pes(
        pe_ids,
        np.ones(count),
        background,
        windows.joined(window)[0],
        (100 - held) * memory_unit,
        windows.machines.index,
    )
    return Phase(
        number,
        pd.Index(rows["object"]),
        rows["machine"].to_numpy(np.int32),
        rows["load"].to_numpy(float, copy=True),
        np.ones(len(rows), bool),
        pes,
        memory=rows["memory_pct"].to_numpy(float) * memory_unit,
        ended=rows["finished_s"].to_numpy() <= high,
        presence=rows["presence"].to_numpy(float),
        coverage=float(windows.attributed(window, attempts, containers).coverage[0]),
    )


def _one_row_each(rows: pd.DataFrame) -> pd.DataFrame:
    """Join an attempt that the hour cut in two, and tell apart attempts that share a name."""
    sums = {"load": "sum", "presence": "sum", "memory_pct": "max", "finished_s": "max"}
    rows = rows.groupby(["object", "machine"], sort=False).agg(sums).reset_index()
    shared = rows["object"].duplicated(keep=False)
    return rows.assign(object=rows["object"].mask(shared, rows["object"] + "@" + rows["machine"].astype("str")))

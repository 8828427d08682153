"""The chosen machines of a cluster, and their rows in each window of time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from trimtab.analysis.cluster.selection import ClusterSelection
from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats
from trimtab.model.cluster import Cluster, ClusterTable
from trimtab.support.names import listed, natural_key

MAX_HOLD_S = 300
"""A sample holds until the next one, but no longer than this. The rest of a gap is missing, not zero."""
SLICE_ROWS = 1_000_000
SLICE_CELLS = 200_000
"""A slice holds about this many rows of the trace at most, and this many windows times machines."""
MAX_WINDOWS = 100_000


@dataclass(frozen=True)
class Integral:
    """Means over each window, as arrays of windows by machines."""

    total: Floats  # of the rows' values, added up
    known: Floats  # of the number of rows that have a value
    present: Floats  # of the number of rows

    def __add__(self, other: "Integral") -> "Integral":
        return Integral(self.total + other.total, self.known + other.known, self.present + other.present)


class Windows:
    """The chosen machines and windows of a cluster. Window n covers the seconds from n x width to (n + 1) x width."""

    def __init__(self, cluster: Cluster, selection: ClusterSelection) -> None:
        self.cluster = cluster
        self.width = selection.window_s
        self.notes = list(cluster.notes)
        self.machines = _chosen_machines(cluster, selection)
        self.containers = self._on_chosen(_lifetimes(cluster.container_log))
        first, last = cluster.span_s
        if selection.start_s >= last or selection.end_s <= first:
            raise InputError(
                f"the time range {selection.start_s} to {selection.end_s} s holds nothing; the trace runs from "
                f"{first} to {last} s"
            )
        self.all = self.within_trace(selection.windows)
        if self.all != selection.windows:
            self.notes.append(f"The time range was cut to the trace, which runs from {first} to {last} s.")
        if len(self.all) > MAX_WINDOWS:
            raise InputError(
                f"{len(self.all):,} windows are past the limit of {MAX_WINDOWS:,}; widen them or shorten the range"
            )

    def within_trace(self, windows: range) -> range:
        first, last = self.cluster.span_s
        return range(max(windows.start, first // self.width), min(windows.stop, math.ceil(last / self.width)))

    def has_joined(self, windows: range) -> Flags:
        """Return a windows x machines array: whether the machine is in the cluster yet."""
        ends_s = (np.array(windows) + 1) * self.width
        return ends_s[:, None] > self.machines["joined_s"].to_numpy()

    def slices(self, windows: range) -> Iterator[range]:
        """Yield short runs of windows, so that memory does not grow with the range."""
        first, last = self.cluster.span_s
        rows_in_a_window = max(1, self.cluster.row_count * self.width // (last - first))
        size = max(1, min(SLICE_ROWS // rows_in_a_window, SLICE_CELLS // len(self.machines)))
        return (windows[at : at + size] for at in range(0, len(windows), size))

    def read(self, table: ClusterTable, windows: range, columns: list[str], look_back_s: int = 0) -> pd.DataFrame:
        """Return the chosen machines' rows, with each machine as its position."""
        start = windows.start * self.width - look_back_s
        end = windows.stop * self.width
        return self._on_chosen(self.cluster.rows(table, start, end, ["machine", *columns]))

    def _on_chosen(self, rows: pd.DataFrame) -> pd.DataFrame:
        codes, names = pd.factorize(rows["machine"])
        position = self.machines.index.get_indexer(names)[codes]
        return rows.assign(machine=position)[position >= 0]

    def held(self, table: ClusterTable, windows: range, owner: str, columns: list[str]) -> pd.DataFrame:
        """Return usage samples as intervals. `owner` is the column that tells whose sample each is."""
        wanted = ["time_s", *columns]
        if owner != "machine":  # which is always read
            wanted.append(owner)
        rows = self.read(table, windows, wanted, MAX_HOLD_S).sort_values([owner, "time_s"], kind="stable")
        has_next = rows[owner].shift(-1) == rows[owner]
        next_s = rows["time_s"].shift(-1).where(has_next, np.inf)
        return rows.assign(start_s=rows["time_s"], end_s=np.minimum(next_s, rows["time_s"] + MAX_HOLD_S))

    def integrate(self, rows: pd.DataFrame, value: str, windows: range) -> Integral:
        """Spread rows that last from start_s to end_s over the windows."""
        width = self.width
        low = windows.start * width
        high = windows.stop * width
        start = rows["start_s"].to_numpy(float).clip(low, high).astype(np.int64) - low
        end = rows["end_s"].to_numpy(float).clip(low, high).astype(np.int64) - low
        first_window = start // width
        last_window = (end - 1) // width
        spans = np.where(end > start, last_window - first_window + 1, 0)

        # From here on there is an entry for each row in each window that it touches.
        row = np.repeat(np.arange(len(rows)), spans)
        place_in_row = np.arange(len(row)) - np.repeat(np.cumsum(spans) - spans, spans)
        window = first_window[row] + place_in_row
        seconds = np.minimum(end[row], (window + 1) * width) - np.maximum(start[row], window * width)
        values = rows[value].to_numpy(float)[row]
        machines = len(self.machines)
        cell = window * machines + rows["machine"].to_numpy(np.int64)[row]

        def mean(weights: Floats) -> Floats:
            return np.bincount(cell, weights, len(windows) * machines).reshape(len(windows), machines) / width

        return Integral(
            total=mean(seconds * np.nan_to_num(values)),
            known=mean(np.where(np.isnan(values), 0, seconds)),
            present=mean(seconds),
        )


def _chosen_machines(cluster: Cluster, selection: ClusterSelection) -> pd.DataFrame:
    machines = cluster.machines
    names = machines.index
    chosen = np.zeros(len(names), bool)
    for pattern in selection.machines or ["*"]:
        hits = np.array([fnmatchcase(name, pattern) for name in names])
        if not hits.any():
            raise InputError(f"the pattern {pattern!r} matches no machine. The trace has: {listed(names)}")
        chosen |= hits
    if selection.failure_domains:
        if unknown := set(selection.failure_domains) - set(machines["failure_domain"][chosen]):
            log = cluster.table_names[ClusterTable.MACHINE_LOG]
            raise InputError(f"no chosen machine is in the failure domain {min(unknown)}; domains come from {log}")
        chosen &= machines["failure_domain"].isin(selection.failure_domains).to_numpy()
    return machines.loc[sorted(names[chosen], key=natural_key)]


def _lifetimes(log: pd.DataFrame | None) -> pd.DataFrame:
    """Return the event log as intervals: each row holds until its container's next."""
    if log is None:
        return pd.DataFrame(columns=["machine", "start_s", "end_s", "requested_cores"])
    log = log.sort_values(["container", "time_s"], kind="stable")
    spans = log.assign(start_s=log["time_s"], end_s=log.groupby("container")["time_s"].shift(-1).fillna(np.inf))
    return spans[spans["status"].str.lower() != "stopped"]

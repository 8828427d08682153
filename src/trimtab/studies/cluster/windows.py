"""The chosen machines of a cluster, and their load in each window of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats
from trimtab.model.cluster import Cluster
from trimtab.names import listed, natural_key
from trimtab.studies.cluster.selection import ClusterSelection

MAX_HOLD_S = 300
"""A sample holds until the next one, but no longer than this. The rest of a gap is missing, not zero."""
SLICE_ROWS = 1_000_000
SLICE_CELLS = 200_000
MAX_WINDOWS = 100_000


@dataclass(frozen=True)
class Series:
    """Shares of capacity, windows by machines, and the share of each window's load that is known."""

    utilization: Floats
    coverage: Floats


class Windows:
    def __init__(self, cluster: Cluster, selection: ClusterSelection) -> None:
        self.cluster, self.width, self.notes = cluster, selection.window_s, list(cluster.notes)
        self.machines = _chosen_machines(cluster.machines, selection)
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
        return range(max(windows.start, first // self.width), min(windows.stop, -(-last // self.width)))

    def joined(self, windows: range) -> Flags:
        """Windows by machines: whether the machine is in the cluster yet."""
        return (np.array(windows)[:, None] + 1) * self.width > self.machines["joined_s"].to_numpy()

    def slices(self, windows: range) -> Iterator[range]:
        """Short runs of windows, so that memory does not grow with the range."""
        first, last = self.cluster.span_s
        rows_in_a_window = max(1, self.cluster.row_count * self.width // (last - first))
        size = max(1, min(SLICE_ROWS // rows_in_a_window, SLICE_CELLS // len(self.machines)))
        return (windows[at : at + size] for at in range(0, len(windows), size))

    def read(self, table: str, windows: range, columns: list[str], look_back_s: int = 0) -> pd.DataFrame:
        """The chosen machines' rows, with each machine as its position."""
        start, end = windows.start * self.width - look_back_s, windows.stop * self.width
        return self._on_chosen(self.cluster.rows(table, start, end, ["machine", *columns]))

    def _on_chosen(self, rows: pd.DataFrame) -> pd.DataFrame:
        codes, names = pd.factorize(rows["machine"])
        position = self.machines.index.get_indexer(names)[codes]
        return rows.assign(machine=position)[position >= 0]

    def held(self, table: str, windows: range, owner: str, columns: list[str]) -> pd.DataFrame:
        """Usage samples as intervals."""
        rows = self.read(table, windows, [*dict.fromkeys(["time_s", *columns, *{owner} - {"machine"}])], MAX_HOLD_S)
        rows = rows.sort_values([owner, "time_s"], kind="stable")
        following = rows["time_s"].shift(-1).where(rows[owner].shift(-1) == rows[owner], np.inf)
        return rows.assign(start_s=rows["time_s"], end_s=np.minimum(following, rows["time_s"] + MAX_HOLD_S))

    def integrate(self, rows: pd.DataFrame, value: str, windows: range) -> tuple[Floats, Floats, Floats]:
        """For each window and machine: the mean of the summed value, and how many rows knew it and were there."""
        low, high, width = windows.start * self.width, windows.stop * self.width, self.width
        start, end = (
            rows[name].to_numpy(float).clip(low, high).astype(np.int64) - low for name in ("start_s", "end_s")
        )
        spans = np.where(end > start, (end - 1) // width - start // width + 1, 0)
        row = np.repeat(np.arange(len(rows)), spans)
        window = (start // width)[row] + np.arange(len(row)) - np.repeat(np.cumsum(spans) - spans, spans)
        seconds = np.minimum(end[row], (window + 1) * width) - np.maximum(start[row], window * width)
        values, shape = rows[value].to_numpy(float)[row], (len(windows), len(self.machines))
        cell = window * shape[1] + rows["machine"].to_numpy(np.int64)[row]
        weights = seconds * np.nan_to_num(values), seconds * ~np.isnan(values), seconds
        total, known, present = (
            np.bincount(cell, weight, shape[0] * shape[1]).reshape(shape) / width for weight in weights
        )
        return total, known, present

    def series(self, windows: range) -> dict[str, Series]:
        """Measured, attributed and requested load, as far as the trace's tables give them."""
        tables, series = self.cluster.tables, {}
        if "machine_usage" in tables:
            samples = self.held("machine_usage", windows, "machine", ["cpu_share"])
            total, known, _ = self.integrate(samples, "cpu_share", windows)
            series["measured"] = Series(
                _ratio(total, known), _ratio(known.sum(axis=1), self.joined(windows).sum(axis=1))
            )
        attempts = self.read("batch_instance", windows, ["start_s", "end_s", "cores", "requested_cores"])
        usage = self.held("container_usage", windows, "container", ["cores"])
        if tables & {"batch_instance", "container_usage"}:
            series["attributed"] = self.attributed(windows, attempts, usage)
        if "container_meta" in tables or {"batch_task", "batch_instance"} <= tables:
            batch, containers = (self._traced(rows, "requested_cores", windows) for rows in (attempts, self.containers))
            series["requested"] = self._summed(windows, *(batch + containers))
        return series

    def attributed(self, windows: range, attempts: pd.DataFrame, usage: pd.DataFrame) -> Series:
        used = self._traced(usage, "cores", windows)
        # A live container with no sample is there, though its load is unknown.
        used[2] = np.maximum(used[2], self._traced(self.containers, "requested_cores", windows)[2])
        return self._summed(windows, *(used + self._traced(attempts, "cores", windows)))

    def _traced(self, rows: pd.DataFrame, value: str, windows: range) -> Any:
        """`integrate` over the time that the trace spans, as one array."""
        inside = {name: rows[name].astype(float).clip(*self.cluster.span_s) for name in ("start_s", "end_s")}
        return np.array(self.integrate(rows.assign(**inside), value, windows))

    def _summed(self, windows: range, total: Floats, known: Floats, present: Floats) -> Series:
        traced = (
            np.diff(np.clip(np.arange(windows.start, windows.stop + 1) * self.width, *self.cluster.span_s)) / self.width
        )
        shares = _ratio(total / self.machines["cores"].to_numpy(), traced[:, None])
        unknown = ((known == 0) & (present > 0)) | ~self.joined(windows)
        coverage: Any = np.nan_to_num(_ratio(known.sum(axis=1), present.sum(axis=1)), nan=1.0) * traced
        return Series(np.where(unknown, np.nan, shares), coverage)


def _ratio(above: Any, below: Any) -> Floats:
    return above / np.where(below > 0, below, np.nan)


def _chosen_machines(machines: pd.DataFrame, selection: ClusterSelection) -> pd.DataFrame:
    names, chosen = machines.index, np.full(len(machines), not selection.machines)
    for pattern in selection.machines:
        if not (hits := np.array([fnmatchcase(name, pattern) for name in names])).any():
            raise InputError(f"the pattern {pattern!r} matches no machine. The trace has: {listed(names)}")
        chosen |= hits
    if selection.failure_domains:
        if unknown := set(selection.failure_domains) - set(machines["failure_domain_1"][chosen]):
            raise InputError(
                f"no chosen machine is in the failure domain {min(unknown)}; domains come from machine_meta"
            )
        chosen &= machines["failure_domain_1"].isin(selection.failure_domains).to_numpy()
    return machines.loc[sorted(names[chosen], key=natural_key)]


def _lifetimes(log: pd.DataFrame | None) -> pd.DataFrame:
    """Each row of the event log holds until its container's next."""
    if log is None:
        return pd.DataFrame(columns=["machine", "start_s", "end_s", "requested_cores"])
    log = log.sort_values(["container", "time_s"], kind="stable")
    spans = log.assign(start_s=log["time_s"], end_s=log.groupby("container")["time_s"].shift(-1).fillna(np.inf))
    return spans[spans["status"].str.lower() != "stopped"]

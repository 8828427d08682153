"""The chosen machines of a cluster, and their load in each window of time."""

from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np
import pandas as pd

from trimtab.config.studies import ClusterSelection
from trimtab.errors import InputError
from trimtab.imbalance.selection import listed, natural_key
from trimtab.tables import Cluster, Floats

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
        self.cluster, self.width, self.all = cluster, selection.window_s, selection.windows
        self.machines = _chosen_machines(cluster.machines, selection)
        self.containers = _lifetimes(cluster.container_log)
        first, last = cluster.span_s
        if selection.start_s >= last or selection.end_s <= first:
            raise InputError(
                f"the time range {selection.start_s} to {selection.end_s} s holds nothing; the trace runs from "
                f"{first} to {last} s"
            )
        if len(self.all) > MAX_WINDOWS:
            raise InputError(
                f"{len(self.all):,} windows are past the limit of {MAX_WINDOWS:,}; widen them or shorten the range"
            )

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
        tables, cores, series = self.cluster.tables, self.machines["cores"].to_numpy(), {}
        with np.errstate(divide="ignore", invalid="ignore"):
            if "machine_usage" in tables:
                total, known, _ = self.integrate(
                    self.held("machine_usage", windows, "machine", ["cpu_share"]), "cpu_share", windows
                )
                series["measured"] = Series(total / known, known.mean(axis=1))
            attempts = self.read("batch_instance", windows, ["start_s", "end_s", "cores", "requested_cores"])
            usage = self.integrate(self.held("container_usage", windows, "container", ["cores"]), "cores", windows)
            alive = self.integrate(self._on_chosen(self.containers), "requested_cores", windows)
            sources = {
                "attributed": (
                    "cores",
                    (*usage[:2], np.maximum(usage[2], alive[2])),
                    {"batch_instance", "container_usage"},
                ),
                "requested": (
                    "requested_cores",
                    alive,
                    {"container_meta", *["batch_task"] * ("batch_instance" in tables)},
                ),
            }
            for name, (column, containers, needs) in sources.items():
                if tables & needs:
                    total, known, present = np.add(self.integrate(attempts, column, windows), containers)
                    unknown = (known == 0) & (present > 0)
                    series[name] = Series(
                        np.where(unknown, np.nan, total / cores), known.sum(axis=1) / present.sum(axis=1)
                    )
        return series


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

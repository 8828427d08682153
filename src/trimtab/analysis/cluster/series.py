"""Each machine's measured, attributed and requested load in each window.

An attempt that uses 48 of 96 cores for 30 s of a 60 s window adds 0.25. The coverage of the measured series is the
share of machine time with a sample. That of the others is the share of running time whose usage, or plan, is known.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from trimtab.analysis.cluster.summary import SeriesName
from trimtab.analysis.cluster.windows import Integral, Windows
from trimtab.model.arrays import Floats
from trimtab.model.cluster import ClusterTable


@dataclass(frozen=True)
class LoadSeries:
    """Shares of capacity, windows by machines, and the share of each window's load that is known."""

    utilization: Floats
    coverage: Floats


def load_series(windows: Windows, part: range) -> dict[SeriesName, LoadSeries]:
    """Return the measured, attributed and requested loads, as far as the trace's tables give them."""
    tables = windows.cluster.tables
    attempts = windows.read(ClusterTable.BATCH_ATTEMPTS, part, ["start_s", "end_s", "cores", "requested_cores"])
    series = {}
    if ClusterTable.MACHINE_SAMPLES in tables:
        series[SeriesName.MEASURED] = _measured(windows, part)
    if ClusterTable.BATCH_ATTEMPTS in tables or ClusterTable.CONTAINER_SAMPLES in tables:
        usage = windows.held(ClusterTable.CONTAINER_SAMPLES, part, "container", ["cores"])
        series[SeriesName.ATTRIBUTED] = attributed(windows, part, attempts, usage)
    if ClusterTable.CONTAINER_LOG in tables or {ClusterTable.BATCH_REQUESTS, ClusterTable.BATCH_ATTEMPTS} <= tables:
        series[SeriesName.REQUESTED] = _requested(windows, part, attempts)
    return series


def _measured(windows: Windows, part: range) -> LoadSeries:
    samples = windows.held(ClusterTable.MACHINE_SAMPLES, part, "machine", ["cpu_share"])
    cpu = windows.integrate(samples, "cpu_share", part)
    machines_there = windows.has_joined(part).sum(axis=1)
    return LoadSeries(_ratio(cpu.total, cpu.known), coverage=_ratio(cpu.known.sum(axis=1), machines_there))


def attributed(windows: Windows, part: range, attempts: pd.DataFrame, usage: pd.DataFrame) -> LoadSeries:
    sampled = _within_trace(windows, part, usage, "cores")
    alive = _within_trace(windows, part, windows.containers, "requested_cores")
    # A live container with no sample is there, though its load is unknown.
    containers = replace(sampled, present=np.maximum(sampled.present, alive.present))
    batch = _within_trace(windows, part, attempts, "cores")
    return _shares_of_capacity(windows, part, containers + batch)


def _requested(windows: Windows, part: range, attempts: pd.DataFrame) -> LoadSeries:
    batch = _within_trace(windows, part, attempts, "requested_cores")
    containers = _within_trace(windows, part, windows.containers, "requested_cores")
    return _shares_of_capacity(windows, part, batch + containers)


def _within_trace(windows: Windows, part: range, rows: pd.DataFrame, value: str) -> Integral:
    """Return the integral over the time that the trace spans."""
    first, last = windows.cluster.span_s
    cut = {name: rows[name].astype(float).clip(first, last) for name in ("start_s", "end_s")}
    return windows.integrate(rows.assign(**cut), value, part)


def _shares_of_capacity(windows: Windows, part: range, cores: Integral) -> LoadSeries:
    first, last = windows.cluster.span_s
    edges_s = np.arange(part.start, part.stop + 1) * windows.width
    traced_share = np.diff(edges_s.clip(first, last)) / windows.width  # below 1 at the trace's two ends
    shares = _ratio(cores.total / windows.machines["cores"].to_numpy(), traced_share[:, None])
    is_unknown = (cores.known == 0) & (cores.present > 0)
    shares[is_unknown | ~windows.has_joined(part)] = np.nan
    known_share = _ratio(cores.known.sum(axis=1), cores.present.sum(axis=1))
    known_share[np.isnan(known_share)] = 1.0  # where nothing runs, nothing is missing
    return LoadSeries(shares, coverage=known_share * traced_share)


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)

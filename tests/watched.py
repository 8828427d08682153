"""Generated recordings of services under a wandering clock, with what was planted in them known."""

import json

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from trimtab.model.series import CountSeries

STEP_S = 10
NOMINAL_GHZ = 2.4
EVENT_NAMES = {"cycles": "cycles", "ref_cycles": "ref-cycles", "instructions": "instructions"}


def correlated(rng, size, memory):
    """Standard normal noise in which each value keeps `memory` of the one before."""
    fresh = rng.standard_normal(size) * np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], fresh, zi=[memory * rng.standard_normal()])[0]


def clock_ghz(rng, size, kind):
    if kind == "jumps":
        return rng.uniform(2.0, 3.4, size)
    if kind == "wanders":
        return 2.7 + 0.7 * np.tanh(correlated(rng, size, 0.97))
    ghz = np.full(size, 2.4) * (1 + 0.002 * rng.standard_normal(size))
    if kind == "turbo once":
        first = rng.integers(size - size // 10)
        ghz[first : first + size // 10] *= 1.35
    return ghz


def counts(seed=0, stall_share=0.0, clock="jumps", noise=0.02, memory=0.0, size=360, incident=(0, 0, 0)):
    """At the nominal clock the CPI is 1. `incident` is the first interval, the number of them, and the slowdown."""
    rng = np.random.default_rng(seed)
    speed = clock_ghz(rng, size, clock) / NOMINAL_GHZ
    cpi = (1 - stall_share + stall_share * speed) * np.exp(noise * correlated(rng, size, memory))
    first, length, slowdown = incident
    cpi[first : first + length] *= 1 + slowdown
    ref_cycles = NOMINAL_GHZ * 1e9 * STEP_S * rng.uniform(0.6, 1, size)
    columns = {"cycles": ref_cycles * speed, "ref_cycles": ref_cycles, "instructions": ref_cycles * speed / cpi}
    return pd.DataFrame(columns, STEP_S * np.arange(1.0, size + 1)).round().astype("int64")


def series(table, scope="s"):
    rows = table.reindex(columns=list(EVENT_NAMES)).astype(float).reset_index(names="time_s")
    rows = rows.assign(start_s=rows["time_s"] - STEP_S, running_pct=100.0, cpu_s=np.nan, mark=np.int8(0))
    return CountSeries(scope, rows, rows["time_s"].iloc[-1])


def perf_csv(by_cgroup):
    """What `perf stat -x, -I` prints for these tables. A missing count is one that was not counted."""
    lines = [
        (time_s, f"{time_s:15.9f},{'<not counted>' if pd.isna(count) else int(count)},,{event},{cgroup},99,100.00,,\n")
        for cgroup, table in by_cgroup.items()
        for time_s, row in zip(table.index, table.to_numpy().tolist(), strict=True)
        for event, count in zip(map(EVENT_NAMES.get, table), row, strict=True)
    ]
    return "".join(line for _, line in sorted(lines, key=lambda pair: pair[0]))


def export(*labelled):
    """Prometheus's answer, from pairs of labels and values by time."""
    result = [
        {"metric": labels, "values": [[time, str(value)] for time, value in values.items()]}
        for labels, values in labelled
    ]
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": result}})

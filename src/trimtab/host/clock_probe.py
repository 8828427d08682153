"""Drives c/clocks.c and prints JSON. It runs as a child, so that it can be pinned and MPI starts apart.

usage: python -m trimtab.host.clock_probe LIBRARY CPU (all | rates | wtime)
"""

import ctypes
import json
import os
import platform
import sys
import time
from typing import Any

# As c/clocks.c numbers the clocks.
CPU_COUNTER = -1
WTIME = -2
POSIX = {"monotonic": 1, "monotonic_raw": 4, "monotonic_coarse": 6, "realtime": 0, "thread_cpu": 3}
RATE_SECONDS = 0.1


def _call_for_doubles(function: Any, *arguments: Any) -> list[float]:
    out = (ctypes.c_double * 4)()
    function(*arguments, out)
    return list(out)


def _tick_rate(library: Any, clock: int) -> dict[str, float]:
    rate, error, *_ = _call_for_doubles(library.measure_rate, clock, ctypes.c_double(RATE_SECONDS))
    return {"rate": rate, "rate_error": error}


def _measure_clock(library: Any, clock: int, cpus: list[int]) -> dict[str, Any]:
    cost_ns, step_ticks, backward, readings = _call_for_doubles(library.measure_steps, clock)
    cpu_array = (ctypes.c_int * len(cpus))(*cpus)
    backward_across, migrations, *_ = _call_for_doubles(library.measure_migrations, clock, cpu_array, len(cpus))
    measured: dict[str, Any] = {
        "cost_ns": cost_ns,
        "step_ticks": step_ticks,
        "backward": backward,
        "readings": readings,
        "backward_across": backward_across,
        "migrations": migrations,
        **_tick_rate(library, clock),
    }
    if clock == CPU_COUNTER:  # it states no rate, so its drift is against an earlier measurement
        measured["later"] = _tick_rate(library, clock)
    elif clock != WTIME:
        measured["stated_resolution_ns"] = time.clock_getres(clock) * 1e9
    return measured


def probe(path: str, cpu: int, part: str) -> dict[str, Any]:
    library = ctypes.CDLL(path)
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cpu})
    if part == "wtime":
        from mpi4py import MPI

        library.use_wtime(ctypes.CDLL(MPI.__file__).MPI_Wtime)
        return {"mpi_wtime": _measure_clock(library, WTIME, cpus) | {"stated_resolution_ns": MPI.Wtick() * 1e9}}
    counter = "tsc" if platform.machine() == "x86_64" else "cntvct"
    clocks = dict(POSIX)
    if library.has_cpu_counter():
        clocks[counter] = CPU_COUNTER
    if part == "all":
        return {name: _measure_clock(library, clock, cpus) for name, clock in clocks.items()}
    rate, is_counted, *_ = _call_for_doubles(library.measure_core_clock)
    core = {"core_cycles": {"rate": rate, "basis": "counted" if is_counted else "estimated"}}
    return core | {name: _tick_rate(library, clocks[name]) for name in ("monotonic", counter) if name in clocks}


if __name__ == "__main__":
    print(json.dumps(probe(sys.argv[1], int(sys.argv[2]), sys.argv[3])))

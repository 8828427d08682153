"""`cpi` on a day of 200 cgroups at 10 s, as perf's CSV and as a Prometheus export."""

import json

import numpy as np
from timing import command

CGROUPS = 200
INTERVALS = 8640
STEP_S = 10
EVENTS = ("cycles", "ref-cycles", "instructions")
FIRST_UNIX_TIME_S = 1_700_000_000


def day(cgroup):
    """By interval and event. Every twentieth cgroup is 50% slower for five minutes."""
    rng = np.random.default_rng(cgroup)
    speed = rng.uniform(0.8, 1.4, INTERVALS)
    stall_share = rng.random()
    cpi = (1 - stall_share + stall_share * speed) * rng.lognormal(0, 0.02, INTERVALS)
    if cgroup % 20 == 0:
        first = rng.integers(INTERVALS - 30)
        cpi[first : first + 30] *= 1.5
    ref_cycles = 2.4e9 * STEP_S * rng.uniform(0.5, 1, INTERVALS)
    return np.column_stack([ref_cycles * speed, ref_cycles, ref_cycles * speed / cpi]).astype(np.int64)


def perf_file(path):
    counts = np.stack([day(cgroup) for cgroup in range(CGROUPS)], axis=1)
    tails = [f",,{event},pods/pod{cgroup},10000000000,100.00,,\n" for cgroup in range(CGROUPS) for event in EVENTS]
    with path.open("w") as sink:
        for number, interval in enumerate(counts, 1):
            time = f"{STEP_S * number:16.9f}"
            sink.writelines(
                f"{time},{count}{tail}" for count, tail in zip(interval.ravel().tolist(), tails, strict=True)
            )
    return path


def prometheus_file(path):
    times = range(FIRST_UNIX_TIME_S, FIRST_UNIX_TIME_S + STEP_S * INTERVALS, STEP_S)
    with path.open("w") as sink:
        sink.write('{"status":"success","data":{"resultType":"matrix","result":[')
        separator = ""
        for cgroup in range(CGROUPS):
            for event, totals in zip(EVENTS, day(cgroup).cumsum(axis=0).T.tolist(), strict=True):
                labels = {"__name__": "container_perf_events_total", "event": event, "id": f"/pods/pod{cgroup}"}
                values = list(zip(times, map(str, totals), strict=True))
                sink.write(separator + json.dumps({"metric": labels, "values": values}))
                separator = ","
        sink.write("]}}")
    return path


def rows(work, _):
    for name, file in (("perf", perf_file(work / "day.csv")), ("Prometheus", prometheus_file(work / "day.json"))):
        seconds, megabytes = command("cpi", file)
        yield f"cpi, a day of {CGROUPS} cgroups, {name}, command", seconds, 60, "s"
        yield "  peak memory", megabytes, 1000, "MB"

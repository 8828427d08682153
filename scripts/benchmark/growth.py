"""Each command at a usual size and at ten times that."""

import json

import causes
import numpy as np
import pandas as pd
from timing import command, generated


def _perf(path, intervals):
    events = ("cycles", "ref-cycles", "instructions")
    path.write_text(
        "".join(
            f"{at}.000000000,{10**9 + at},,{name},9,100.00,,\n" for at in range(1, intervals + 1) for name in events
        )
    )
    return path


def _counts(path, workloads):
    ghz = np.tile(np.linspace(1, 3, 10), workloads)
    names = np.repeat(np.arange(workloads), 10)
    counts = {"instructions": 1e9, "cycles": 1e9 * (1 + ghz), "ref_cycles": 2e9 * (1 + ghz) / ghz, "nominal_ghz": 2}
    pd.DataFrame({"workload": names, "requested_ghz": ghz, **counts}).to_csv(path, index=False)
    return path


def _phases(path, phases, objects=2000):
    rng = np.random.default_rng(0)
    load = np.tile(rng.lognormal(-5, 0.7, objects), phases) * rng.lognormal(0, 0.1, phases * objects)
    names = np.tile(np.arange(objects), phases)
    pd.DataFrame(
        {"phase": np.repeat(np.arange(phases), objects), "object": names, "pe": names % 64, "load": load}
    ).to_csv(path, index=False)
    return path


def _chrome(path, events):
    rows = (
        {"ph": "X", "name": f"op{at % 50}", "pid": 1, "tid": at % 8, "ts": at + 0.125, "dur": 5} for at in range(events)
    )
    path.write_text(json.dumps({"traceEvents": list(rows)}))
    return path


def _wide(path, tasks, resources=4000):
    rng, turn = np.random.default_rng(0), np.arange(tasks) // resources
    columns = {
        "resource": np.arange(tasks) % resources,
        "start_ms": turn,
        "end_ms": turn + rng.integers(1, 10, tasks) / 10,
    }
    pd.DataFrame(columns | {"kind": rng.integers(4, size=tasks)}).to_parquet(path)
    return path


def _commands(work, times):
    """In an order in which a command's input has been written by one before it."""
    loads, wide, cluster = (
        generated(work, "loads", 100_000 * times, 1024 * times),
        work / f"wide-{times}",
        work / f"cluster-{times}",
    )
    window = ["--start-s", 180_000, "--end-s", 180_600]
    yield "counters, 10,000 intervals", command("counters", _perf(work / "perf.csv", 10_000 * times), out=False)
    yield "cpi, 1,000 runs", command("cpi", _counts(work / "counts.csv", 100 * times))
    yield "convert, 100,000 objects", command("convert", loads)
    yield "balance with trim, 100,000 objects", command("balance", loads, "--strategy", "trim")
    yield "balance with refine, 100,000 objects", command("balance", loads, "--strategy", "refine")
    yield "replay, 20 phases of 2,000 objects", command("replay", _phases(work / "phases.csv", 20 * times))
    yield "imbalance, 100,000 Chrome events", command("imbalance", _chrome(work / "chrome.json", 100_000 * times))
    yield (
        "imbalance, a million tasks on 4,000 resources",
        command("imbalance", _wide(work / "wide.parquet", 10**6 * times), out=wide),
    )
    yield "report of that", command("report", wide)
    yield "convert, a million Alibaba rows", command("convert", generated(work, "alibaba", 10**6 * times), out=cluster)
    yield "imbalance of that", command("imbalance", cluster)
    yield (
        "replay of ten minutes of that",
        command("replay", cluster, "--strategy", "trim", "--max-moves", "5%", *window),
    )


def rows(work, _):
    for (name, usual), (_, tenfold) in zip(_commands(work, 1), _commands(work, 10), strict=True):
        print(f"{name}: {usual[0]:.1f} s and {usual[1]:.0f} MB, then {tenfold[0]:.1f} s and {tenfold[1]:.0f} MB")
        yield (
            "  time or memory grows",
            max(after / before for before, after in zip(usual, tenfold, strict=True)),
            12,
            "times",
        )
    yield from causes.growth_rows(work)

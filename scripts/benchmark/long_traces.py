"""`imbalance` on traces that it analyses in windows."""

import json
import shutil
import subprocess
from pathlib import Path

from timing import command, generated

from trimtab.recorder import build
from trimtab.recorder.run import record_run

RANKS = 256
CALLS = 30_000_000
CALLS_IN_A_STEP = 3.1


def _rows(name, trace, work):
    """Yield the rows for all of a trace and for 1% of it."""
    seconds, megabytes = command("imbalance", trace, out=work / "long")
    yield f"{CALLS:,} calls of {RANKS} ranks, {name}, for each call", 1e6 * seconds / CALLS, 1.5, "µs"
    yield "  peak memory", megabytes, 2000, "MB"
    run_ms = json.loads((work / "long/summary.json").read_text())["run_ms"]
    start_up, _ = min(command("imbalance", generated(work, "barriers", 100_000, ranks=8)) for _ in range(3))
    part, _ = command("imbalance", trace, "--from-ms", 0.5 * run_ms, "--to-ms", 0.51 * run_ms)
    yield "  1% of it, after start-up, takes", 100 * (part - start_up) / (seconds - start_up), 5, "%"


def _warm(work):
    command("imbalance", generated(work, "barriers", CALLS // 10, ranks=RANKS))  # fills the cache of compiled code


def rows(work, _):
    _warm(work)
    yield from _rows("Parquet", generated(work, "barriers", CALLS, ranks=RANKS), work)


def tenfold_rows(work, _):
    _warm(work)
    usual = command("imbalance", generated(work, "barriers", CALLS, ranks=RANKS))
    longer = command("imbalance", generated(work, "barriers", 10 * CALLS, ranks=RANKS))
    yield "ten times the calls, time", longer[0] / usual[0], 11, "times"
    yield "  peak memory", longer[1], 2000, "MB"
    yield "  that is", longer[1] / usual[1], None, "times"


def recording_rows(work, _):
    if not shutil.which("mpicc.openmpi"):
        print("skipped: Open MPI is not installed")
        return
    subprocess.run(["mpicc.openmpi", "-O2", Path(__file__).with_name("steps.c"), "-o", work / "steps"], check=True)
    steps = round(CALLS / RANKS / CALLS_IN_A_STEP)
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", str(RANKS)]
    launcher += ["--mca", "orte_allowed_exit_without_sync", "1"]  # crowded ranks miss its wait at the end
    (work / "recording").mkdir()
    recorder = build.built(build.compilers())
    assert not record_run([*launcher, str(work / "steps"), str(steps)], recorder, work / "recording", {}, None).status
    yield from _rows("a recording", work / "recording", work)

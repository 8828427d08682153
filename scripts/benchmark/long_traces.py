"""`imbalance` on traces that it analyses in windows."""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean

import pandas as pd
from timing import command, generated, program

from trimtab.recorder import build
from trimtab.recorder.run import record_run

RANKS = 256
CALLS = 30_000_000
CALLS_IN_A_STEP = 3.1
PAUSE_S = 15
"""A virtual machine takes freed pages back after some seconds. Until then, a short run could reuse the last one's."""
_DECODE_PARQUET = """
import sys, pyarrow.parquet as parquet
if sys.argv[1:]:
    file = parquet.ParquetFile(sys.argv[1] + "/tasks.parquet", read_dictionary=["resource", "kind"])
    for _ in file.iter_batches(1 << 20, use_threads=False):
        pass
"""
_DECODE_RECORDING = """
import sys, pathlib
from trimtab.readers.recording import decoding, folder, thinning
for job in folder.jobs_named_by(pathlib.Path(sys.argv[1])) if sys.argv[1:] else ():
    for file in folder.call_files(job):
        thinning.all_records(decoding.content_of(file))
"""
_INDEX = """
import sys, pathlib
from trimtab.readers.recording import folder, index
from trimtab.support.process import set_up_process
set_up_process(starts_workloads=False)
for job in folder.jobs_named_by(pathlib.Path(sys.argv[1])):
    index.write_index(job)
"""


def _rows(name, trace, work, decode, hundredth):
    """Yield the rows for all of a trace and for 1% of it.

    `decode` is a program that only goes through its bytes, and `hundredth` is a trace that is as long as the 1%.
    """
    seconds, megabytes = min(command("imbalance", trace, out=work / "long") for _ in range(3))
    summary = json.loads((work / "long/summary.json").read_text())
    yield f"{CALLS:,} calls of {RANKS} ranks, {name}, for each call", 1e6 * seconds / CALLS, 1.5, "µs"
    yield "  peak memory", megabytes, 2000, "MB"
    start_up, _ = min(command("imbalance", generated(work, "barriers", 100_000, ranks=8)) for _ in range(3))
    begin_ms = pd.read_csv(work / "long/critical_path.csv")["start_ms"].min()  # MPI_Init may outlast the run
    span = ["--from-ms", begin_ms + 0.5 * summary["run_ms"], "--to-ms", begin_ms + 0.51 * summary["run_ms"]]
    part, _ = min(command("imbalance", trace, *span) for _ in range(3))
    yield "  1% of it, after start-up, takes", 100 * (part - start_up) / (seconds - start_up), 5, "%"
    decoding, importing = (
        min(program(sys.executable, "-c", decode, *given) for _ in range(3))[0] for given in ([trace], [])
    )
    yield "  only decoding it takes", 100 * (decoding - importing) / (seconds - start_up), None, "%"
    alone, _ = min(command("imbalance", hundredth) for _ in range(3))
    yield "  a trace of only that 1% takes", 100 * (alone - start_up) / (seconds - start_up), None, "%"
    yield "  1% of it from a workflow's stored shards, with start-up", _from_shards(trace, span, work), None, "s"
    for index in trace.glob("job-*/index.zip"):
        yield "  its index is", 100 * index.stat().st_size / _size(index.parent.glob("*.calls")), None, "%"
        index.unlink()
        part, _ = min(command("imbalance", trace, *span) for _ in range(3))
        yield "  without that, 1% of it takes", 100 * (part - start_up) / (seconds - start_up), None, "%"
        yield "  writing it, as `record` does", program(sys.executable, "-c", _INDEX, trace)[0] - importing, None, "s"


def _size(files):
    return sum(file.stat().st_size for file in files)


def _from_shards(trace, span, work):
    with tempfile.TemporaryDirectory(dir=work) as study:
        config = Path(study, "config/config.yaml")
        config.parent.mkdir()
        for later_ms in (0, 1):  # the first run stores the shards
            options = {"trace": str(trace), "shards": 2, "from_ms": span[1] + later_ms, "to_ms": span[3] + later_ms}
            config.write_text(json.dumps({"imbalance": {"long": options}}))
            seconds, _ = command("run", "results/imbalance/long", out=False, cwd=study)
    return seconds


def _warm(work):
    command("imbalance", generated(work, "barriers", CALLS // 10, ranks=RANKS))  # fills the cache of compiled code


def rows(work, _):
    _warm(work)
    trace, hundredth = (generated(work, "barriers", calls, ranks=RANKS) for calls in (CALLS, CALLS // 100))
    yield from _rows("Parquet", trace, work, _DECODE_PARQUET, hundredth)


def tenfold_rows(work, _):
    _warm(work)
    short, long = (generated(work, "barriers", calls, ranks=RANKS) for calls in (CALLS, 10 * CALLS))
    # The machine's speed drifts, so ten short runs stand around the long one, and take as long as it does.
    runs = []
    for trace in [*5 * [short], long, *5 * [short]]:
        time.sleep(PAUSE_S)
        runs.append(command("imbalance", trace))
    seconds, megabytes = runs.pop(5)
    usual_seconds, usual_megabytes = map(mean, zip(*runs, strict=True))
    yield "ten times the calls, time", seconds / usual_seconds, 11, "times"
    yield "  peak memory", megabytes, 2000, "MB"
    yield "  that is", megabytes / usual_megabytes, None, "times"


def recording_rows(work, _):
    if not shutil.which("mpicc.openmpi"):
        print("skipped: Open MPI is not installed")
        return
    subprocess.run(["mpicc.openmpi", "-O2", Path(__file__).with_name("steps.c"), "-o", work / "steps"], check=True)
    steps = round(CALLS / RANKS / CALLS_IN_A_STEP)
    launcher = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", str(RANKS)]
    launcher += ["--mca", "orte_allowed_exit_without_sync", "1"]  # crowded ranks miss its wait at the end
    recorder = build.built(build.compilers())
    for name, count in {"recording": steps, "hundredth": steps // 100}.items():
        (work / name).mkdir()
        assert not record_run([*launcher, str(work / "steps"), str(count)], recorder, work / name, {}, None).status
    program(sys.executable, "-c", _INDEX, work / "recording")
    yield from _rows("a recording", work / "recording", work, _DECODE_RECORDING, work / "hundredth")

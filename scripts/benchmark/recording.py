"""What recording costs, beside EZTrace. These times are wall times, as the programs print them."""

import os
import re
import shutil
import statistics
import subprocess
import tempfile
from pathlib import Path

from trimtab.recorder import build
from trimtab.recorder.launch import launch

HERE = Path(__file__).parent
SLAB = HERE.parents[1] / "tests/recorder/programs/slab.lammps"
LAUNCHER = ["mpirun.openmpi", "--allow-run-as-root", "-n", "2"]
STEPS = 250_000
CALLS = 2 * 4 * STEPS


def run(how, program, work):
    """Return what the program printed, and the bytes that its trace takes."""
    with tempfile.TemporaryDirectory(dir=work) as name, tempfile.TemporaryFile() as output:
        if how == "trimtab":
            assert launch([*LAUNCHER, *program], build.built(build.compilers()), Path(name), output=output).status == 0
        else:
            tracer = ["eztrace", "-t", "openmpi"] if how == "eztrace" else []
            subprocess.run([*LAUNCHER, *tracer, *program], stdout=output, stderr=output, cwd=name, check=True)
        output.seek(0)
        return output.read().decode(), sum(file.stat().st_size for file in Path(name).rglob("*") if file.is_file())


def in_turn(ways, program, pattern, repeats, work):
    """Return each way's times and bytes. The ways take turns, since a shared host changes its speed."""
    times = {way: [] for way in ways}
    sizes = {}
    for _ in range(repeats):
        for way in ways:
            printed, sizes[way] = run(way, program, work)
            times[way].append(float(re.search(pattern, printed, re.MULTILINE)[1]))
    return times, sizes


def rows(work, _):
    if not shutil.which("mpicc.openmpi"):
        print("skipped: Open MPI is not installed")
        return
    os.environ["OMP_NUM_THREADS"] = "1"
    subprocess.run(["mpicc.openmpi", "-O2", HERE / "exchange.c", "-o", work / "exchange"], check=True)
    ways = ["plain", "trimtab", *(["eztrace"] if shutil.which("eztrace") else [])]
    times, sizes = in_turn(ways, [str(work / "exchange"), str(STEPS)], r"^ns (\S+)", 9, work)
    added = {way: statistics.median(own) - statistics.median(times["plain"]) for way, own in times.items()}
    yield "a call without recording", statistics.median(times["plain"]), None, "ns"
    yield "recording, time added to a call", added["trimtab"], None, "ns"
    if "eztrace" in ways:
        yield "  EZTrace", added["eztrace"], None, "ns"
        yield "  trimtab adds", added["trimtab"] / added["eztrace"], 0.5, "times"
    yield "recording, bytes on disk for a call", sizes["trimtab"] / CALLS, 16, "bytes"
    if "eztrace" in ways:
        yield "  EZTrace", sizes["eztrace"] / CALLS, None, "bytes"
    if not shutil.which("lmp"):
        print("skipped: LAMMPS is not installed")
        return
    times, _ = in_turn(ways, ["lmp", "-in", str(SLAB), "-log", "none"], r"^Loop time of (\S+)", 21, work)
    longer = {
        way: 100 * (statistics.median(map(float.__truediv__, own, times["plain"])) - 1) for way, own in times.items()
    }
    yield "recording LAMMPS, its loop is longer by", longer["trimtab"], 2, "%"
    if "eztrace" in ways:
        yield "  EZTrace", longer["eztrace"], None, "%"

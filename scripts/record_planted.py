"""Records planted.c's programs with SimGrid, and reruns each with one change. Needs Debian's libsimgrid-dev.

usage: record_planted.py FOLDER
"""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = ["chain", "halves", "grid", "ring", "overlap", "receiver", "farm"]
RANKS = 8
PLATFORM = """<?xml version='1.0'?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1"><cluster id="c" prefix="n" suffix="" radical="0-7" speed="1Gf" bw="10GBps" lat="1us"/>
</platform>
"""
_PUSH_STATE = "12"


def record(work, *arguments):
    """Without its comments, which hold the command line."""
    simulation = ["-np", str(RANKS), "-platform", "platform.xml", "--cfg=smpi/simulate-computation:no"]
    command = ["smpirun", *simulation, "-trace", "-trace-file", "run.paje", "./planted", *map(str, arguments)]
    subprocess.run(command, cwd=work, check=True, capture_output=True)
    return "".join(line for line in (work / "run.paje").open() if not line.startswith("#"))


def run_ms(trace):
    """The last state to begin is the last rank's MPI_Finalize."""
    events = [line.split() for line in trace.splitlines()]
    return round(1000 * max(float(event[1]) for event in events if event[0] == _PUSH_STATE), 3)


def main(out):
    out.mkdir(parents=True, exist_ok=True)
    rows = ["program,rank,factor,run_ms,rerun_ms"]
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / "platform.xml").write_text(PLATFORM)
        subprocess.run(["smpicc", "-O1", Path(__file__).with_name("planted.c"), "-o", work / "planted"], check=True)
        for program in PROGRAMS:
            trace = record(work, program)
            fixed = record(work, program, "fixed")
            (out / f"{program}.paje.gz").write_bytes(gzip.compress(trace.encode(), mtime=0))
            (out / f"{program}-fixed.paje.gz").write_bytes(gzip.compress(fixed.encode(), mtime=0))
            rows.append(f"{program},,,{run_ms(trace)},{run_ms(fixed)}")
            for rank in range(RANKS):
                for factor in (0.5, 2):
                    rerun = record(work, program, rank, factor)
                    rows.append(f"{program},rank-{rank},{factor},{run_ms(trace)},{run_ms(rerun)}")
    (out / "reruns.csv").write_text("\n".join(rows) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())

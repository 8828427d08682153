"""CPU time of a function, CPU time and peak memory of a command, and generated inputs."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

# A child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
"""


def compute(function):
    """The best of three, so that loading the compiled code is not counted."""
    times = []
    for _ in range(3):
        began = time.process_time()
        function()
        times.append(time.process_time() - began)
    return min(times)


def command(*arguments, out=True, **process):
    """Seconds and megabytes. `out` is a folder to keep, True for a temporary one, or False for none."""
    with tempfile.TemporaryDirectory() as scratch:
        words = [*arguments, *(["--out", scratch if out is True else out] if out else [])]
        return program(sys.executable, "-m", "trimtab", *words, **process)


def program(*words, **process):
    """Seconds and megabytes."""
    done = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, words)], capture_output=True, text=True, **process)
    if done.returncode:
        sys.exit(done.stderr)
    return tuple(map(float, done.stdout.split()))


def generated(work, what, rows, pes=1024, ranks=64):
    suffix = ".csv" if what == "tasks" else ""
    path = work / f"{what}-{rows}-{ranks}{suffix}"
    if not path.exists():
        maker = Path(__file__).with_name("make_inputs.py")
        sizes = [f"--rows={rows}", f"--pes={pes}", f"--ranks={ranks}"]
        subprocess.run([sys.executable, maker, what, path, *sizes], check=True, capture_output=True)
    return path

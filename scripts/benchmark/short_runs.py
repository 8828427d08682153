"""What each run of an experiment costs, beside hyperfine."""

import json
import shutil
import subprocess
import time

from timing import command

RUNS = 200


def _wall_s(function):
    began = time.monotonic()
    function()
    return time.monotonic() - began


def _experiment_s(work, runs):
    folder = work / f"true-{runs}"
    (folder / "config").mkdir(parents=True)
    (folder / "config/config.yaml").write_text(json.dumps({"experiments": {"e": {"run": ["true"], "repeats": runs}}}))
    return _wall_s(lambda: command("run", out=False, cwd=folder))


def _hyperfine_s(runs):
    return _wall_s(
        lambda: subprocess.run(["hyperfine", "-N", f"--runs={runs}", "true"], check=True, capture_output=True)
    )


def rows(work, _):
    _experiment_s(work, 3)  # fills the caches
    start_up_s = _experiment_s(work, 2)
    each_s = (_experiment_s(work, 2 + RUNS) - start_up_s) / RUNS
    yield f"an experiment of {RUNS} runs of true, wall time for each", 1e3 * each_s, 20, "ms"
    yield "  start-up, with the analysis and the page", start_up_s, None, "s"
    if shutil.which("hyperfine"):
        yield "  hyperfine, for each run", 1e3 * (_hyperfine_s(2 + RUNS) - _hyperfine_s(2)) / RUNS, None, "ms"
    else:
        print("skipped: hyperfine is not installed")

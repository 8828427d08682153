"""What small jobs cost: nearly all of it is starting and drawing."""

import json
import os
import shutil
import time
from pathlib import Path

from timing import command

ROOT = Path(__file__).resolve().parents[2]
TRACES = 40


def _small_traces(folder, **keys):
    (folder / "config").mkdir(parents=True)
    for number in range(TRACES):
        rows = [f"w{worker},{start},{start + 2 + worker + number / 10}" for worker in range(3) for start in (0, 10)]
        (folder / f"{number}.csv").write_text("\n".join(["resource,start_ms,end_ms", *rows, ""]))
    studies = {f"trace-{number}": {"trace": f"{number}.csv"} for number in range(TRACES)}
    (folder / "config/config.yaml").write_text(json.dumps({"imbalance": studies, **keys}))
    return folder


def _wall_time_of_a_run(folder):
    began = time.monotonic()
    command("run", out=False, cwd=folder)
    return time.monotonic() - began


def rows(work, _):
    seconds, _ = command("run", out=False, cwd=_small_traces(work / "small-traces"))
    yield f"a workflow of {TRACES} six-row traces, command", seconds, 60, "Y"
    seconds, _ = command("run", out=False, cwd=_small_traces(work / "all-drawn", draw_all=True))
    yield "  with draw_all", seconds, None, "Y"

    example = work / "example"
    for name in ("config", "resources"):
        shutil.copytree(ROOT / name, example / name)
    yield "the example, wall time", _wall_time_of_a_run(example), 40, "s"
    yield "  again, with nothing to do", _wall_time_of_a_run(example), None, "s"

    nothing_compiled = os.environ | {"NUMBA_CACHE_DIR": str(work / "empty-cache")}
    seconds, _ = command("balance", ROOT / "resources/stencil3d", "--strategy", "trim", env=nothing_compiled)
    yield "the first balance with trim after installing, command", seconds, 12, "Y"

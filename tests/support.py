"""Builders and runners that several test files share."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from trimtab.execute import Places, execute
from trimtab.measure.receipts import Wanted
from trimtab.model.loads import Pes, Phase
from trimtab.readers.tables.tasks import assemble
from trimtab.studies import study_named
from trimtab.studies.cpi.options import Cpi

ROOT = Path(__file__).resolve().parents[1]
FIXTURES = ROOT / "tests/fixtures"
RESOURCES = ROOT / "resources"
SHARED = ROOT.parent / "shared/data"
RELEASE_1 = json.loads((FIXTURES / "release-1/surface.json").read_text())
TRIMTAB = [sys.executable, "-m", "trimtab"]
QUICK_SLURM = ["--slurm-init-seconds-before-status-checks=1", "--seconds-between-status-checks=1", "--retries=0"]
QUICK_CPI = {"workloads": ["compute"], "repeats": 2, "scale": 0.002, "footprint_mib": 1, "settle_s": 0}


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"other people's data is not here: ../shared/data/{name}")
    return SHARED / name


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


def trimtab(*arguments, status=0, **options):
    done = subprocess.run([*TRIMTAB, *map(str, arguments)], capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stdout[-3000:] + done.stderr[-6000:]
    assert "Traceback" not in done.stderr
    return done


def study(folder, **config):
    (folder / "config").mkdir(parents=True, exist_ok=True)
    (folder / "config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
    return folder


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not path.name.startswith(".")
    }


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def phase(load, home, pes=2, number=0, names=None, pinned=(), speed=None, background=None, unavailable=(), **more):
    available, migratable = np.ones(pes, bool), np.ones(len(load), bool)
    available[list(unavailable)], migratable[list(pinned)] = False, False
    machine = Pes(
        np.arange(pes), np.array(speed or [1] * pes, float), np.array(background or [0] * pes, float), available
    )
    objects = pd.Index(list(names or map(str, range(len(load)))), dtype="str")
    return Phase(number, objects, np.array(home, np.int32), np.array(load, float), migratable, machine, **more)


def tasks(*rows, nodes=None):
    """Rows of resource, start, end and perhaps kind. A resource's type is its name without digits."""
    frame = pd.DataFrame([(*row, "k")[:4] for row in rows], columns=["resource", "start_ms", "end_ms", "kind"])
    names = frame["resource"].unique()
    resources = pd.DataFrame(
        {"resource_type": [name.strip("0123456789_") for name in names], "node": nodes or "0"}, names
    )
    return assemble(Path("test"), frame.astype({"start_ms": float, "end_ms": float}), resources)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def campaign(folder, may_measure=True, **settings):
    """The result of a quick campaign, whose records go to `folder`/store."""
    options = Cpi(**QUICK_CPI | settings)
    return analysed("cpi", options, [Wanted(folder / "store", options.campaign).receipt(may_measure)])


def analysed(study, options, receipts):
    return execute(study_named(study), options, Places(receipts=lambda _: receipts))


def in_slurm(jobs_file, node="CPUs=2"):
    """What to put before a command that needs a Slurm cluster. It runs on node-a, and node-b has another clock."""
    nodes = ["unshare", "--net", "--uts", "--mount", "bash", ROOT / "tests/workflow/two_nodes.sh"]
    return [*nodes, "bash", ROOT / "tests/workflow/slurm.sh", jobs_file, node]


def needs_slurm(test):
    root = pytest.mark.skipif(os.geteuid() != 0, reason="starting a Slurm cluster needs root")
    return pytest.mark.slow(
        root(needs("slurmctld", "slurmd", "munged", "sbatch", "ip", "unshare", "nsenter", "cc")(test))
    )

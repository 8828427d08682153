"""What does not fit is refused at once, and a limit on memory or a signal ends a command cleanly."""

import os
import resource
import shutil
import signal
import subprocess
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from ranked_runs import RECORDED
from simulated_mpi import as_parquet, simulated
from support import TRIMTAB, wait_for

from trimtab import api
from trimtab.errors import HostError
from trimtab.support import room


@pytest.fixture
def free_memory(monkeypatch):
    monkeypatch.setattr(room, "_ALWAYS_FITS", 0)
    return lambda size: monkeypatch.setattr(room, "_memory_left", lambda: [size])


def test_a_format_that_is_read_whole_is_refused_by_its_size(free_memory):
    free_memory(1000)
    with pytest.raises(HostError, match=r"slow\.paje: reading it whole needs .* of memory or more, and 0 MB is free"):
        api.imbalance(RECORDED / "simgrid/slow.paje")


def test_a_trace_with_no_windows_says_why(free_memory, tmp_path):
    trace = as_parquet(simulated(["allreduce"]), tmp_path / "trace")
    free_memory(1000)
    with pytest.raises(HostError, match="the option region needs all of it at once, so it is analysed whole"):
        api.imbalance(trace, window_rows=100, region="solve")


def test_a_full_disk_is_refused_before_anything_is_read(tmp_path, monkeypatch):
    trace = as_parquet(simulated(["allreduce"]), tmp_path / "trace")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(100))
    with pytest.raises(HostError, match=r"keeping 368 rows in columns needs about .*set TMPDIR"):
        api.imbalance(trace, window_rows=100)


def test_the_limit_of_a_cgroup_above_counts(tmp_path, monkeypatch):
    (tmp_path / "own").write_text("0::/job/step\n")
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / "job/memory.max").write_text("1000000\n")
    monkeypatch.setattr(room, "_CGROUPS", tmp_path)
    monkeypatch.setattr(room, "_OWN_CGROUPS", tmp_path / "own")
    with pytest.raises(HostError, match=r"this needs 1\.0 GB of memory or more, and 0 MB is free; do less"):
        room.require_memory(1e9, "this", "do less")


@pytest.fixture(scope="module")
def long_trace(tmp_path_factory):
    ranks, steps = 64, 20_000
    ready = np.arange(steps) + np.random.default_rng(0).uniform(0.5, 0.6, (ranks, steps))
    ready[5] += 0.3
    rows = {
        "resource": pd.Categorical.from_codes(np.repeat(range(ranks), steps), [f"r{rank}" for rank in range(ranks)]),
        "start_ms": ready.ravel(),
        "end_ms": np.tile(np.arange(steps) + 1.0, ranks),
        "kind": pd.Categorical(["MPI_Barrier"]).repeat(ranks * steps),
    }
    calls = pd.DataFrame(rows)
    work = calls.assign(start_ms=calls["end_ms"] - 1, end_ms=calls["start_ms"], kind=pd.Categorical(["solve"])[0])
    return as_parquet({"tasks": pd.concat([calls, work])}, tmp_path_factory.mktemp("long") / "trace", 1 << 20)


def started(trace, folder, address_space=resource.RLIM_INFINITY):
    (folder / "scratch").mkdir()
    return subprocess.Popen(
        [*TRIMTAB, "imbalance", trace, "--out", folder / "out"],
        env=os.environ | {"TMPDIR": str(folder / "scratch")},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (address_space, address_space)),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.slow
@pytest.mark.parametrize("megabytes", [500, 950, 1200, 2500])
def test_under_a_memory_cap_it_answers_or_says_that_it_cannot(megabytes, long_trace, tmp_path):
    command = started(long_trace, tmp_path, megabytes << 20)
    answer, messages = command.communicate(timeout=300)
    assert "Traceback" not in messages
    if megabytes > 2000 or not command.returncode:
        assert answer.startswith("r5 holds up the run, in solve")
    else:
        assert "memory" in messages.splitlines()[-1]
    assert not list((tmp_path / "scratch").glob("trimtab-*"))


@pytest.mark.slow
def test_sigterm_ends_it_under_a_cap_and_leaves_nothing(long_trace, tmp_path):
    command = started(long_trace, tmp_path, 2500 << 20)
    wait_for(lambda: list(tmp_path.glob("scratch/*/[0-9]*.arrow")))
    command.send_signal(signal.SIGTERM)
    command.communicate(timeout=120)
    assert command.returncode == 128 + signal.SIGTERM
    assert [path.name for path in tmp_path.rglob("*")] == ["scratch"]

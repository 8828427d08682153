"""Kills, full disks, failed jobs and two runs at once lose nothing."""

import glob
import os
import shutil
import signal
import subprocess

import pandas as pd
import pytest
from standins.host import fake_host
from support import QUICK_CPI, RESOURCES, TRIMTAB, contents, needs, study, trimtab, wait_for, write

pytestmark = [needs("cc"), pytest.mark.slow]
CHOLESKY = {"run": {"trace": str(RESOURCES / "cholesky/tasks.csv"), "models": ["homogeneous"]}}
TABLES = "results/imbalance/run"


def start(folder, *targets):
    return subprocess.Popen([*TRIMTAB, "run", *targets], cwd=folder, start_new_session=True, stderr=subprocess.DEVNULL)


def has_a_file(folder, pattern):
    """`Path.glob` would fail where the run renames a folder that it is about to enter."""
    return bool(glob.glob(pattern, root_dir=folder, recursive=True))  # noqa: PTH207


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = study(tmp_path_factory.mktemp("clean"), imbalance=CHOLESKY)
    trimtab("run", TABLES, cwd=folder)
    return contents(folder / TABLES)


def test_a_sweep_killed_in_each_stage_finishes_with_the_model_and_every_record(expected, tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch)
    before, kept = contents(tree), {}
    share = {
        "trace": str(write(tmp_path / "loads.csv", "object,pe,load\na,0,1\nb,0,1\nc,1,1\n")),
        "reference_ghz": 2.4,
        "spreads": [0.5],
    }
    folder = study(
        tmp_path / "study",
        cpi={"sweep": QUICK_CPI | {"workloads": ["stream"], "frequencies": [1.2, 1.8, 2.4]}},
        imbalance=CHOLESKY,
        frequency={"model": share | {"stall_share": {"cpi": "sweep", "workload": "stream"}}},
    )
    for stage in (
        "measurements/**/run-00001-1.json",
        "results/logs/cpi/*",
        "results/figures/cpi/.*partial*",
        "results/logs/manifest.log",
        "results/logs/report.log",
    ):
        with start(folder) as process:
            wait_for(lambda stage=stage: process.poll() is not None or has_a_file(folder, stage))
            assert process.poll() is None
            os.killpg(process.pid, signal.SIGKILL)
        assert kept.items() <= (kept := contents(folder / "measurements")).items()
    trimtab("run", cwd=folder)
    assert contents(tree) == before
    assert contents(folder / TABLES) == expected
    assert contents(folder / "measurements") == kept
    slope = pd.read_csv(folder / "results/cpi/sweep/slopes.csv").iloc[0]
    assert (slope["core_cpi"], slope["stall_ns"], slope["runs"]) == pytest.approx((1, 0.5, 6), rel=1e-4)
    assert f"stall share of {slope['cpi_slope']:.2f} (counted)" in (folder / "results/report/index.html").read_text()

    trimtab("run", "--forceall", "results/cpi/sweep", cwd=folder)
    trimtab("run", "--delete-all-output", cwd=folder)
    assert contents(folder / "measurements") == kept
    next((folder / "measurements").rglob("run-00002-1.json")).unlink()
    assert (
        "run-00002-1.json: this raw record is missing"
        in trimtab("run", "--config", "measure=false", "--", "cpi", cwd=folder, status=2).stderr
    )


def test_regenerate_never_measures(tmp_path):
    done = trimtab("run", "regenerate", cwd=study(tmp_path, clocks={"host": None}), status=2)
    assert "measuring is off" in done.stderr
    assert not (tmp_path / "measurements").exists()


def test_two_runs_at_once_take_turns(expected, tmp_path):
    folder = study(tmp_path, imbalance=CHOLESKY)
    with start(folder, TABLES) as first, start(folder, TABLES) as second:
        assert (first.wait(120), second.wait(120)) == (0, 0)
    assert contents(folder / TABLES) == expected


def test_a_failed_rule_shows_its_cause_and_a_bad_config_exits_2(tmp_path):
    write(tmp_path / "t.csv", "resource,start_ms,end_ms\na,2,1\n")
    assert (
        "line 2: the task ends 1 ms before"
        in trimtab("run", cwd=study(tmp_path, imbalance={"a": {"trace": "t.csv"}}), status=2).stderr.splitlines()[-1]
    )
    assert (
        "imbalance.a.trace: u.csv does not exist"
        in trimtab("run", cwd=study(tmp_path, imbalance={"a": {"trace": "u.csv"}}), status=2).stderr
    )


@pytest.fixture
def small_disk(tmp_path):
    (tmp_path / "disk").mkdir()
    if (
        not shutil.which("mount")
        or subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", tmp_path / "disk"], capture_output=True
        ).returncode
    ):
        pytest.skip("mounting a small file system needs root")
    yield tmp_path / "disk"
    subprocess.run(["umount", tmp_path / "disk"], check=True)


@pytest.mark.parametrize("full", ["results", "measurements"])
def test_after_a_full_disk_the_next_run_finishes(full, expected, small_disk, tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch)
    before = contents(tree)
    folder = study(tmp_path / "study", imbalance=CHOLESKY, cpi={"a": QUICK_CPI | {"frequencies": [1.2, 2.4]}})
    (folder / full).symlink_to(small_disk)
    write(small_disk / "filler", bytes((4 << 20) - (16 << 10)))
    assert "No space left on device" in trimtab("run", TABLES, "results/cpi/a", cwd=folder, status=1).stderr
    assert contents(tree) == before
    (small_disk / "filler").unlink()
    kept = contents(folder / "measurements")
    trimtab("run", TABLES, "results/cpi/a", cwd=folder)
    assert contents(folder / TABLES) == expected
    assert kept.items() <= contents(folder / "measurements").items()
    assert pd.read_csv(folder / "results/cpi/a/runs.csv")["verified"].to_list() == [True] * 4

"""The host ends as it was found, whatever ends the campaign."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from standins.host import DRIVERS, STRICT_DRIVER, fake_host
from support import QUICK_CPI, contents, needs, trimtab, wait_for, write

from trimtab.errors import HostError
from trimtab.host.cpufreq import Cpufreq
from trimtab.host.guard import restoring, saved_state
from trimtab.host.sysfs import CPU, Sysfs
from trimtab.workflow.freshness.code import job_digest
from trimtab.workflow.jobs import Request, WorkflowJob
from trimtab.workflow.layout import Layout

pytestmark = needs("cc", "taskset")


def start(folder, on_hangup=signal.SIG_DFL, **more):
    """A campaign whose second run, after the rehearsal, waits for as long as the file `hold` exists."""
    script = 'echo >>count; if [ "$(wc -l <count)" -eq 3 ]; then touch hold; while [ -e hold ]; do sleep 0.02; done; fi'
    settings = QUICK_CPI | {
        "workloads": [],
        "commands": {"w": {"run": ["sh", "-c", script]}},
        "frequencies": [1.2, 2.4],
    }
    receipt = Path("results/receipt.json")
    job = WorkflowJob(step="records", outputs=[receipt], settings={"campaign": settings | more}, node="default")
    request = Request(job=job, job_digest=job_digest(job), layout=Layout(folder))
    (folder / "results").mkdir(exist_ok=True)
    command = [sys.executable, "-m", "trimtab.workflow.job", write(folder / "request.json", request.model_dump_json())]
    return subprocess.Popen(
        command,
        cwd=folder,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, on_hangup),
    )


@pytest.mark.parametrize(
    ("driver", "number"), list(zip(DRIVERS, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP] * 2, strict=True))
)
def test_a_signal_restores_the_tree(driver, number, tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch, driver)
    before = contents(tree)
    with start(tmp_path, write_command=STRICT_DRIVER) as process:
        wait_for((tmp_path / "hold").exists)
        assert contents(tree) != before
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    assert contents(tree) == before
    assert not saved_state().exists()


@pytest.mark.parametrize("by", ["restore", "the next start"])
def test_after_sigkill_the_tree_is_restored_and_the_campaign_resumes(by, tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch)
    before = contents(tree)
    with start(tmp_path) as process:
        wait_for((tmp_path / "hold").exists)
        assert "a campaign is running" in trimtab("restore", status=1).stderr
        process.kill()
    kept = contents(tmp_path / "measurements")
    assert contents(tree) != before
    if by == "restore":
        assert "Restored" in trimtab("restore").stdout
        assert contents(tree) == before
    with start(tmp_path) as process:
        assert process.wait(60) == 0
    assert contents(tree) == before
    assert kept.items() < contents(tmp_path / "measurements").items()
    assert (tmp_path / "count").read_text().count("\n") == 6  # the rehearsal, four runs, and the one that was killed


def test_a_second_campaign_waits_for_the_first(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    with start(tmp_path) as first:
        wait_for((tmp_path / "hold").exists)
        with start(tmp_path, series="2") as second:
            assert "Waiting for another" in second.stderr.readline()
            (tmp_path / "hold").unlink()
            assert (first.wait(60), second.wait(60)) == (0, 0)


def test_a_saved_state_that_names_other_files_is_refused(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    saved_state().write_text(json.dumps({"boot_id": "", "files": {"../victim": "1"}}))
    assert "not a state that trimtab saved" in trimtab("restore", status=1).stderr
    assert not (tmp_path / "victim").exists()


def test_nohup_still_protects_a_campaign(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    with start(tmp_path, signal.SIG_IGN) as process:
        wait_for((tmp_path / "hold").exists)
        process.send_signal(signal.SIGHUP)
        (tmp_path / "hold").unlink()
        assert process.wait(60) == 0


def test_limits_that_a_turbo_switch_resets_elsewhere_are_restored(tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch, "cppc_cpufreq")
    other = shutil.copytree(tree / CPU / "cpufreq/policy0", tree / CPU / "cpufreq/policy9")
    write(other / "related_cpus", "9000\n")
    before, sysfs = contents(tree), Sysfs(tree)
    with restoring(sysfs, Cpufreq(sysfs, max(os.sched_getaffinity(0))).snapshot()):
        write(other / "scaling_max_freq", "3000000\n")
    assert contents(tree) == before


def test_a_restore_that_has_no_effect_is_an_error_and_keeps_the_state(tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch)
    cpufreq = Cpufreq(Sysfs(tree), max(os.sched_getaffinity(0)))
    with pytest.raises(HostError, match="not fully restored"), restoring(Sysfs(tree, ["true"]), cpufreq.snapshot()):
        cpufreq.pin(1_200_000)
    assert saved_state().exists()

"""The real perf, PMU and cpufreq, where this host has them."""

import os
import subprocess

import pytest
from support import campaign, needs

from trimtab.host import machine, perf, tools
from trimtab.host.cpufreq import Cpufreq
from trimtab.host.sysfs import Sysfs
from trimtab.measure.settings.method import readings_of

pytestmark = needs("perf", "cc", "taskset")


def require_event(event):
    if not subprocess.run(["perf", "stat", "-x;", "-e", event, "true"], capture_output=True).stderr[:1].isdigit():
        pytest.skip(f"perf cannot count {event} on this host")


def measured(folder, **settings):
    return campaign(folder, scale=0.3, footprint_mib=256, settle_s=0.2, **settings)


def test_perf_counts_the_region_of_interest_only(tmp_path):
    require_event("task-clock")
    command = [str(tools.build("workloads", tmp_path)), "chase", "1000", str(128 << 20), "1"]
    whole, region = (
        sum(
            reading.value or 0
            for reading in readings_of(
                perf.stat(
                    command, ["task-clock"], max(os.sched_getaffinity(0)), marks_region=marks, interval_ms=20
                ).perf_output
            )
        )
        for marks in (False, True)
    )
    assert 0 < region < whole / 5  # nearly all of this run is set-up


def test_the_counters_tell_compute_from_memory(tmp_path):
    require_event("instructions")
    levels = (
        measured(tmp_path, workloads=["compute", "chase"], frequencies="none").tables["levels"].set_index("workload")
    )
    assert set(levels["basis"]) == {"counted"}
    assert 0.2 < levels["cpi"]["compute"] < 3 < levels["cpi"]["chase"]


def test_a_real_sweep_is_verified_and_leaves_the_host_as_found(tmp_path, monkeypatch):
    require_event("instructions")
    sysfs = Sysfs.of_host()
    cpufreq = Cpufreq(sysfs, machine.choose_cpu(sysfs, None))
    if not cpufreq.writable() or not os.environ.get("TRIMTAB_TEST_PINNING"):
        pytest.skip("changes this host's frequency: needs writable cpufreq, and TRIMTAB_TEST_PINNING=1")
    monkeypatch.delenv("TRIMTAB_STATE_DIR")
    before = cpufreq.snapshot()
    result = measured(tmp_path, workloads=["compute"], levels=3)
    assert cpufreq.snapshot() == before
    assert result.tables["verdicts"]["verdict"].to_list() == ["cycles"]

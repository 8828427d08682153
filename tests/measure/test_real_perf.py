"""Real perf on other processors' PMUs: its parsing, grouping, fallbacks and names are real, and its values are not."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from standins.host import HERE
from support import campaign, needs, write

from trimtab.host.machine import kernel_setting

pytestmark = [
    needs("perf", "cc", "taskset"),
    pytest.mark.skipif(os.geteuid() != 0, reason="counting the kernel, and as another user, needs root"),
    pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="the trees describe CPUs 0 and 1"),
    pytest.mark.skipif(
        not Path("/sys/bus/event_source/devices/msr").exists(), reason="the Zen 3 tree needs an x86 host"
    ),
]
PROCESSORS = {
    # The PMU that is named, and the reference with and without the right to count the kernel.
    "xeon": ("", "ref-cycles", "ref-cycles"),
    "zen3": ("", "mperf", "task-clock"),
    "adl": ("cpu_core", "ref-cycles", "ref-cycles"),
    "graviton": ("", "task-clock", "task-clock"),
    "biglittle-6.1": ("armv8_cortex_a76", "task-clock", "task-clock"),
    "biglittle-6.12": ("armv8_cortex_a76", "task-clock", "task-clock"),
}


@pytest.fixture(scope="module")
def fake_pmu():
    with tempfile.TemporaryDirectory() as name:  # unlike pytest's folders, one that another user may enter
        folder = Path(name)
        folder.chmod(0o755)
        subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "pmu.so", HERE / "fake_pmu.c", "-ldl"], check=True)
        subprocess.run([HERE / "pmu_trees", folder], check=True)
        wrapper = f'#!/bin/sh\nLD_PRELOAD={folder}/pmu.so exec {shutil.which("perf")} "$@"\n'
        write(folder / "bin/perf", wrapper).chmod(0o755)
        yield folder


@pytest.mark.parametrize("privileged", [True, False], ids=["root", "user"])
@pytest.mark.parametrize("processor", PROCESSORS)
def test_every_run_is_counted_and_valid(processor, privileged, fake_pmu, tmp_path, monkeypatch):
    pmu, for_root, for_user = PROCESSORS[processor]
    monkeypatch.setenv("PATH", str(fake_pmu / "bin"), prepend=os.pathsep)
    for variable in ("SYSFS_PATH", "TRIMTAB_SYSFS"):
        monkeypatch.setenv(variable, str(fake_pmu / processor))
    if for_root != "ref-cycles":
        monkeypatch.setenv("NO_REF", "1")
    if not privileged:
        if kernel_setting("perf_event_paranoid") != "2":
            pytest.skip("kernel.perf_event_paranoid is not 2")
        monkeypatch.setenv("SUDO_UID", "65534")  # perf and the workloads then run as nobody
    commands = {"mine": {"run": ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done"]}}
    result = campaign(tmp_path, commands=commands, repeats=1, retries=0, scale=0.05, experiments=["multiplexing"])

    method = result.summary["campaigns"][0]["method"]
    reference = for_root if privileged else for_user
    assert (method["pmu"], method["ref_source"], method["user_only"]) == (pmu, reference, not privileged)
    runs = result.tables["runs"]
    assert set(runs["basis"]) == {"counted"}
    assert runs["reason"].to_list() == [""] * 3, json.dumps(method)
    assert runs["cpi"].to_list() == pytest.approx([1] * 3, rel=0.05)  # every event counts nanoseconds
    # Software events never run out of counters, and the probe finds that out.
    assert "no event that this processor counts would overbook" in " ".join(result.notes)


def test_energy_comes_from_perfs_power_events_where_there_is_no_powercap(fake_pmu, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(fake_pmu / "bin"), prepend=os.pathsep)
    for variable in ("SYSFS_PATH", "TRIMTAB_SYSFS"):
        monkeypatch.setenv(variable, str(fake_pmu / "xeon"))
    commands = {"mine": {"run": ["sleep", "0.3"], "setup": ["sleep", "0.3"]}}
    result = campaign(tmp_path, workloads=[], commands=commands, repeats=1, energy=True)
    assert result.summary["campaigns"][0]["energy"]["counters"] == ["power/energy-pkg/", "power/energy-ram/"]
    [run] = result.tables["runs"].itertuples()
    assert 60 * 0.3 <= run.energy_j <= 60 * run.elapsed_s * 1.05  # 50 W and 10 W

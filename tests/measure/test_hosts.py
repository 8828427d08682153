"""Hosts whose files do not tell the whole truth, and so must be asked."""

import os
import shutil
import subprocess
import sys
import threading

import pandas as pd
import pytest
from standins.driver import store
from standins.host import fake_host, strict_writes
from support import QUICK_CPI, campaign, contents, needs, study, trimtab, write

from trimtab.errors import HostError
from trimtab.host.cpufreq import MIN_PERF, NO_TURBO, Cpufreq
from trimtab.host.guard import restore_saved, restoring, saved_state
from trimtab.host.sysfs import CPU, Sysfs
from trimtab.measure.running.probe import Trial, _reference_ghz
from trimtab.model.counts import Counts

pytestmark = needs("cc", "taskset")


@pytest.fixture
def strict(monkeypatch):
    strict_writes(monkeypatch)


def tell_kernel(path, value):
    store(path, str(value))


@pytest.mark.parametrize("boost", [0, 1])
def test_the_stand_in_for_ref_cycles_has_one_rate_with_boost_on_or_off(boost, tmp_path, monkeypatch, strict):
    tree = fake_host(tmp_path, monkeypatch, "cppc_cpufreq")
    tell_kernel(tree / CPU / "cpufreq/boost", boost)
    runs = campaign(tmp_path, frequencies=[1.2], repeats=1).tables["runs"]
    assert runs["ref_cpi"].to_list() == pytest.approx([2.4 / 1.2])


def test_multiplexing_alone_runs_through_the_workflow_without_branch_misses(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, "cppc_cpufreq")
    study(tmp_path, cpi={"a": QUICK_CPI | {"experiments": ["multiplexing"], "frequencies": "none", "repeats": 1}})
    trimtab("run", cwd=tmp_path)
    assert "With cycles and instructions counted apart" in (tmp_path / "results/report/index.html").read_text()
    errors = pd.read_csv(tmp_path / "results/cpi/a/multiplexing.csv")["max_error"]
    assert errors.max() == pytest.approx(0.1, abs=1e-6)
    assert (tmp_path / "results/cpi/a/verdicts.csv").read_text().startswith("workload,host,antagonist,basis,verdict,")


def test_a_xeon_without_hwp_refuses_a_turbo_frequency_by_name(tmp_path, monkeypatch, strict):
    fake_host(tmp_path, monkeypatch, "intel_cpufreq")
    with pytest.raises(HostError, match=r"cannot pin 2.8 GHz: without turbo, intel_cpufreq offers 1.2, .*, 2.4$"):
        campaign(tmp_path, frequencies=[2.8])


@pytest.mark.parametrize(
    ("driver", "governor", "turbo"),
    [
        ("acpi-cpufreq", "schedutil", 1),  # Linux 6.6 never set the flags, and the counters show it
        ("acpi-cpufreq", "powersave", 1),  # the counters cannot show it
        ("acpi-cpufreq", "schedutil", 0),  # someone did switch every policy off
        ("amd-pstate", "powersave", 0),
    ],
)
def test_turbo_ends_as_it_was_where_every_policys_flag_reads_off(
    driver, governor, turbo, tmp_path, monkeypatch, strict
):
    limits = {"cpuinfo_max_freq": 2400000, "scaling_max_freq": 2400000} if driver == "amd-pstate" else {}
    tree = fake_host(tmp_path, monkeypatch, driver, boost=0, scaling_governor=governor, **{".turbo": turbo}, **limits)
    campaign(tmp_path, frequencies=[1.8], repeats=1)
    assert [int(path.read_text()) for path in tree.rglob(".turbo")] == [turbo, turbo]


@pytest.mark.parametrize(
    ("driver", "behaviour", "message"),
    [
        ("amd-pstate", "", r"cannot pin the level 0.4: .* ran at 0.42 GHz, not 0.4 \(0.5 holds\)"),
        ("amd-pstate", "ignores-limit", r"cannot pin the level 0.4: .* ran at 3.00 GHz, not 0.4; .* not 2.4$"),
    ],
)
def test_a_listed_level_that_cannot_hold_fails_before_any_run(driver, behaviour, message, tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch, driver, behaviour)
    before = contents(tree)
    with pytest.raises(HostError, match=message):
        campaign(tmp_path, frequencies=[0.4, 2.4])
    assert not (tmp_path / "store").exists()
    assert contents(tree) == before


def test_auto_measures_a_host_that_ignores_every_limit_as_it_is(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, "acpi-cpufreq", "ignores-limit")
    result = campaign(tmp_path, repeats=1)
    assert set(result.tables["runs"]["clock_level"]) == {"unpinned"}
    assert result.tables["runs"]["valid"].all()
    assert "was not pinned: no level held in a trial (1.2 ran at 3.00 GHz" in " ".join(result.notes)


def test_user_only_counts_give_the_true_frequency(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, behaviour="user-only")
    assert campaign(tmp_path, frequencies=[2.0], repeats=1).tables["runs"]["achieved_ghz"][0] == pytest.approx(2.0)


@pytest.mark.parametrize(("tsc_ghz", "expected"), [(2.5, 2.5), (3.0, 2.475), (float("nan"), 2.475)])
def test_the_reference_rate_is_the_tscs_where_the_trials_bear_it_out(tsc_ghz, expected):
    trials = [Trial(Counts(ref_cycles=ticks, cpu_s=1), tsc_ghz, "") for ticks in (2.4e9, 2.475e9)]
    assert _reference_ghz(trials) == expected


def test_a_write_command_that_may_not_write_leaves_nothing_to_restore(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    with pytest.raises(HostError, match=r"cannot write powersave .* false exited with status 1"):
        campaign(tmp_path, write_command=["false"])
    assert not saved_state().exists()


def test_a_daemon_that_a_workload_starts_ends_with_its_run(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    script = f"setsid sleep 600 & echo $! >'{tmp_path}/pid'"
    campaign(tmp_path, workloads=[], commands={"mine": {"run": ["sh", "-c", script]}}, repeats=1)
    state = subprocess.run(["cat", f"/proc/{int((tmp_path / 'pid').read_text())}/cmdline"], capture_output=True)
    assert state.stdout == b""


def test_measuring_imports_neither_the_analysis_nor_the_figures():
    code = "import sys, trimtab.measure.receipts; print({'numpy', 'pandas', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ) == "set()\n"


@pytest.mark.parametrize("no_turbo", [0, 1])
def test_the_floor_that_switching_turbo_off_lowers_is_put_back(no_turbo, tmp_path, monkeypatch, strict):
    tree = fake_host(tmp_path, monkeypatch)
    tell_kernel(tree / NO_TURBO, no_turbo)
    tell_kernel(tree / MIN_PERF, 100)
    before = contents(tree)
    campaign(tmp_path, frequencies=[1.8], repeats=1)
    assert contents(tree) == before


@pytest.mark.parametrize(
    ("cap", "requested_khz", "is_killed"),
    [
        ("turbo", 3_000_000, False),
        ("turbo", 2_400_000, False),  # sysfs shows the same as for the row above
        ("turbo", 2_900_000, True),
        ("heat", 3_000_000, False),
        ("heat that passes", 3_000_000, False),
        ("heat", 1_500_000, False),
    ],
)
def test_a_cap_does_not_outlast_its_cause(cap, requested_khz, is_killed, tmp_path, monkeypatch, strict):
    tree = fake_host(tmp_path, monkeypatch, scaling_max_freq=requested_khz)
    caps = [write(policy / ".cap", "" if cap == "turbo" else "2000000") for policy in tree.glob(f"{CPU}/cpufreq/*")]
    tell_kernel(tree / NO_TURBO, int(cap == "turbo"))
    sysfs = Sysfs(tree)
    cpufreq = Cpufreq(sysfs, max(os.sched_getaffinity(0)))
    snapshot = cpufreq.snapshot()
    with restoring(sysfs, snapshot, lambda: cpufreq.hidden_requests(snapshot)):
        cpufreq.pin(1_200_000)
        shutil.copy(saved_state(), tmp_path / "state")
        for file in caps if cap == "heat that passes" else []:
            write(file, "")
    if is_killed:
        cpufreq.pin(1_200_000)
        shutil.copy(tmp_path / "state", saved_state())
        assert restore_saved(sysfs)
    for file in caps:
        write(file, "")
    tell_kernel(tree / NO_TURBO, 0)
    assert [sysfs.number(f"{policy}/scaling_max_freq") for policy in cpufreq.policies] == [requested_khz] * 2


def test_a_limit_that_is_slow_to_apply_is_not_taken_for_a_cap(tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch)
    delayed = []

    def write_later(sysfs, name, value):
        if name.endswith("scaling_max_freq"):
            delayed.append(threading.Timer(0.1, os.replace, [write(tmp_path / "next", str(value)), tree / name]))
            delayed[-1].start()

    monkeypatch.setattr(Sysfs, "write", write_later)
    cpufreq = Cpufreq(Sysfs(tree), max(os.sched_getaffinity(0)))
    assert not [name for name in cpufreq.hidden_requests(cpufreq.snapshot()) if name.endswith("max_freq")]
    for timer in delayed:
        timer.join()


def host_with_a_base_of_2450_mhz(folder, monkeypatch, **files):
    tree = fake_host(folder, monkeypatch, "amd-pstate-epp", **files)
    monkeypatch.setattr("standins.driver.BASE_KHZ", 2_450_000)
    for file in tree.rglob("nominal_freq"):
        write(file, "2450\n")


def test_levels_need_not_be_multiples_of_100_mhz(tmp_path, monkeypatch, strict):
    host_with_a_base_of_2450_mhz(tmp_path, monkeypatch)
    runs = campaign(tmp_path, frequencies=[1.25, 2.45], repeats=1).tables["runs"]
    assert sorted(runs["achieved_ghz"]) == pytest.approx([1.25, 2.45])
    assert runs["verified"].all()


def test_a_run_at_such_a_base_is_no_turbo(tmp_path, monkeypatch, strict):
    host_with_a_base_of_2450_mhz(tmp_path, monkeypatch, scaling_max_freq=2_450_000, **{".cap": 2_450_000})
    with pytest.raises(HostError, match=r"cannot pin the level turbo: .* ran at 2.45 GHz"):
        campaign(tmp_path, frequencies=["turbo"])


def test_a_perf_without_control_counts_whole_commands_and_says_what_it_lacks(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None, "no-control")
    result = campaign(tmp_path, commands={"mine": {"run": ["true"]}}, repeats=1)
    assert result.tables["runs"][["workload", "basis", "valid"]].to_numpy().tolist() == [["mine", "counted", True]]
    assert "install perf 5.10" in " ".join(result.notes)
    assert "bare metal" not in " ".join(result.notes)
    with pytest.raises(HostError, match=r"cannot count a marked region.* install perf 5.10"):
        campaign(tmp_path, commands={"mine": {"run": ["true"], "marks_region": True}})

"""Real perf on a real kernel, with a PMU driver and cpufreq, on an emulated processor.

Every instruction there takes two cycles, and the clock is 1 GHz whatever cpufreq is told.
"""

import compileall
import json
import math
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from support import ROOT, needs, write

from trimtab import api
from trimtab.model.counts import MISSED

HERE = Path(__file__).parent
pytestmark = [needs("qemu-system-aarch64"), pytest.mark.slow]


def booted(folder, part):
    guest = Path(subprocess.check_output([HERE / "build", "--where"], text=True).strip())
    if not guest.exists():
        pytest.skip("the guest is not built: run tests/guest/build as root")
    shutil.copytree(ROOT / "src/trimtab", folder / "trimtab", ignore=shutil.ignore_patterns("__pycache__"))
    compileall.compile_dir(folder / "trimtab", quiet=1)
    programs = [ROOT / "tests/recorder/programs/steps.c", ROOT / "tests/standins/mpi_preload.c"]
    for file in [*HERE.glob("*scenarios.py"), *programs]:
        shutil.copy(file, folder)
    write(folder / "run.sh", f"python3 /job/scenarios.py {part}\n")
    folder.chmod(0o755)
    status = subprocess.run([HERE / "boot", guest, folder]).returncode
    assert status == 0, (folder / "log").read_text()[-4000:]

    def outcome(name):
        found = folder / "out" / name
        streams = {stream: (found / stream).read_text() for stream in ("stdout", "stderr")}
        facts = SimpleNamespace(out=found / "out", **streams, **json.loads((found / "facts.json").read_text()))
        assert "Traceback" not in facts.stderr
        assert facts.after == facts.before
        assert not facts.state_left
        return facts

    return outcome


@pytest.fixture(scope="module")
def measuring(tmp_path_factory):
    return booted(tmp_path_factory.mktemp("measuring"), "measuring")


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return booted(tmp_path_factory.mktemp("recording"), "recording")


@pytest.mark.parametrize(("user", "ghz"), [("root", 1), ("paranoid-2", math.nan)])
def test_the_recorders_counts_show_three_times_the_work(recording, user, ghz):
    outcome = recording(user)
    assert (outcome.status, outcome.stdout) == (0, "sum 22 of 30 ms\n")
    result = api.imbalance(outcome.out)
    assert (result.summary["cause"]["rank"], result.summary["cause"]["why"]) == ("Rank 1", "more_work")
    why = result.tables["why"].set_index("why")
    assert why["rank"]["more_work"] / why["peers"]["more_work"] == pytest.approx(3, rel=0.03)
    assert why.loc["more_stalls", ["rank", "peers"]].to_list() == pytest.approx([2, 2], abs=0.01)
    assert why["rank"]["lower_frequency"] == pytest.approx(ghz, abs=0.03, nan_ok=True)


def test_a_user_who_may_not_count_is_told_so(recording):
    result = api.imbalance(recording("paranoid-3").out)
    assert (result.summary["cause"]["rank"], result.summary["cause"]["why"]) == ("Rank 1", None)
    assert "Without hardware counters" in api.findings(result)[1]


def last_attempts(outcome):
    """The emulated CPUs take turns on one clock, so at times a run's counts do not fit its times. It is repeated."""
    assert outcome.status == 0, outcome.stderr
    attempts = pd.read_csv(outcome.out / "runs.csv")
    was_repeated = attempts["attempt"].shift(-1) > attempts["attempt"]
    of_the_emulator = (MISSED, "instructions were not counted")
    assert [reason for reason in attempts["reason"][was_repeated] if not reason.startswith(of_the_emulator)] == []
    return attempts[~was_repeated]


def verified_runs(outcome):
    runs = last_attempts(outcome)
    assert runs["verified"].all(), runs["reason"].to_list()
    assert runs["cpi"].to_list() == pytest.approx([2] * len(runs), abs=0.0005)
    assert runs["achieved_ghz"].to_list() == pytest.approx([1] * len(runs), abs=0.03)
    return runs


def test_one_command_gives_a_verified_cpi_of_two(measuring):
    outcome = measuring("command")
    assert len(verified_runs(outcome)) == 5
    assert outcome.stdout.startswith(
        "sh has a cycles CPI (core cycles per instruction) of 2.000 ± 0.000 at a verified 1.00 GHz (5 runs);"
    )


def test_the_built_ins_are_counted_over_their_region_only(measuring):
    instructions = verified_runs(measuring("built-ins")).set_index("workload")["instructions"]
    assert len(instructions) == 5
    # Four instructions a step. The set-up, which probes the clock, would add 45 million.
    assert instructions["compute"] == pytest.approx(4 * 6e6, rel=0.01)
    assert instructions["chase"] < 1e6


def test_auto_leaves_out_the_levels_that_miss(measuring):
    outcome = measuring("auto")
    assert verified_runs(outcome)["clock_level"].to_list() == [1.0]
    missed = ", ".join(f"{level} ran at 1.00 GHz on CPU 0" for level in ("0.5", "1.5", "turbo"))
    assert f"left out: {missed}." in outcome.stderr


def test_listed_levels_that_miss_fail_before_any_run(measuring):
    outcome = measuring("listed")
    assert outcome.status == 1
    for level in ("0.5", "1.5", "turbo"):
        assert f"cannot pin the level {level}: in a trial it missed its frequency and ran at 1.00 GHz" in outcome.stderr
    assert "the level 1:" not in outcome.stderr
    assert not list(outcome.out.rglob("*.json"))


def test_the_kernel_multiplexes_overbooked_counters(measuring):
    outcome = measuring("multiplexing")
    assert outcome.status == 0, outcome.stderr
    table = pd.read_csv(outcome.out / "multiplexing.csv").query("workload == 'compute'").set_index("events")
    assert table["running_pct"]["alone"] == 100
    assert 0 < table["running_pct"]["grouped"] < 90
    assert 0 < table["running_pct"]["ungrouped"] < 90
    assert table["max_error"]["grouped"] < 0.001
    answer = outcome.stdout.splitlines()[0]
    assert "have to take turns (multiplexing)" in answer
    assert "With cycles and instructions in one group" in answer


def test_children_on_two_cpus_are_counted_with_extra_events(measuring):
    outcome = measuring("two-cpus")
    [run] = verified_runs(outcome).itertuples()
    assert (outcome.out.parent / "limits").read_text().split() == ["1000000"] * 4
    one_loop = verified_runs(measuring("command"))["instructions"].median()
    assert 2 * one_loop < run.instructions < 2.5 * one_loop  # two loops, and the programs around them
    assert (run.running_pct, run.stall_frontend) == (100, 0)  # this processor never stalls
    assert run.inst_retired == pytest.approx(run.instructions, rel=0.05)  # the same event, in a further run
    assert "not in the one that gives a row's time: inst_retired." in outcome.stderr


def test_at_paranoid_3_a_user_is_told_why_the_command_is_only_timed(measuring):
    outcome = measuring("paranoid-3")
    assert outcome.status == 0
    assert "kernel.perf_event_paranoid is 3. Set it to 2 or less" in outcome.stderr
    assert "cpufreq is not writable" in outcome.stderr
    assert pd.read_csv(outcome.out / "runs.csv")[["basis", "valid"]].to_numpy().tolist() == [["timed", True]]


def test_at_paranoid_2_a_user_counts_user_mode(measuring):
    outcome = measuring("paranoid-2")
    assert "Only user mode is counted" in outcome.stderr
    assert last_attempts(outcome)["cpi"].to_list() == pytest.approx([2], abs=0.0005)


def test_a_user_pins_through_sudo(measuring):
    verified_runs(measuring("sudo"))
    refused = measuring("sudo-refused")
    assert refused.status == 1
    assert "cannot write" in refused.stderr
    assert "not fully restored" not in refused.stderr


def test_cpufreq_is_restored_after_a_failing_workload(measuring):
    outcome = measuring("failing")
    assert outcome.status == 1
    assert "failed with status 1" in outcome.stderr


def test_cpufreq_is_restored_after_sigterm(measuring):
    outcome = measuring("sigterm")
    assert outcome.during["policy1/scaling_max_freq"] == "1000000" != outcome.before["policy1/scaling_max_freq"]
    assert (outcome.status, outcome.sleepers) == (143, "")


@pytest.mark.parametrize("name", ["sigkill", "userspace-sigkill", "boost-sigkill", "offline-sigkill"])
def test_cpufreq_is_restored_by_command_after_sigkill(name, measuring):
    outcome = measuring(name)
    assert outcome.killed == outcome.during != outcome.before
    assert (outcome.restore_status, outcome.sleepers) == (0, "")


@pytest.mark.parametrize(
    ("name", "setting", "value"),
    [
        ("userspace", "policy1/scaling_setspeed", "1500000"),
        ("boost", "boost", "1"),
        ("offline", "policy1/scaling_governor", "Device or resource busy"),
    ],
)
def test_other_hosts_measure_the_same_and_end_as_found(name, setting, value, measuring):
    outcome = measuring(name)
    assert outcome.before[setting] == value
    # The stand-in for ref-cycles ticks at the base frequency of 1.5 GHz, with boost on or off.
    assert verified_runs(outcome)["ref_cpi"].to_list() == pytest.approx([3], rel=0.03)


def test_a_process_and_a_cgroup_are_watched_until_sigterm(measuring):
    outcome = measuring("watch")
    assert (outcome.status, outcome.perfs_left) == (0, ""), outcome.stderr
    busy = [f"pid={outcome.pid}", "cgroup=pods/web"]
    alerts = pd.read_csv(outcome.out / "alerts.csv").set_index("scope")
    assert alerts["typical"][busy].to_list() == pytest.approx([2, 2], abs=0.005)
    assert alerts["intervals"][busy].min() >= 5
    samples = pd.read_csv(outcome.out / "samples.csv")
    assert samples.groupby("scope")["ref_cpi"].median()[busy].to_list() == pytest.approx([3, 3], rel=0.03)
    assert alerts["intervals"]["cgroup=init.scope"] == 0
    assert pd.read_csv(outcome.out / "anomalies.csv").empty
    assert set(pd.read_csv(outcome.out / "gaps.csv").query("reason == 'ended'")["scope"]) == set(busy)
    assert "cgroup=pods/web ended while it was watched." in outcome.stderr


def test_a_user_is_told_what_watching_a_cgroup_needs(measuring):
    outcome = measuring("watch-refused")
    assert outcome.status == 1
    assert "Cgroups need root, CAP_PERFMON, or kernel.perf_event_paranoid at 0 or less; it is 2." in outcome.stderr
    assert not outcome.out.exists()

"""The user's own programs: their CPUs, what runs around them, scans and extra events."""

import os
from pathlib import Path

import pandas as pd
import pytest
from standins.host import fake_host
from support import campaign, contents, needs, trimtab, write

from trimtab.errors import HostError, InputError
from trimtab.host.sysfs import CPU
from trimtab.measure.settings.build import named_by
from trimtab.measure.settings.commands import TAKEN_COLUMNS
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import every_program
from trimtab.measure.store.naming import as_earlier_releases_read, study_folder

CPUS = sorted(os.sched_getaffinity(0))[-2:]
pytestmark = [needs("taskset"), pytest.mark.slow]
two_cpus = pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sh(script):
    return ["sh", "-c", script]


def measured(command, **settings):
    return campaign(Path.cwd(), **{"workloads": [], "commands": {"w": command}, "repeats": 1} | settings)


@two_cpus
def test_every_cpu_is_pinned_and_the_command_may_use_them_all(tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch, every_cpu=True)
    before = contents(tree)
    script = f"nproc >seen; cat {tree}/{CPU}/cpufreq/policy[012]/scaling_max_freq >>seen"
    result = measured({"run": sh(script)}, cpus=CPUS, frequencies=[1.2])
    if len(os.sched_getaffinity(0)) == 2:  # with more, policy2 is not one of the two
        assert Path("seen").read_text().split() == ["2", "1200000", "1200000", "1200000"]
    assert result.tables["runs"]["verified"].all()
    assert contents(tree) == before


@two_cpus
def test_one_cpu_that_misses_the_level_is_named(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, "acpi-cpufreq", every_cpu=True)
    monkeypatch.setenv("STANDIN_SLOW_CPU", str(CPUS[0]))
    with pytest.raises(HostError, match=f"ran at 1.00 GHz on CPU {CPUS[0]}, not 1.2"):
        measured({"run": ["true"]}, cpus=CPUS, frequencies=[1.2])


@two_cpus
def test_cpus_of_two_core_types_are_refused(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, behaviour="hybrid")
    with pytest.raises(HostError, match="must be of one core type"):
        measured({"run": ["true"]}, cpus=CPUS)


def test_each_run_has_its_setup_and_cleanup_in_its_folder_and_environment(tmp_path):
    write(tmp_path / "a b/tools/note", '#!/bin/sh\necho "$1$WORD" >>log\n').chmod(0o755)
    command = {
        "run": ["note", "run"],
        "setup": ["tools/note", "setup"],
        "cleanup": ["note", "cleanup"],
        "warmup": 1,
        "cwd": "a b",
        "env": {"WORD": " $x=", "PATH": "tools"},
    }
    assert len(measured(command, repeats=2, frequencies="none").tables["runs"]) == 2
    assert Path("a b/log").read_text() == "setup $x=\nrun $x=\ncleanup $x=\n" * 4  # with the rehearsal


def test_a_scan_keeps_its_points_apart(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    # The stand-in takes its model from a word of the command.
    command = {"run": [*sh("echo {size} {other} >>log"), "{kind}"], "scan": {"kind": ["compute", "chase"], "size": [7]}}
    result = measured(command)
    levels = result.tables["levels"].set_index(["kind", "size"])
    assert levels["cpi"].to_dict() == pytest.approx({("compute", "7"): 1, ("chase", "7"): 60.1})
    assert Path("log").read_text() == "7 {other}\n" * 4
    assert set(result.tables["runs"]) - TAKEN_COLUMNS == {"kind", "size"}


def test_a_point_that_fails_is_named_and_its_cleanup_does_not_hide_why():
    command = {"run": sh("test {n} = 1 && touch out"), "cleanup": ["rm", "out"], "scan": {"n": [1, 2]}}
    with pytest.raises(HostError, match=r"^no run of w \(n=2\) is valid: the workload failed with status 1"):
        measured(command, retries=0, frequencies="none")


def test_a_failing_setup_is_an_error_before_the_host_is_touched(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    command = {"run": ["true"], "setup": sh("echo disk full >&2; exit 3"), "cleanup": ["touch", "cleaned"]}
    noting_writes = [*sh('cat >"$1"; echo "${1##*/}" >>written'), "sh"]
    with pytest.raises(HostError, match=r"the set-up of w failed with status 3: disk full\. Nothing was measured"):
        measured(command, write_command=noting_writes)
    assert Path("written").read_text() == "scaling_governor\n"  # the check that it may write, which changes nothing
    assert Path("cleaned").exists()


def test_extra_events_never_multiplex_the_cpi_group(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    result = measured({"run": sh("echo >>log")}, events=["cache-misses,branches", "page-faults"])
    [run] = result.tables["runs"].to_dict("records")
    assert (run["valid"], run["running_pct"]) == (True, 100)
    # Twelve intervals beside the CPI group. One counter is free there, so branches are counted in a second run.
    assert (run["cache_misses"], run["page_faults"], run["branches"]) == (12 * 1000, 12 * 7, 3000)
    assert Path("log").read_text() == "\n" * 3
    assert "Counted in further runs of the workload, not in the one that gives a row's time: branches." in result.notes


def test_an_event_that_the_host_lacks_is_an_error_before_any_run(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    with pytest.raises(HostError, match="cannot count the event bus-cycles: this host does not support it"):
        measured({"run": ["true"]}, events=["bus-cycles"])
    assert not Path("store").exists()


@two_cpus
def test_an_antagonist_of_ones_own_runs_beside_the_disturbed_runs_only():
    antagonist = {"run": sh("echo $$ >pid; exec sleep 1000"), "head_start_s": 0.2}
    script = 'grep -hs Cpus_allowed_list "/proc/$(cat pid)/status" >>seen; true'
    result = measured({"run": sh(script)}, antagonist=antagonist, antagonists=1, frequencies="none")
    assert sorted(result.tables["runs"]["antagonist"]) == ["false", "true"]
    [cpu] = Path("seen").read_text().split()[1:]
    assert int(cpu) != result.summary["campaigns"][0]["host"]["cpu"]
    assert not Path("/proc", Path("pid").read_text().strip()).exists()


@two_cpus
@needs("xz", "perf")
def test_xz_with_threads_from_the_command_line():
    write(Path("data"), "".join(map(str, range(60_000))))
    flags = ["--cpus", ",".join(map(str, CPUS)), "--event", "page-faults", "--scan", "threads=1,2", "--repeats", 1]
    around = ["--setup", "cp data copy", "--cleanup", "rm copy.xz", "--env", "XZ_OPT=-1 --block-size=64KiB"]
    trimtab("measure", "--frequency", "none", *flags, *around, "--out", "out", "--", "xz", "-T{threads}", "copy")
    faults = pd.read_csv("out/runs.csv").set_index("threads")["page_faults"]
    assert faults[2] > 1.3 * faults[1]  # each thread touches memory of its own, and is counted
    assert sorted(path.name for path in Path().iterdir()) == ["data", "out"]


def test_every_program_belongs_to_the_build():
    client = {"run": ["./load", "--plan=plan"], "ready": ["./ping"]}
    command = {"run": ["./v{n}"], "setup": ["./up"], "cleanup": ["./down"], "client": client, "scan": {"n": [1, 2]}}
    named = named_by(every_program(Campaign(commands={"w": command | {"cwd": "in"}}, antagonist=["./hog"])))
    programs = {file.name for file in named if file.role == "program"}
    assert programs == {"in/v1", "in/v2", "in/up", "in/down", "in/load", "in/ping", "./hog"}
    assert "in/plan" in {file.name for file in named}


def test_a_command_without_the_further_keys_keeps_the_name_of_release_1():
    plain = as_earlier_releases_read(Campaign(commands={"w": {"run": ["true"]}}))
    assert study_folder(Path(), plain, "default").path.name == "default-e91f30686871"


@pytest.mark.parametrize(
    ("settings", "command", "message"),
    [
        ({"cpus": "3-1"}, {}, "neither a CPU nor a range"),
        ({"cpus": "0", "cpu": 0}, {}, "either cpu or cpus"),
        ({"events": ["{a,b}"]}, {}, "with no braces"),
        ({"events": ["cycles"]}, {}, "a column cycles already"),
        ({}, {"scan": {"size": [1]}}, "size is not used"),
        ({}, {"scan": {"n": [1, 1]}}, "a value twice"),
        ({}, {"scan": {"cpi": [1]}}, "a column cpi already"),
        ({}, {"scan": {"Block-Size": [1]}}, "in lower case"),
        ({}, {"env": {"A=B": "c"}}, "a variable's name"),
        ({}, {"client": {"run": ["load"]}}, "either port or ready"),
    ],
)
def test_bad_settings_are_explained(settings, command, message):
    with pytest.raises(InputError, match=message):
        Campaign.checked(settings | {"commands": {"w": {"run": ["x", "{n}"]} | command}}, "config")

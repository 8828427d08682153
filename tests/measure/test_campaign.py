"""Campaigns against a sysfs tree and a perf that follows its frequency."""

import json
import os
import shutil
from contextlib import nullcontext

import pytest
from standins.host import DRIVERS, STRICT_DRIVER, fake_host, strict_writes
from support import QUICK_CPI, analysed, campaign, contents, needs, write

from trimtab.errors import HostError, InputError
from trimtab.host import tools
from trimtab.measure.doctor import diagnose
from trimtab.measure.receipts import Wanted
from trimtab.studies.cpi.findings import findings
from trimtab.studies.cpi.options import Cpi

pytestmark = needs("cc", "taskset")


@pytest.mark.parametrize("driver", DRIVERS)
def test_each_driver_recovers_the_model_and_ends_as_found(driver, tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch, driver)
    before = contents(tree)
    strict_writes(monkeypatch)
    result = campaign(tmp_path, workloads=["stream"], repeats=1, levels=3)
    assert contents(tree) == before
    runs, [slope] = result.tables["runs"].set_index("clock_level"), result.tables["slopes"].to_dict("records")
    expected = {"1.2": 1.2, "1.8": 1.8, "2.4": 2.4, "turbo": 3.0}
    if driver == "amd-pstate":  # whole steps of 26.5 MHz: its lowest level, 0.4, comes out 6% higher
        expected = {"0.5": 0.5035, "1.4": 1.4045, "2.4": 2.4115, "turbo": 3.021}
        assert "left out: 0.4 ran at 0.42 GHz." in " ".join(result.notes)
    assert runs["achieved_ghz"].to_dict() == pytest.approx(expected)
    assert runs["verified"].to_dict() == {level: level != "turbo" for level in expected}
    assert (slope["core_cpi"], slope["stall_ns"]) == pytest.approx((1.0, 0.5), rel=1e-4)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="the antagonist needs a second CPU")
def test_all_three_experiments(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    experiments = ["sweep", "antagonist", "multiplexing"]
    result = campaign(
        tmp_path,
        workloads=["compute", "chase", "stream"],
        frequencies=[1.2, 1.8, 2.4],
        repeats=2,
        experiments=experiments,
    )
    tables = result.tables
    verdicts = tables["verdicts"].query("antagonist == 'false'").set_index("workload")["verdict"]
    assert verdicts.to_dict() == {"compute": "cycles", "chase": "ref-cycles", "stream": "neither"}
    # Disturbed at 2.4 GHz, stream takes 1 / 2.4 + 0.7 = 1.12 ns; quiet at 1.2 GHz it takes 1.33.
    hidden = tables["interference"].set_index(["workload", "clock_level"])["hidden_from_ghz"]
    assert hidden["stream", "2.4"] == pytest.approx(1.2)
    detector = tables["detector"].set_index(["workload", "metric"])
    assert detector["false_alarms"].unstack().loc[["compute", "chase"], ["cpi", "ref_cpi"]].to_numpy().tolist() == [
        [0, 2],
        [2, 0],
    ]
    assert detector["missed"]["chase"].to_dict() == {"cpi": 2, "ref_cpi": 0}
    errors = tables["multiplexing"].groupby("events")["max_error"].max()
    assert errors.to_dict() == pytest.approx({"alone": 0, "grouped": 0, "ungrouped": 0.1}, abs=1e-6)
    assert "A faster clock can hide the harm" in " ".join(findings(result).findings)


@pytest.mark.parametrize(
    ("behaviour", "source", "events"),
    [
        ("no-ref-cycles", "mperf", ["cycles", "instructions", "msr/mperf/"]),
        ("no-ref-cycles no-mperf", "task-clock", ["cycles", "instructions"]),
        ("no-ref-cycles user-only", "task-clock", ["cycles:u", "instructions:u"]),
        ("hybrid", "ref-cycles", ["cpu_core/cycles/", "cpu_core/ref-cycles/", "cpu_core/instructions/"]),
    ],
)
def test_stand_ins_are_used_and_recorded(behaviour, source, events, tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, behaviour=behaviour)
    result = campaign(tmp_path, frequencies=[1.2, 2.4], repeats=1)
    method = result.summary["campaigns"][0]["method"]
    assert (method["ref_source"], method["hardware_events"]) == (source, events)
    assert result.tables["runs"]["verified"].all()


def test_user_only_counts_of_a_command_are_not_set_against_task_clock(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, behaviour="no-ref-cycles user-only")
    runs = campaign(tmp_path, workloads=[], commands={"mine": {"run": ["true"]}}, frequencies=[1.2]).tables["runs"]
    assert runs["valid"].all()
    assert runs["ref_cpi"].isna().all()


def test_a_level_that_fails_only_under_the_workload_is_an_error_and_its_runs_are_kept(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, behaviour="slows-under-load")
    with pytest.raises(HostError, match=r"cannot pin the level 2: 6 runs missed it .*ran at 1.80 GHz"):
        campaign(tmp_path, workloads=["stream"], frequencies=[2.0])
    assert len(list((tmp_path / "store").rglob("run-*.json"))) == 6


@pytest.mark.parametrize(("driver", "message"), [("acpi-cpufreq", "offers 1.2, 1.8, 2.4"), (None, "no cpufreq")])
def test_a_frequency_that_cannot_be_pinned_fails_before_any_run(driver, message, tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, driver)
    with pytest.raises(HostError, match=message):
        campaign(tmp_path, frequencies=[1.2, 2.0])
    assert not (tmp_path / "store").exists()


@pytest.mark.parametrize(
    ("behaviour", "command", "reason"),
    [
        ("", ["sh", "-c", "kill -9 $$"], "failed with status 137"),
        ("", ["sleep", "30"], "timed out"),
        ("multiplexes", ["true"], "multiplexed"),
        ("throttles", ["true"], "throttled"),
    ],
)
def test_a_workload_with_no_valid_run_fails_and_keeps_its_records(behaviour, command, reason, tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None, behaviour)
    commands, timeout_s = {"mine": {"run": command}}, 0.5 if "sleep" in command else 60
    with pytest.raises(HostError, match=f"no run of mine is valid: .*{reason}"):
        campaign(tmp_path, workloads=[], commands=commands, repeats=1, retries=1, timeout_s=timeout_s)
    records = sorted(path.stem for path in (tmp_path / "store").rglob("*.json") if "opened-" not in path.name)
    assert records == ["failed", "plan", "run-00000-1", "run-00000-2"]


def test_an_invalid_attempt_is_kept_and_marked_beside_its_retry(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    monkeypatch.chdir(tmp_path)
    commands = {"mine": {"run": ["sh", "-c", "echo >>starts; test $(wc -l <starts) != 2 || exit 3"]}}
    result = campaign(tmp_path, workloads=[], commands=commands, repeats=1)
    assert result.tables["runs"][["attempt", "valid"]].to_numpy().tolist() == [[1, False], [2, True]]
    assert "failed with status 3" in " ".join(findings(result).findings)


@pytest.mark.parametrize("failing_write", [1, 5, 14, 22, 35, 69])
def test_a_failed_write_leaves_the_tree_as_found(failing_write, tmp_path, monkeypatch):
    """A turbo switch that fails is left to the counters, and a restore tries again; any other failure is an error."""
    tree = fake_host(tmp_path, monkeypatch)
    before = contents(tree)
    countdown = write(tmp_path / "countdown", str(failing_write))
    monkeypatch.setenv("STANDIN_FAIL_AT", str(countdown))
    with pytest.raises(HostError, match="Input/output error") if failing_write not in (14, 35) else nullcontext():
        campaign(tmp_path, frequencies=[1.2, 2.4], write_command=STRICT_DRIVER)
    assert int(countdown.read_text()) <= 0
    assert contents(tree) == before


def test_records_are_reused_and_a_new_series_sits_beside_them(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    with pytest.raises(InputError, match="measuring is off"):
        campaign(tmp_path, may_measure=False)
    campaign(tmp_path)
    first = contents(tmp_path / "store")
    campaign(tmp_path, by=["workload"])
    assert contents(tmp_path / "store") == first
    campaign(tmp_path, series="again")
    both = contents(tmp_path / "store")
    assert first.items() < both.items()
    assert all(json.loads(record)["clock_domain"].startswith("monotonic-") for record in both.values())


def test_slurm_pins_where_sysfs_cannot_be_written(tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch)
    before = contents(tree)
    srun = (
        '#!/bin/sh\nwhile [ "${1#--}" != "$1" ]; do last=$1; shift; done\nlast=${last#*=}\nSTANDIN_KHZ=${last%%-*} '
        'exec "$@"\n'
    )
    write(tmp_path / "bin/srun", srun).chmod(0o755)
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    monkeypatch.setattr("trimtab.host.sysfs.Sysfs.can_write", lambda *_: False)  # root can write any tree
    result = campaign(tmp_path, frequencies=[1.2, 2.4])
    assert result.summary["campaigns"][0]["pinned_by"] == "slurm"
    assert result.tables["runs"]["verified"].all()
    assert contents(tree) == before


def test_node_types_are_never_pooled(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    settings = Cpi(**QUICK_CPI, nodes={"old": {"partition": "a"}, "new": {"partition": "b"}}, by=["workload"])
    receipts = [Wanted(tmp_path / "store", settings.campaign, node).receipt(True) for node in settings.nodes]
    assert analysed("cpi", settings, receipts).tables["levels"].set_index("machine")["runs"].to_dict() == {
        "old": 2,
        "new": 2,
    }


def only_these_programs(folder, monkeypatch, *names):
    (folder / "bin").mkdir()
    for name in ("sh", "taskset", "true", *names):
        (folder / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(folder / "bin"))
    monkeypatch.setenv("TRIMTAB_SYSFS", str(folder))


@needs("valgrind")
def test_valgrind_counts_the_kernel_alone_whatever_its_set_up_takes(tmp_path):
    program = str(tools.build("workloads", tmp_path))
    commands = [[program, "chase", "10000", str(size), "1"] for size in (1024, 1 << 20)]
    small, large = tools.count_instructions(commands, tmp_path, 600)
    assert small == large
    assert 10_000 < small < 40_000  # a load, a count and a branch for each step


@needs("valgrind", "as", "ld")
def test_without_perf_the_cpis_are_labelled_estimates(tmp_path, monkeypatch):
    only_these_programs(
        tmp_path, monkeypatch, "cc", "as", "ld", "valgrind", "valgrind.bin" if shutil.which("valgrind.bin") else "env"
    )
    result = campaign(tmp_path, workloads=["compute", "service"], scale=0.02, repeats=1)
    runs = result.tables["runs"].query("experiment == 'sweep'").set_index("workload")
    assert set(runs["basis"]) == {"estimated"}
    assert runs["instructions"]["compute"] / 6e6 == pytest.approx(4, abs=1.01)  # multiply, add, count, branch
    assert 0 < runs["latency_p50_ms"]["service"] <= runs["latency_p99_ms"]["service"]
    assert set(result.tables["verdicts"]["verdict"]) == {"none"}
    assert set(result.tables["projected"]["basis"]) == {"projected"}
    assert findings(result).findings[0].startswith("These runs cannot tell")
    assert "estimates, not counts" in findings(result).findings[0]
    assert any("install linux-perf" in note for note in result.notes)


@pytest.mark.parametrize(
    ("programs", "advice"), [((), "install gcc or clang"), (("cc", "as", "ld"), "install valgrind")]
)
def test_with_fewer_tools_the_study_and_the_doctor_name_what_to_install(programs, advice, tmp_path, monkeypatch):
    only_these_programs(tmp_path, monkeypatch, *programs)
    result = campaign(tmp_path)
    assert advice in " ".join(result.notes)
    assert advice in " ".join(sentence for _, sentence in diagnose())
    answer = findings(result).findings[0]
    assert answer.startswith("No CPI") or "There is no CPI" in answer


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_under_sudo_workloads_run_as_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("TRIMTAB_SYSFS", str(tmp_path))
    monkeypatch.setenv("SUDO_UID", "65534")
    campaign(tmp_path, workloads=[], commands={"who": {"run": ["id", "-u"]}}, repeats=1)
    [record] = (tmp_path / "store").rglob("run-*.json")
    assert json.loads(record.read_text())["stdout"] == "65534\n"


def test_an_ignored_limit_is_caught_without_a_reference_counter(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, behaviour="no-ref-cycles user-only")
    monkeypatch.setattr("trimtab.measure.running.levels.misses", lambda *_: False)  # as if it had held in its trial
    monkeypatch.setenv("STANDIN_KHZ", "3000000")
    with pytest.raises(HostError, match=r"ran at 2.97 GHz or more"):
        campaign(tmp_path, workloads=[], commands={"mine": {"run": ["true"]}}, frequencies=[1.2], retries=0)


def test_turbo_that_never_comes_is_an_error(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch)
    monkeypatch.setenv("STANDIN_KHZ", "2400000")
    with pytest.raises(HostError, match=r"ran at 2.40 GHz, not turbo"):
        campaign(tmp_path, frequencies=[2.4, "turbo"], retries=0)


def test_a_marked_region_has_no_duration_unless_the_program_reports_one(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    commands = {
        name: {"run": ["echo", line], "marks_region": True}
        for name, line in (("silent", ""), ("telling", '{"elapsed_s": 2}'))
    }
    mips = campaign(tmp_path, workloads=[], commands=commands, repeats=1).tables["runs"].set_index("workload")["mips"]
    assert mips.dropna().to_dict() == {"telling": 600}

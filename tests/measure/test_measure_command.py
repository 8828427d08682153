"""`trimtab measure`, which needs no config."""

import pandas as pd
import pytest
from standins.host import fake_host
from support import contents, needs, trimtab, write

pytestmark = needs("cc", "taskset")


def test_a_sweep_of_a_command_gives_a_verdict_and_a_second_one_sits_beside_it(tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch)
    before = contents(tree)
    sweep = ["measure", "--frequency", 1.2, "--frequency", 2.4, "--repeats", 2, "--out", "out"]
    command = ["--", "sh", "-c", 'echo "$1" >>said', "sh", "--repeats {x} $HOME"]
    assert trimtab(*sweep, *command, cwd=tmp_path).stdout.startswith(
        "Watch cycles CPI (core cycles per instruction) to spot"
    )
    first = contents(tmp_path / "out/records")
    trimtab(*sweep, *command, cwd=tmp_path)
    assert first.items() < contents(tmp_path / "out/records").items()
    assert (tmp_path / "said").read_text() == "--repeats {x} $HOME\n" * 2 * (1 + 4)  # each has a rehearsal
    assert pd.read_csv(tmp_path / "out/runs.csv")["verified"].to_list() == [True] * 4
    assert contents(tree) == before


def test_with_no_command_it_runs_the_built_ins(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    trimtab("measure", "--repeats", 1, "--scale", 0.002, "--footprint-mib", 1, "--out", tmp_path / "out")
    assert set(pd.read_csv(tmp_path / "out/levels.csv")["workload"]) == {"compute", "chase", "stream"}


@pytest.mark.parametrize(("name", "shown"), [("stream", "stream"), ("phased", "my-phased")])
def test_without_counters_a_command_is_timed_whatever_its_name(name, shown, tmp_path, monkeypatch):
    write(tmp_path / "bin/perf", "#!/bin/sh\nexit 1\n").chmod(0o755)
    write(tmp_path / name, "#!/bin/sh\nsleep 0.05\n").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=":")
    done = trimtab("measure", "--frequency", "none", "--repeats", 2, "--out", "out", f"./{name}", cwd=tmp_path)
    assert done.stdout.startswith(f"{shown} takes ")
    assert "There is no CPI" in done.stdout
    [timing] = pd.read_csv(tmp_path / "out/timings.csv").itertuples()
    assert (timing.runs, timing.basis) == (2, "timed")
    assert timing.elapsed_s >= 0.05
    trimtab("report", "out", "--out", "page", cwd=tmp_path)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--frequency", "fast"], 2, "frequencies"),
        (["--repeats", 0], 2, "repeats"),
        (["--frequency", 1.2], 1, "no cpufreq driver"),
        (["--repeats", 1, "--", "false"], 1, "the workload failed with status 1"),
    ],
)
def test_what_cannot_be_measured_is_an_error(arguments, status, message, tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    assert message in trimtab("measure", "--out", tmp_path / "out", *arguments, status=status).stderr

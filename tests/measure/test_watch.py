"""`trimtab watch`, with the stand-in for perf and with real perf on a fake PMU."""

import os
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from standins.host import HERE, fake_host
from support import TRIMTAB, contents, needs, wait_for, write

from trimtab import api
from trimtab.cli.watch import watch
from trimtab.errors import HostError, InputError
from trimtab.model.series import SAMPLE_COLUMNS

pytestmark = [needs("taskset"), pytest.mark.slow]


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process
        process.kill()


@pytest.fixture
def host(tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch)
    for cgroup in ("", "pods/web", "pods/db", "a,b"):
        write(tree / "fs/cgroup" / cgroup / "cgroup.procs", "")
    return tree


def test_processes_and_cgroups_are_counted_and_nothing_else_changes(host, sleeper, tmp_path, capsys):
    out = tmp_path / "out"
    before = contents(host)
    watch(out, [sleeper.pid], [str(host / "fs/cgroup/pods/web"), "/pods/db", "pods/db/"], duration=0.01)
    said = capsys.readouterr().out
    samples = pd.read_csv(out / "samples.csv")
    assert list(samples) == SAMPLE_COLUMNS
    assert dict(samples["scope"].value_counts()) == {
        f"pid={sleeper.pid}": 12,
        "cgroup=pods/web": 12,
        "cgroup=pods/db": 12,
    }
    assert samples["cpi"].to_list() == pytest.approx([1] * 36, abs=0.005)
    raw = sorted((out / "records/watch-1").glob("*.csv"), reverse=True)
    assert said.splitlines() == api.findings(api.cpi(raw))
    assert {file.stat().st_mode & 0o222 for file in raw} == {0}
    assert (contents(host), sleeper.poll()) == (before, None)

    first = contents(out / "records/watch-1")
    watch(out, [sleeper.pid], duration=0.01)
    assert contents(out / "records/watch-1") == first
    assert len(pd.read_csv(out / "samples.csv")) == 12


@pytest.mark.parametrize(
    ("behaviour", "has_ref_cpi"),
    [("no-ref-cycles", True), ("no-ref-cycles no-mperf", True), ("no-ref-cycles user-only", False)],
)
def test_what_stands_in_for_ref_cycles(behaviour, has_ref_cpi, host, sleeper, tmp_path, monkeypatch):
    monkeypatch.setenv("STANDIN", behaviour)
    watch(tmp_path / "out", [sleeper.pid], duration=0.01)
    assert pd.read_csv(tmp_path / "out/samples.csv")["ref_cpi"].notna().to_list() == [has_ref_cpi] * 12


@pytest.mark.parametrize("ending", ["process", "cgroup", signal.SIGINT, signal.SIGTERM])
def test_what_was_counted_is_kept(ending, host, sleeper, tmp_path, monkeypatch):
    endings = {"process": sleeper.kill, "cgroup": lambda: shutil.rmtree(host / "fs/cgroup/pods/web")}
    end = endings.get(ending, lambda: signal.raise_signal(ending))
    monkeypatch.setattr("trimtab.cli.watch._announce", lambda _: end())
    target = {"cgroup": ["pods/web"]} if ending == "cgroup" else {"pid": [sleeper.pid]}
    watch(tmp_path / "out", **target)
    assert len(pd.read_csv(tmp_path / "out/samples.csv")) == 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "name what to watch"),
        ({"pid": [2**23]}, "no such process"),
        ({"cgroup": ["pods/cache"]}, "no such cgroup"),
        ({"cgroup": ["../cgroup"]}, "no such cgroup"),
        ({"cgroup": ["a,b"]}, "a name with a comma"),
        ({"cgroup": ["/"], "duration": 0}, "above 0"),
    ],
)
def test_bad_options_are_refused(options, message, host, tmp_path):
    with pytest.raises(InputError, match=message):
        watch(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_users_file_in_the_way_is_found_before_the_counting(host, tmp_path):
    write(tmp_path / "out/samples.csv", "mine")
    with pytest.raises(InputError, match="in the way"):
        watch(tmp_path / "out", cgroup=["/"])
    assert contents(tmp_path / "out") == {"samples.csv": b"mine"}


@pytest.mark.parametrize(
    ("refused", "message"),
    [("*cycles*", "counts no cycles and instructions"), ("*-G*", "Cgroups need root.*perf said: Access is limited")],
    ids=["no PMU", "no permission"],
)
def test_a_host_that_cannot_count_says_why(refused, message, host, tmp_path):
    perf = tmp_path / "bin/perf"
    refusal = f'case "$*" in {refused}) printf "Error:\\nAccess is limited" >&2; exit 255;; esac\nexec'
    perf.write_text(perf.read_text().replace("exec", refusal))
    with pytest.raises(HostError, match=message):
        watch(tmp_path / "out", cgroup=["pods/web"])
    assert not (tmp_path / "out").exists()


def is_perf_writing(file):
    commands = subprocess.run("cat /proc/[0-9]*/cmdline", shell=True, capture_output=True).stdout
    return bytes(file) in commands


@needs("perf", "cc")
@pytest.mark.skipif(os.geteuid() != 0, reason="perf may refuse anyone but root")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_real_perf_ends_with_us_and_leaves_whole_intervals(number, tmp_path, monkeypatch):
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "pmu.so", HERE / "fake_pmu.c", "-ldl"], check=True)
    wrapper = f'#!/bin/sh\nLD_PRELOAD={tmp_path}/pmu.so exec {shutil.which("perf")} "$@"\n'
    monkeypatch.setenv("PATH", str(write(tmp_path / "bin/perf", wrapper).parent), prepend=os.pathsep)
    (tmp_path / "bin/perf").chmod(0o755)
    napping = [sys.executable, "-Sc", "import time\nwhile True: time.sleep(0.002)"]
    with subprocess.Popen(napping) as target:
        raw = tmp_path / f"out/records/watch-1/pid={target.pid}.csv"
        command = [*TRIMTAB, "watch", "--pid", str(target.pid), "--interval-ms", "20", "--out", tmp_path / "out"]
        try:
            with subprocess.Popen(command, start_new_session=True) as watcher:
                wait_for(lambda: watcher.poll() is not None or (raw.exists() and raw.read_text().count("\n") > 30))
                assert is_perf_writing(raw)
                os.killpg(watcher.pid, number)
            wait_for(lambda: not is_perf_writing(raw))
        finally:
            target.kill()
    assert watcher.returncode == (0 if number == signal.SIGINT else -number)
    samples = pd.read_csv(tmp_path / "out/samples.csv") if number == signal.SIGINT else api.cpi(raw).tables["samples"]
    assert set(samples["scope"]) == {f"pid={target.pid}"}
    assert samples["cpi"].median() == pytest.approx(1, rel=0.2)  # every event counts nanoseconds

"""A counted server with an uncounted client, and that no process outlives its run."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from standins.host import fake_host
from support import campaign, needs, wait_for

from trimtab.errors import HostError
from trimtab.host import perf
from trimtab.host.keeper import reusing_keepers
from trimtab.host.processes import alongside, run, started
from trimtab.measure.running.lifecycle import Service
from trimtab.measure.settings.commands import Client
from trimtab.measure.settings.events import rows_of, total
from trimtab.measure.settings.programs import Program

CPUS = sorted(os.sched_getaffinity(0))
pytestmark = [needs("taskset"), pytest.mark.slow, pytest.mark.skipif(len(CPUS) < 2, reason="it needs two CPUs")]
IDLE = "echo $$ >pid; exec sleep 1000"
IS_UP = ["test", "-s", "pid"]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def sh(script):
    return ["sh", "-c", script]


def is_running(pid_file="pid"):
    try:
        return ") Z " not in Path("/proc", Path(pid_file).read_text().strip(), "stat").read_text()
    except OSError:
        return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def served(server, client, events=(), warmup=0, **settings):
    options = Client(run=client, **settings or {"ready": IS_UP})
    ready = Program("the check", options.ready) if options.ready else None
    service = Service(Program("the server", server), Program("the client", client), ready, options, CPUS[:1], 60)
    with service.up(events, CPUS[-1:]) as process:
        return service.load(process, warmup, meter=None)


def measured(command, **settings):
    commands = {"w": command}
    return campaign(Path.cwd(), workloads=[], commands=commands, repeats=1, retries=0, frequencies="none", **settings)


@needs("perf")
def test_only_the_server_is_counted_and_only_while_the_client_runs():
    os.mkfifo("request")
    os.mkfifo("reply")
    # Touching 4 MiB takes 1,024 page faults, and each of these would add as many again.
    touch = "dd if=/dev/zero of=/dev/null bs=4M count=1 status=none"
    serve = f"while read -r _ <request; do {touch}; echo >reply; done"
    server = sh(f"trap '{touch}; exit' TERM; {touch}; echo $$ >pid; {serve}")
    client = sh(f"{touch}; echo >request; read -r _ <reply")
    rows = rows_of(served(server, client, ["page-faults"], warmup=1).outcome.perf_output)
    assert 1024 < total(rows, rows[0].name) < 2 * 1024


def test_the_client_runs_on_other_cpus_and_its_last_line_is_the_report(tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    report = '{"latency_p99_ms": 2.5, "throughput_per_s": 900, "elapsed_s": 4}'
    client = {"run": sh(f"taskset -cp $$ >cpus; echo starting; echo '{report}'"), "ready": IS_UP, "cpus": CPUS[0]}
    [row] = measured({"run": sh(IDLE), "client": client}).tables["runs"].to_dict("records")
    assert (row["cpi"], row["latency_p99_ms"], row["throughput_per_s"], row["elapsed_s"]) == (1, 2.5, 900, 4)
    assert Path("cpus").read_text().endswith(f": {CPUS[0]}\n")
    assert not is_running()


@pytest.mark.parametrize(
    ("server", "message"),
    [
        (IDLE, r"not ready after 0.3 s \(ready_timeout_s\): nothing listens on port"),
        ("echo $$ >pid; echo bad config; exit 2", "ended before it was ready, with status 2: bad config"),
        ("setsid sleep 1000 & echo $! >pid", "it must stay in the foreground"),
    ],
)
def test_a_server_that_never_gets_ready_is_an_error(server, message):
    with pytest.raises(HostError, match=message):
        served(sh(server), ["true"], port=free_port(), ready_timeout_s=0.3 if server == IDLE else 60)
    assert not is_running()


def test_another_program_on_the_port_is_not_taken_for_the_server():
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(HostError, match="another program listens"):
        served(sh(IDLE), ["true"], port=other.getsockname()[1])


def test_a_server_that_dies_ends_its_client_and_is_the_cause():
    client = {"run": sh("echo $$ >client; kill -KILL $(cat pid); exec sleep 1000"), "ready": IS_UP}
    with pytest.raises(HostError, match=r"no run of w is valid: the server w ended before its client .* status 137"):
        measured({"run": sh(IDLE), "client": client})
    assert not is_running("client")


def test_a_client_that_fails_is_the_cause():
    assert served(sh(IDLE), sh("echo refused >&2; exit 1")).failure == "the client failed with status 1: refused"


def test_a_daemon_without_our_environment_ends_with_its_run():
    assert run(sh(f"env -i setsid sh -c '{IDLE}' & until test -s pid; do sleep 0.01; done"), 60).status == 0
    assert not is_running()


def test_such_a_daemon_ends_after_our_sigkill_too():
    command = ["env", "-i", "setsid", "--fork", "--wait", *sh(IDLE)]
    with subprocess.Popen(
        [sys.executable, "-c", f"from trimtab.host.processes import run; run({command}, 99)"]
    ) as ours:
        wait_for(is_running_with_a_pid)
        ours.send_signal(signal.SIGKILL)
    wait_for(lambda: not is_running(), 60)


def test_daemons_of_commands_that_run_side_by_side_are_stopped_apart():
    def daemon(name):
        return sh(f"env -i setsid --fork sh -c 'echo $$ >{name}; exec sleep 1000'; until test -s {name}; do :; done")

    with started(daemon("first")) as first:
        assert first.finish(60).status == 0
        assert run(daemon("second"), 60).status == 0
        assert (is_running("first"), is_running("second")) == (True, False)
    assert not is_running("first")


@pytest.mark.parametrize(("ending", "variables"), [("exit 1", {}), ("exit 0", {"SLURM_JOB_ID": "1"})])
def test_a_process_that_has_the_mark_but_is_no_descendant_ends_too(ending, variables):
    with started(sh(f"echo $TRIMTAB_PROCESS; {ending}"), variables) as process:
        mark = process.finish(60).stdout.strip()
        step = subprocess.Popen(["sleep", "1000"], env=os.environ | {"TRIMTAB_PROCESS": mark})
    assert step.wait(60) == -signal.SIGKILL


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_command_may_signal_its_own_process_group(number):
    assert run(sh(f"sleep 0.1; kill -{number.value} 0"), 60).status == -number


def test_a_keeper_takes_the_next_command_only_if_the_last_left_nothing():
    with reusing_keepers():
        scripts = ["echo $PPID $A", "echo $PPID $A", "sleep 1000 & echo $PPID $!", "echo $PPID $A"]
        said = [run(sh(script), 60, {"A": str(number)}).stdout.split() for number, script in enumerate(scripts)]
        keepers, words = zip(*said, strict=True)
        assert keepers[0] == keepers[1] == keepers[2] != keepers[3]
        assert (words[0], words[1], words[3]) == ("0", "1", "3")
        assert not Path("/proc", words[2]).exists()
        assert run(sh("sleep 1000"), 0.1).status is None
    assert not any(Path("/proc", keeper).exists() for keeper in keepers)


def test_a_command_that_does_not_start_is_an_error():
    with pytest.raises(HostError, match="cannot start no-such-program: No such file"):
        run(["no-such-program"], 60)
    with pytest.raises(HostError, match="did not start: no memory"), alongside(sh("echo no memory >&2")):
        pass


def is_running_with_a_pid():
    return Path("pid").exists() and Path("pid").read_text().strip() and is_running()


def test_a_server_that_ignores_sigterm_is_killed(monkeypatch):
    monkeypatch.setattr(perf, "GRACE_S", 0.2)
    assert served(sh(f"trap '' TERM; {IDLE}"), ["true"]).failure == ""
    assert not is_running()


@needs("redis-server", "redis-benchmark", "perf")
def test_redis_with_its_benchmark():
    port = free_port()
    client = {
        "run": ["redis-benchmark", "-h", "127.0.0.1", "-p", port, "-t", "get", "-n", 2000, "--csv"],
        "port": port,
        "fields": {"throughput_per_s": 2, "latency_p50_ms": 5, "latency_p99_ms": 7},
    }
    server = ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""]
    [row] = measured({"run": server, "client": client}, events=["task-clock"]).tables["runs"].to_dict("records")
    assert 0 < row["latency_p50_ms"] <= row["latency_p99_ms"]
    assert row["throughput_per_s"] * row["elapsed_s"] >= 2000 * 0.9  # the client ran for at least its requests' time
    assert row["task_clock"] > 0
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_a_program_starts_as_the_user_after_arrow_has_read_a_table(monkeypatch):
    """Arrow keeps a pipe, which it closes in every fork. Changing the user takes such a fork."""
    monkeypatch.setenv("SUDO_UID", "65534")
    script = """
import io, os, pyarrow.csv
from trimtab.host.processes import run
others = [open(os.devnull) for _ in range(20)]
pyarrow.csv.read_csv(io.BytesIO(b"a\\n1\\n"))
print(run(["id", "-u"], 5).stdout, end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "65534\n"

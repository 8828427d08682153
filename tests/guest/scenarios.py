"""Runs as root inside the guest. Each scenario leaves a folder in /job/out, which test_guest.py judges.

Starting Python with trimtab's libraries takes most of a minute there, so each command is a fork of this process.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import traceback
from pathlib import Path

from watch_scenarios import watching

CPU = Path("/sys/devices/system/cpu")
PARANOID = Path("/proc/sys/kernel/perf_event_paranoid")
USER = 1000
LOOP = ["sh", "-c", "i=0; while [ $i -lt 3000 ]; do i=$((i + 1)); done"]
HANG = ["sh", "-c", "[ -e rehearsed ] || exec touch rehearsed; touch hanging; exec sleep 100000"]
ONCE_AT_1_GHZ = ["--frequency", "1.0", "--repeats", "1"]
SMALL = ["--scale", "0.02", "--footprint-mib", "4"]
# In turn, since the emulator's counters also see what the other CPU does meanwhile.
_IN_TURN = f'taskset -c 0 "$@"; taskset -c 1 "$@"; cat {CPU}/cpufreq/policy?/scaling_m??_freq >limits'
ON_EACH_CPU = ["sh", "-c", _IN_TURN, "sh", *LOOP]
COMPILE_ONCE = """#!/bin/sh
[ "$1" = --version ] && exec gcc "$@"
for word; do [ "$before" = -o ] && target=$word; before=$word; done
kept=/tmp/compiled-${target##*/}
[ -e "$kept" ] || { gcc "$@" && cp "$target" "$kept"; } || exit
cp "$kept" "$target"
"""


def compile_once():
    """Every campaign compiles the same built-ins, which is slow on an emulated processor."""
    compiler = Path("/tmp/compile-once")
    compiler.write_text(COMPILE_ONCE)
    compiler.chmod(0o755)
    os.environ["CC"] = str(compiler)


def compile_mpi_without_optimising():
    """Optimising the recorder takes minutes on an emulated processor."""
    compiler = Path("/tmp/compile-quickly")
    compiler.write_text('#!/bin/sh\nexec gcc "$@" -O0\n')
    compiler.chmod(0o755)
    os.environ["MPICH_CC"] = str(compiler)


def cpufreq():
    """Every setting, read without trimtab's help."""
    files = ["boost", *(f"policy*/scaling_{name}" for name in ("governor", "min_freq", "max_freq", "setspeed"))]
    settings = {}
    for path in sorted(path for pattern in files for path in (CPU / "cpufreq").glob(pattern)):
        try:
            settings[str(path.relative_to(CPU / "cpufreq"))] = path.read_text().strip()
        except OSError as error:
            settings[str(path.relative_to(CPU / "cpufreq"))] = error.strerror
    return settings


def set_up(settings):
    for name, value in settings.items():
        (CPU / name).write_text(str(value))
    time.sleep(0.1)


def start(arguments, user=0):
    pid = os.fork()
    if pid:
        return pid
    status = 70
    try:
        for descriptor, name in ((1, "stdout"), (2, "stderr")):
            os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
        os.setgid(user)
        os.setuid(user)
        sys.argv = ["trimtab", *arguments]
        sys.modules["trimtab.cli.main"].main()
    except SystemExit as stopped:
        status = stopped.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def finish(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def measure(*arguments, user=0):
    return {"status": finish(start(["measure", "--out", "out", *arguments], user))}


def from_a_shell():
    with Path("stdout").open("w") as stdout, Path("stderr").open("w") as stderr:
        command = [sys.executable, "-m", "trimtab", "measure", "--frequency", "1.0", "--out", "out", "--", *LOOP]
        return {"status": subprocess.run(command, stdout=stdout, stderr=stderr).returncode}


def interrupted(number):
    pid = start(["measure", "--out", "out", *ONCE_AT_1_GHZ, "--", *HANG])
    while not Path("hanging").exists() and os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
        time.sleep(0.1)
    facts = {"during": cpufreq()}
    os.kill(pid, number)
    facts["status"] = finish(pid)
    if number == signal.SIGKILL:
        facts["killed"] = cpufreq()
        facts["restore_status"] = finish(start(["restore"]))
    time.sleep(1)
    facts["sleepers"] = subprocess.run(["busybox", "pgrep", "-f", "sleep 100000"], capture_output=True).stdout.decode()
    return facts


def scenario(name, action, *arguments, **options):
    folder = Path("/tmp", name)
    folder.mkdir()
    folder.chmod(0o777)
    os.chdir(folder)
    before = cpufreq()
    facts = action(*arguments, **options)
    facts |= {"before": before, "after": cpufreq(), "state_left": Path("/var/tmp/trimtab-cpufreq.json").exists()}
    (folder / "facts.json").write_text(json.dumps(facts))
    shutil.copytree(folder, Path("/job/out", name))


def preload():
    for name in (
        "cli.main",
        "measure.receipts",
        "cli.flags",
        "execute",
        "publish",
        "studies.cpi.run",
        "studies.cpi.findings",
    ):
        __import__(f"trimtab.{name}")


def on_two_cpus():
    events = ["--event", "stall_frontend,inst_retired"]
    return measure(*ONCE_AT_1_GHZ, "--cpus", "0-1", *events, "--", *ON_EACH_CPU)


def recorded(user=0):
    """Only the recording is made here, and the host analyses it. Both ranks take one CPU, whose counts are right."""
    from trimtab.recorder import build
    from trimtab.recorder.launch import launch

    recorder = build.built(["mpicc.mpich"])
    Path("out").mkdir()
    Path("out").chmod(0o777)
    as_user = ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    launcher = ["taskset", "-c", "0", "mpiexec.hydra", "-n", "2", "-genv", "LD_PRELOAD", "/tmp/yielding.so"]
    with Path("stdout").open("wb") as output, Path("stderr").open("wb"):
        return {
            "status": launch(
                [*as_user, *launcher, "/tmp/steps", "count", "12"], recorder, Path("out"), None, output
            ).status
        }


def recording():
    os.environ |= {"UCX_TLS": "self,sysv", "SLEEP_WHILE_WAITING": "1"}
    subprocess.run("busybox ip link set lo up; mkdir -m 1777 /dev/shm", shell=True, check=True)
    subprocess.run("mpicc.mpich -O1 /job/steps.c -o /tmp/steps", shell=True, check=True)
    subprocess.run("gcc -shared -fPIC /job/mpi_preload.c -o /tmp/yielding.so", shell=True, check=True)
    compile_mpi_without_optimising()
    scenario("root", recorded)
    for level in (3, 2):
        PARANOID.write_text(str(level))
        scenario(f"paranoid-{level}", recorded, USER)


def counting():
    scenario("command", from_a_shell)
    preload()
    built_ins = [word for name in ("compute", "chase", "stream", "phased", "service") for word in ("--workload", name)]
    scenario("built-ins", measure, *ONCE_AT_1_GHZ, *SMALL, *built_ins)
    scenario("auto", measure, "--repeats", "1", "--", *LOOP)
    scenario("listed", measure, *(f"--frequency={level}" for level in (0.5, 1.0, 1.5, "turbo")), "--", *LOOP)
    scenario("multiplexing", measure, *ONCE_AT_1_GHZ, *SMALL, "--workload", "compute", "--experiment", "multiplexing")
    scenario("two-cpus", on_two_cpus)

    unpinned = ["--repeats", "1", "--", *LOOP]
    scenario("paranoid-3", measure, *unpinned, user=USER)
    PARANOID.write_text("2")
    scenario("paranoid-2", measure, *unpinned, user=USER)
    through_sudo = [*ONCE_AT_1_GHZ, *SMALL, "--workload", "compute", "--write-command", "sudo -n tee"]
    scenario("sudo-refused", measure, *through_sudo, user=USER)
    Path("/etc/sudoers.d/tee").write_text("user ALL=(root) NOPASSWD: /usr/bin/tee\n")
    scenario("sudo", measure, *through_sudo, user=USER)


def restoring():
    watching(scenario, start, finish)
    set_up({"cpufreq/policy1/scaling_min_freq": 1_000_000})
    scenario("failing", measure, *ONCE_AT_1_GHZ, "--", "false")
    scenario("sigterm", interrupted, signal.SIGTERM)
    scenario("sigkill", interrupted, signal.SIGKILL)

    hosts = {
        "userspace": {"cpufreq/policy1/scaling_governor": "userspace", "cpufreq/policy1/scaling_setspeed": 1_500_000},
        "boost": {"cpufreq/policy1/scaling_governor": "schedutil", "cpufreq/boost": 1},
        "offline": {"cpu1/online": 0},
    }
    for name, settings in hosts.items():
        set_up(settings)
        scenario(name, measure, *ONCE_AT_1_GHZ, "--", *LOOP)
        scenario(f"{name}-sigkill", interrupted, signal.SIGKILL)


def measuring():
    compile_once()
    counting()
    restoring()


if __name__ == "__main__":
    {"measuring": measuring, "recording": recording}[sys.argv[1]]()

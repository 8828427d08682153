"""`trimtab watch` on a real process and a real cgroup. Runs inside the guest, as a part of scenarios.py."""

import os
import signal
import subprocess
import time
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup/pods/web")
USER = 1000
WATCH = ["watch", "--interval-ms", "10", "--out", "out"]
# It waits until it is told, since a busy processor is slow to emulate.
SPIN_WHEN_TOLD = ["sh", "-c", "read _; while :; do :; done"]


def wait_for_an_interval(pid, *files):
    def has_interval(name):
        file = Path("out/records/watch-1", name)
        return file.exists() and ";" in file.read_text()

    while not all(map(has_interval, files)) and not os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
        time.sleep(0.02)


def one_ends_and_then_sigterm(start, finish):
    CGROUP.mkdir(parents=True)
    alone, contained = (subprocess.Popen(SPIN_WHEN_TOLD, stdin=subprocess.PIPE) for _ in range(2))
    (CGROUP / "cgroup.procs").write_text(str(contained.pid))
    pid = start([*WATCH, "--pid", str(alone.pid), "--cgroup", str(CGROUP), "--cgroup", "/init.scope"])
    wait_for_an_interval(pid, f"pid={alone.pid}.csv", "cgroups.csv")
    for worker in (contained, alone):
        os.write(worker.stdin.fileno(), b"go\n")
        time.sleep(0.3)
        worker.kill()
        worker.wait()
    CGROUP.rmdir()
    time.sleep(0.1)
    os.kill(pid, signal.SIGTERM)
    status = finish(pid)
    left = subprocess.run(["busybox", "pgrep", "-x", "perf"], capture_output=True).stdout.decode()
    return {"status": status, "pid": alone.pid, "perfs_left": left}


def without_permission(start, finish):
    paranoid = Path("/proc/sys/kernel/perf_event_paranoid")
    before = paranoid.read_text()
    paranoid.write_text("2")
    status = finish(start([*WATCH, "--cgroup", "/init.scope", "--duration", "0.1"], USER))
    paranoid.write_text(before)
    return {"status": status}


def watching(scenario, start, finish):
    empty = Path("/sys/fs/cgroup/init.scope")
    empty.mkdir()
    # The emulated CPUs take long turns. A process on the other one would go on between perf's reads of two counters.
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {0})
    scenario("watch", one_ends_and_then_sigterm, start, finish)
    os.sched_setaffinity(0, cpus)
    scenario("watch-refused", without_permission, start, finish)
    empty.rmdir()
    CGROUP.parent.rmdir()

"""Stands in for `sudo tee` and for the kernel behind it: it refuses, clamps and switches as each driver does.

What sysfs does not show lies in files whose names start with a dot: a policy's requested limits, and `.turbo`, which is
what the processor does whatever the flags say; and `.cap`, a thermal limit.
The write whose number is in the file STANDIN_FAIL_AT fails, once.
"""

import os
import sys
from pathlib import Path

BASE_KHZ = 2_400_000
TURBO_KHZ = 3_000_000
SHOWS_TURBO_IN_CPUINFO = ("amd-pstate", "amd-pstate-epp", "cppc_cpufreq")


def read(path):
    return path.read_text().strip() if path.exists() else None


def put(path, value):
    path.write_text(f"{value}\n")


def apply_limits(policy):
    driver = read(policy / "scaling_driver")
    top = TURBO_KHZ if read(policy / ".turbo") == "1" else BASE_KHZ
    if driver in SHOWS_TURBO_IN_CPUINFO:
        put(policy / "cpuinfo_max_freq", top)
    if driver == "acpi-cpufreq":  # its turbo lies above the table, out of the limits' sight
        top = int(read(policy / "cpuinfo_max_freq"))
    top = min(top, int(read(policy / ".cap") or top))
    for name in ("scaling_min_freq", "scaling_max_freq"):
        put(policy / name, min(top, int(read(policy / f".{name}"))))


def switch_turbo(policies, value):
    for policy in policies:
        put(policy / ".turbo", value)
        if (policy / "boost").exists():
            put(policy / "boost", value)
        apply_limits(policy)


def refusal(path, value):
    policy = path.parent
    if path.name == "scaling_min_freq" and int(value) > int(read(policy / ".scaling_max_freq")):
        return "Invalid argument: the minimum is above the maximum"
    if path.name == "scaling_max_freq" and int(value) < int(read(policy / ".scaling_min_freq")):
        return "Invalid argument: the maximum is below the minimum"
    if path.name == "energy_performance_preference" and read(policy / "scaling_governor") == "performance":
        return "Device or resource busy"
    if path.name == "scaling_setspeed" and read(policy / "scaling_governor") != "userspace":
        return "Invalid argument: the governor is not userspace"
    if path.name == "boost" and read(policy.parent / "boost") == "0":
        return "Invalid argument: boost is off for the whole host"
    return None


def store(path, value):
    folder = path.parent
    changed = read(path) != value
    put(path, value)
    if path.name in ("scaling_min_freq", "scaling_max_freq"):
        put(folder / f".{path.name}", value)
        apply_limits(folder)
    elif path.name == "no_turbo":
        switch_turbo(folder.parent.glob("cpufreq/policy*"), 1 - int(value))
        if int(value):
            put(folder / "min_perf_pct", min(int(read(folder / "min_perf_pct")), BASE_KHZ * 100 // TURBO_KHZ))
    elif path.name == "boost" and changed:
        switch_turbo(folder.glob("policy*") if folder.name == "cpufreq" else [folder], value)
    elif value == "performance" and (folder / "energy_performance_preference").exists():
        put(folder / "energy_performance_preference", "performance")


if __name__ == "__main__":
    countdown = Path(os.environ.get("STANDIN_FAIL_AT", "/nonexistent"))
    if countdown.exists():
        put(countdown, int(read(countdown)) - 1)
        if read(countdown) == "0":
            sys.exit("Input/output error")
    target, text = Path(sys.argv[1]), sys.stdin.read().strip()
    if cause := refusal(target, text):
        sys.exit(cause)
    store(target, text)

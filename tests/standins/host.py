"""A temporary sysfs tree for each kind of host, and the stand-in for perf on PATH.

Every host has a base frequency of 2.4 GHz and a turbo of 3, and says so in its own way or not at all.
"""

import os
import sys
from pathlib import Path

from standins import driver as kernel
from support import write

from trimtab.errors import HostError
from trimtab.host.sysfs import Sysfs

HERE = Path(__file__).parent
STRICT_DRIVER = [sys.executable, "-S", str(HERE / "driver.py")]
_COMMON = {
    "cpuinfo_min_freq": 1200000,
    "cpuinfo_max_freq": 3000000,
    "scaling_min_freq": 1300000,
    "scaling_max_freq": 2900000,
    "scaling_available_governors": "userspace performance schedutil",
    "scaling_governor": "schedutil",
    ".turbo": 1,
}
_ACTIVE = {
    "scaling_available_governors": "performance powersave",
    "scaling_governor": "powersave",
    "energy_performance_preference": "balance_power",
}
_USERSPACE = {"scaling_governor": "userspace", "scaling_setspeed": 1500000}
_NO_TURBO = {"../../intel_pstate/no_turbo": 0, "../../intel_pstate/min_perf_pct": 40}
_BOOST = {"../boost": 1}
_ACPI = _BOOST | {
    "scaling_available_frequencies": "2401000 2400000 1800000 1200000 ",
    "cpuinfo_max_freq": 2401000,
    "scaling_max_freq": 2401000,
}
DRIVERS = {
    "acpi-cpufreq": _ACPI,
    "intel_pstate": _ACTIVE | _NO_TURBO | {"base_frequency": 2400000},
    "intel_cpufreq": _USERSPACE | _NO_TURBO,  # a Xeon without HWP, which states its base frequency nowhere
    "amd-pstate": _BOOST | {"boost": 1, "cpuinfo_min_freq": 400000},
    "amd-pstate-epp": _ACTIVE | {"boost": 1},
    "cppc_cpufreq": _USERSPACE | _BOOST | {"scaling_available_governors": "userspace schedutil"},
}
_WITH_CPPC = ("amd-pstate", "amd-pstate-epp", "cppc_cpufreq")
_PROCESSORS = {
    "acpi-cpufreq": "no-ref-cycles",
    "amd-pstate": "no-ref-cycles rounds-up",
    "cppc_cpufreq": "no-ref-cycles no-mperf no-branch-misses",
}


def fake_host(folder, monkeypatch, driver="intel_pstate", behaviour="", every_cpu=False, **files):
    """Every real CPU has an SMT sibling, with a policy of its own except under cppc. Returns the tree.

    Only the last CPU has cpufreq, unless `every_cpu` is set.
    `behaviour` is for perf.py, and `files` replace those of each policy.
    """
    tree = folder / "sys"
    root = tree / "devices/system/cpu"
    cpus = sorted(os.sched_getaffinity(0))
    measured = cpus[-1]
    for cpu in cpus:
        write(root / f"cpu{cpu}/topology/thread_siblings_list", f"{cpu},{cpu + 5000}\n")
        write(root / f"cpu{cpu}/thermal_throttle/core_throttle_count", "0\n")
        if driver in _WITH_CPPC:
            write(root / f"cpu{cpu}/acpi_cppc/nominal_freq", "2400\n")
    covered = [f"{measured} {measured + 5000}"] if driver == "cppc_cpufreq" else [measured, measured + 5000]
    if every_cpu:
        covered += cpus[:-1]
    for number, related in enumerate(covered if driver else []):
        policy = _COMMON | DRIVERS[driver] | {"scaling_driver": driver, "related_cpus": related} | files
        policy |= {f".{name}": policy[name] for name in ("scaling_min_freq", "scaling_max_freq")}
        for name, value in policy.items():
            write((root / f"cpufreq/policy{number}" / name).resolve(), f"{value}\n")
    if "hybrid" in behaviour:
        write(tree / "bus/event_source/devices/cpu_core/cpus", f"{measured}\n")
    write(folder / "bin/perf", f'#!/bin/sh\nexec "{sys.executable}" -S "{HERE / "perf.py"}" "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TRIMTAB_SYSFS", str(tree))
    monkeypatch.setenv("STANDIN", f"{behaviour} {_PROCESSORS.get(driver, '')}")
    return tree


def strict_writes(monkeypatch):
    """Pass this process's writes to driver.py as STRICT_DRIVER does, without starting a process for each."""

    def write_to_kernel(sysfs, name, value):
        if cause := kernel.refusal(sysfs.root / name, str(value)):
            raise HostError(cause)
        kernel.store(sysfs.root / name, str(value))

    monkeypatch.setattr(Sysfs, "write", write_to_kernel)

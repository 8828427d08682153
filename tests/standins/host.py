"""A temporary sysfs tree for each cpufreq driver, and the stand-ins on PATH."""

import os
import sys
from pathlib import Path

from support import write

HERE = Path(__file__).parent
STRICT_DRIVER = [sys.executable, "-S", str(HERE / "driver.py")]
_GENERIC = {"scaling_available_governors": "userspace performance schedutil", "scaling_governor": "schedutil"}
_ACTIVE = {
    "scaling_available_governors": "performance powersave",
    "scaling_governor": "powersave",
    "energy_performance_preference": "balance_power",
}
_NO_TURBO, _BOOST = {"../../intel_pstate/no_turbo": 0}, {"../boost": 1}
DRIVERS = {
    "acpi-cpufreq": _GENERIC | _BOOST | {"scaling_available_frequencies": "2401000 2400000 1800000 1200000 "},
    "intel_pstate": _ACTIVE | _NO_TURBO | {"base_frequency": 2400000},
    "intel_cpufreq": _GENERIC
    | _NO_TURBO
    | {"base_frequency": 2400000, "scaling_governor": "userspace", "scaling_setspeed": 1500000},
    "amd-pstate": _GENERIC | _BOOST | {"boost": 1},
    "amd-pstate-epp": _ACTIVE | {"boost": 1},
    "cppc_cpufreq": _GENERIC
    | _BOOST
    | {
        "scaling_available_governors": "userspace schedutil",
        "scaling_governor": "userspace",
        "scaling_setspeed": 1500000,
    },
}


def fake_host(folder, monkeypatch, driver="intel_pstate", behaviour=""):
    """Every real CPU has an SMT sibling, with a policy of its own except under cppc. Returns the tree."""
    tree, cpus = folder / "sys", sorted(os.sched_getaffinity(0))
    root, measured = tree / "devices/system/cpu", cpus[-1]
    for cpu in cpus:
        write(root / f"cpu{cpu}/topology/thread_siblings_list", f"{cpu},{cpu + 5000}\n")
        write(root / f"cpu{cpu}/thermal_throttle/core_throttle_count", "0\n")
        write(root / f"cpu{cpu}/acpi_cppc/nominal_freq", "2400\n")
    limits = {
        "cpuinfo_min_freq": 1200000,
        "cpuinfo_max_freq": 3000000,
        "scaling_min_freq": 1300000,
        "scaling_max_freq": 2900000,
    }
    covered = [f"{measured} {measured + 5000}"] if driver == "cppc_cpufreq" else [measured, measured + 5000]
    for number, related in enumerate(covered if driver else []):
        for name, value in (limits | DRIVERS[driver] | {"scaling_driver": driver, "related_cpus": related}).items():
            write((root / f"cpufreq/policy{number}" / name).resolve(), f"{value}\n")
    if "hybrid" in behaviour:
        write(tree / "devices/cpu_core/cpus", f"{measured}\n")
    write(folder / "bin/perf", f'#!/bin/sh\nexec "{sys.executable}" -S "{HERE / "perf.py"}" "$@"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("TRIMTAB_SYSFS", str(tree))
    monkeypatch.setenv("STANDIN", behaviour)
    return tree

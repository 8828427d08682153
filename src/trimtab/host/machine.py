"""What this host is, and which of its CPUs to use."""

import os
import platform
import re
from collections.abc import Iterable
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host.sysfs import CPU, Sysfs
from trimtab.model.host import Host


def host_name() -> str:
    return os.environ.get("SLURMD_NODENAME") or platform.node()


def siblings(sysfs: Sysfs, cpu: int) -> set[int]:
    return sysfs.cpus(f"{CPU}/cpu{cpu}/topology/thread_siblings_list") | {cpu}


def refuse_forbidden(cpus: Iterable[int]) -> None:
    allowed = os.sched_getaffinity(0)
    for cpu in cpus:
        if cpu not in allowed:
            raise HostError(f"CPU {cpu} is not one that this process may use: {sorted(allowed)}")


def choose_cpu(sysfs: Sysfs, asked: int | None, avoiding: Iterable[int] = ()) -> int:
    if asked is not None:
        refuse_forbidden([asked])
        return asked
    allowed = os.sched_getaffinity(0).difference(avoiding) or os.sched_getaffinity(0)
    performance_cores = allowed & _core_pmus(sysfs).get("cpu_core", set())
    return max(performance_cores or allowed, key=lambda cpu: (sysfs.number(f"{CPU}/cpu{cpu}/cpu_capacity") or 0, cpu))


def _core_pmus(sysfs: Sysfs) -> dict[str, set[int]]:
    """Return the CPUs of each PMU that counts on cores. Other PMUs have a `cpumask` file in place of `cpus`."""
    files = [*sysfs.names("bus/event_source/devices/*/cpus"), *sysfs.names("devices/cpu_*/cpus")]
    return {Path(file).parent.name: sysfs.cpus(file) for file in files}


def core_type(sysfs: Sysfs, cpu: int) -> str:
    """Return the PMU of `cpu` on a processor with several core types, and otherwise empty."""
    pmus = _core_pmus(sysfs)
    if len(pmus) < 2 and "cpu_core" not in pmus:
        return ""
    return next((name for name, cpus in pmus.items() if cpu in cpus), "")


def whole_cores(sysfs: Sysfs, cpus: Iterable[int]) -> set[int]:
    return {sibling for cpu in cpus for sibling in siblings(sysfs, cpu)}


def neighbours(sysfs: Sysfs, cpu: int, in_use: Iterable[int]) -> list[int]:
    """Return one CPU on each core of the socket of `cpu` that has none in use."""

    def socket(one: int) -> int | None:
        return sysfs.number(f"{CPU}/cpu{one}/topology/physical_package_id")

    chosen = []
    taken = whole_cores(sysfs, in_use)
    for other in sorted(os.sched_getaffinity(0), reverse=True):
        if other not in taken and socket(other) == socket(cpu):
            chosen.append(other)
            taken |= siblings(sysfs, other)
    return chosen


def last_level_cache_mib(sysfs: Sysfs, cpu: int) -> float:
    """Return the size of the CPU's largest cache, or 0 if the kernel gives none. It writes them as in `32768K`."""
    sizes = (sysfs.read(name) or "0" for name in sysfs.names(f"{CPU}/cpu{cpu}/cache/index*/size"))
    return max((int(size.removesuffix("K")) for size in sizes), default=0) / 1024


def throttle_counters(sysfs: Sysfs, cpus: Iterable[int]) -> list[str]:
    return [name for cpu in cpus for name in sysfs.names(f"{CPU}/cpu{cpu}/thermal_throttle/*_throttle_count")]


def kernel_setting(name: str) -> str | None:
    return Sysfs(Path("/proc/sys/kernel")).read(name)


def describe(sysfs: Sysfs, cpu: int) -> Host:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^(?:model name|CPU part|cpu)\s*: (.*)", cpuinfo, re.MULTILINE)
    patterns = [
        f"{CPU}/cpu{cpu}/cpufreq/scaling_[dgm]*",
        f"{CPU}/cpu{cpu}/cpufreq/energy_performance_preference",
        f"{CPU}/cpufreq/boost",
        f"{CPU}/*_pstate/[mns]*",
        f"{CPU}/intel_uncore_frequency/*/*_freq_khz",
        "kernel/mm/transparent_hugepage/enabled",
    ]
    return Host(
        name=host_name(),
        cpu_model=model[1] if model else platform.processor(),
        architecture=platform.machine(),
        kernel=platform.release(),
        cpus=os.cpu_count(),
        cpu=cpu,
        siblings=sorted(siblings(sysfs, cpu)),
        flags=[flag for flag in ("constant_tsc", "nonstop_tsc", "hypervisor") if f" {flag}" in cpuinfo],
        clocksource=sysfs.read("devices/system/clocksource/clocksource0/current_clocksource"),
        perf_event_paranoid=kernel_setting("perf_event_paranoid"),
        nmi_watchdog=kernel_setting("nmi_watchdog"),
        load_average=os.getloadavg()[0],
        sysfs={name: sysfs.read(name) for pattern in patterns for name in sysfs.names(pattern)},
    )

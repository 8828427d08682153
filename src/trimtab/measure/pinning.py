"""Choosing frequency levels and holding them, through sysfs or through Slurm."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from trimtab.config.measuring import Measuring
from trimtab.errors import HostError
from trimtab.host.cpufreq import Cpufreq
from trimtab.host.guard import restoring
from trimtab.host.sysfs import Sysfs

TURBO, UNPINNED = "turbo", "unpinned"
Level = float | str


class Pinner:
    def __init__(self, sysfs: Sysfs, cpu: int, settings: Measuring) -> None:
        self.settings = settings
        self.cpufreq = Cpufreq(sysfs, cpu, settings.pin_all_cpus)
        self.method, self.obstacle = self._method()
        self._current: Level = UNPINNED
        self.base_ghz: float | None = None  # the highest without turbo, known after `levels`
        if self.method is None and isinstance(settings.frequencies, list):
            raise HostError(f"the config asks for frequencies, but {self.obstacle}")

    def _method(self) -> tuple[str | None, str]:
        if self.settings.frequencies == "none":
            return None, "the config says frequencies: none"
        if not self.cpufreq.policies:
            return None, "this host has no cpufreq driver; virtual machines seldom do"
        if self.cpufreq.writable():
            return "sysfs", ""
        if "SLURM_JOB_ID" in os.environ and shutil.which("srun"):
            return "slurm", ""
        return None, "cpufreq is not writable: set write_command: [sudo, -n, tee], or run as root or under Slurm"

    @contextmanager
    def active(self) -> Iterator[None]:
        with restoring(self.cpufreq.sysfs, self.cpufreq.snapshot()) if self.method == "sysfs" else nullcontext():
            yield

    def levels(self) -> list[Level]:
        """Call while active. Every level is tried, so that one that cannot be pinned fails before any run."""
        if self.method is None:
            return [UNPINNED]
        has_turbo = self.method == "sysfs" and self.cpufreq.set_turbo(True)
        if self.method == "sysfs":
            self.cpufreq.set_turbo(False)
        offered = [khz / 1e6 for khz in self.cpufreq.frequencies_khz()]
        asked, self.base_ghz = self.settings.frequencies, offered[-1]
        if isinstance(asked, list):
            levels = [self._checked(level, offered, has_turbo) for level in asked]
        else:
            count = self.settings.levels
            levels = [offered[round(at * (len(offered) - 1) / (count - 1))] for at in range(count)]
            levels += [TURBO] * has_turbo
        for level in levels:
            self.hold(level)
        return list(dict.fromkeys(levels))

    def _checked(self, level: Level, offered: list[float], has_turbo: bool) -> Level:
        if isinstance(level, str):
            if not has_turbo:
                raise HostError("cannot run at turbo: this host has no turbo switch that trimtab may write")
            return level
        nearest = min(offered, key=lambda ghz: abs(ghz - level))
        if abs(nearest / level - 1) > 0.01:
            choices = ", ".join(f"{ghz:g}" for ghz in offered)
            raise HostError(f"cannot pin {level:g} GHz: without turbo, {self.cpufreq.driver} offers {choices}")
        return nearest

    def hold(self, level: Level) -> list[str]:
        """Go to `level`. Returns what to put before a command that is to run at it."""
        khz = None if isinstance(level, str) else round(level * 1e6)
        if self.method == "slurm":
            cpus = len(os.sched_getaffinity(0))
            step = ["--overlap", "--nodes=1", "--ntasks=1", f"--cpus-per-task={cpus}"]
            return ["srun", *step, f"--cpu-freq={khz}-{khz}:performance"]
        if self.method == "sysfs":
            # Written for every run, since a daemon such as tuned may have changed it.
            self.cpufreq.pin(khz)
            time.sleep(self.settings.settle_s if level != self._current else 0)
            self._current = level
        return []

"""Holding a frequency level, through sysfs or through Slurm."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from trimtab.errors import HostError
from trimtab.host.cpufreq import Cpufreq
from trimtab.host.guard import restoring
from trimtab.host.launchers import is_in_a_slurm_job
from trimtab.host.slurm import step_at
from trimtab.host.sysfs import Sysfs
from trimtab.measure.running.probe import Probe
from trimtab.measure.settings.options import Measuring
from trimtab.measure.settings.plan import Level, PinnedBy
from trimtab.model.counts import UNPINNED, falls_short_of_turbo


class Pinner:
    """Holds frequency levels. `method` is how it pins; where that is None, `obstacle` says why."""

    def __init__(self, sysfs: Sysfs, probe: Probe, settings: Measuring, cpus: Sequence[int] = ()) -> None:
        self.probe = probe
        self.settings = settings
        self.cpus = list(cpus) or [probe.cpu]
        self.cpufreq = Cpufreq(sysfs, probe.cpu, settings.pin_all_cpus, cpus)
        self.method, self.obstacle = self._method()
        self._current: Level = UNPINNED
        if self.method is None and isinstance(settings.frequencies, list):
            raise HostError(f"frequencies were asked for, but {self.obstacle}")
        if self.method == "sysfs" and sysfs.write_command:
            self.cpufreq.check_write_command()

    def _method(self) -> tuple[PinnedBy | None, str]:
        if self.settings.frequencies == "none":
            return None, "none was asked for (--frequency, or frequencies in a config)"
        if not self.cpufreq.policies:
            return None, "this host has no cpufreq driver to set the clock with; virtual machines seldom do"
        if self.cpufreq.without_policy:
            return None, f"CPU {self.cpufreq.without_policy[0]} has no cpufreq policy"
        if self.cpufreq.writable():
            return "sysfs", ""
        if is_in_a_slurm_job():
            return "slurm", ""
        return None, (
            "cpufreq is not writable: run as root or under Slurm, or give --write-command 'sudo -n tee' "
            "(in a config, write_command: [sudo, -n, tee])"
        )

    def give_up(self, obstacle: str) -> None:
        self.method = None
        self.obstacle = obstacle

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put back, when the block ends, whatever was held inside it."""
        if self.method != "sysfs":
            yield
            return
        self._current = UNPINNED
        snapshot = self.cpufreq.snapshot(self._turbo_is_on_despite_its_flags)
        with restoring(self.cpufreq.sysfs, snapshot, lambda: self.cpufreq.hidden_requests(snapshot)):
            yield

    @cached_property
    def _turbo_is_on_despite_its_flags(self) -> bool:
        if not self.cpufreq.boost_flags_disagree():
            return False
        if self.probe.method.basis == "counted" and self.cpufreq.lets_load_reach_the_top():
            base_ghz = self.cpufreq.frequencies_khz()[-1] / 1e6
            return not falls_short_of_turbo(self.probe.trial().counts.achieved_ghz, base_ghz)
        # The counters cannot tell, and only this driver is known to leave the flags unset.
        return self.cpufreq.driver == "acpi-cpufreq"

    def hold(self, level: Level) -> list[str]:
        """Go to `level`, and return what to put before a command that is to run at it."""
        khz = None if isinstance(level, str) else round(level * 1e6)
        if self.method == "slurm":
            return step_at(khz)
        if self.method == "sysfs":
            # Written for every run, since a daemon such as tuned may have changed it.
            self.cpufreq.pin(khz)
            if level != self._current:
                time.sleep(self.settings.settle_s)
            self._current = level
        return []

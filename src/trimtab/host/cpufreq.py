"""Pinning a CPU's frequency through cpufreq, and putting back what was there."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress

from trimtab.errors import HostError
from trimtab.host.machine import whole_cores
from trimtab.host.sysfs import CPU, Sysfs

NO_TURBO = f"{CPU}/intel_pstate/no_turbo"
MIN_PERF = f"{CPU}/intel_pstate/min_perf_pct"  # switching turbo off lowers it, and nothing raises it again
BOOST = f"{CPU}/cpufreq/boost"
POLICIES = f"{CPU}/cpufreq/policy*"
APPLY_DELAY_S = 0.05  # the kernel applies a limit as deferred work
APPLY_TIMEOUT_S = 2.0
STEP_KHZ = 100_000
_SAME_STEP_KHZ = 10_000  # firmware states a base of 2.4 GHz as 2,401 MHz, too

Snapshot = dict[str, str]
"""The value of each file that pinning may change, in the order in which they are restored."""


class ClampedError(HostError):
    """The kernel took a limit, and then kept another."""

    def __init__(self, message: str, kept_khz: int) -> None:
        super().__init__(message)
        self.kept_khz = kept_khz


class Cpufreq:
    """The policies that set the clocks of some CPUs: their own, their siblings', and their hardware domains'.

    What the host offers is read from the policy of `cpu`.
    """

    def __init__(self, sysfs: Sysfs, cpu: int, all_cpus: bool = False, others: Sequence[int] = ()) -> None:
        self.sysfs = sysfs
        self.cpu = cpu
        covers = {
            policy: sysfs.cpus(f"{policy}/related_cpus")
            for policy in sysfs.names(POLICIES)
            if sysfs.read(f"{policy}/scaling_max_freq")  # an offline CPU's policy refuses reads
        }
        self.own = next((policy for policy, cpus in covers.items() if cpu in cpus), "")
        measured = {cpu, *others}
        self.measured_policies = [policy for policy, cpus in covers.items() if cpus & measured]
        self.without_policy = sorted(measured.difference(*covers.values()))
        domain = whole_cores(sysfs, measured)
        for policy in self.measured_policies:
            domain |= sysfs.cpus(f"{policy}/freqdomain_cpus")
        self.policies = [policy for policy, cpus in covers.items() if self.own and (all_cpus or cpus & domain)]
        self.driver = sysfs.read(f"{self.own}/scaling_driver")

    def _khz(self, file: str) -> int:
        """Read a frequency from the CPU's own policy, or return 0 if that lacks the file."""
        return self.sysfs.number(f"{self.own}/{file}") or 0

    def writable(self) -> bool:
        return bool(self.policies) and self.sysfs.can_write(f"{self.own}/scaling_max_freq")

    def check_write_command(self) -> None:
        """Write the governor that is set already: that changes nothing, and fails if the command may not write."""
        governor = f"{self.own}/scaling_governor"
        self.sysfs.write(governor, self.sysfs.read(governor))

    def snapshot(self, turbo_is_on: bool = False) -> Snapshot:
        """Return the values that pinning may change.

        Take it before turbo goes off, which lowers the limits that are read.
        `turbo_is_on` overrules the policies' flags; see `boost_flags_disagree`.
        """
        flags = self.sysfs.names(f"{POLICIES}/boost")
        names = [NO_TURBO, MIN_PERF, BOOST, *flags]
        for policy in self.policies:
            # `performance` refuses a change of preference, so the governor goes back first.
            files = ["scaling_governor", "energy_performance_preference", "scaling_max_freq", "scaling_min_freq"]
            if self.sysfs.read(f"{policy}/scaling_governor") == "userspace":
                files.append("scaling_setspeed")
            names += [f"{policy}/{file}" for file in files]
        # Some drivers reset every policy's limits when turbo is switched.
        others = [policy for policy in self.sysfs.names(POLICIES) if policy not in self.policies]
        names += [f"{policy}/scaling_{end}_freq" for policy in others for end in ("max", "min")]
        values = {name: value for name in names if (value := self.sysfs.read(name))}
        if turbo_is_on:
            values |= {name: "1" for name in flags if name in values}
        return values

    def hidden_requests(self, snapshot: Snapshot) -> Snapshot:
        """Return the upper limits that were asked for, where sysfs showed others. It changes turbo and the limits.

        sysfs shows a limit as no_turbo or a thermal cap lowers it. Written back, that value would outlast them.
        """
        # The other drivers' switches leave the limits alone or overwrite the requests, so they hide none.
        if self.sysfs.number(NO_TURBO):
            self.set_turbo(True)
            time.sleep(APPLY_DELAY_S)
        requests = {f"{policy}/scaling_max_freq": self._requested_max_khz(policy) for policy in self.policies}
        return {name: str(khz) for name, khz in requests.items() if name in snapshot and khz > int(snapshot[name])}

    def _requested_max_khz(self, policy: str) -> int:
        files = ("cpuinfo_min_freq", "cpuinfo_max_freq", "scaling_max_freq")
        low, high, shown = (self.sysfs.number(f"{policy}/{file}") or 0 for file in files)
        if shown >= high:
            return shown
        # Closed first, so that a limit which is slow to apply is not taken for one that stays.
        is_open = (shown == low or self._moves_limit(policy, low, low)) and self._moves_limit(policy, low, high)
        # A limit that is back where it was is held there by something other than its request.
        return high if is_open and self.sysfs.number(f"{policy}/scaling_max_freq") == shown else shown

    def _moves_limit(self, policy: str, low: int, high: int) -> bool:
        """Write the limits, and return whether the upper one then changes."""
        before = self.sysfs.read(f"{policy}/scaling_max_freq")
        _write_limits(self.sysfs, policy, low, high)
        deadline = time.monotonic() + APPLY_TIMEOUT_S
        while self.sysfs.read(f"{policy}/scaling_max_freq") == before:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def boost_flags_disagree(self) -> bool:
        """Return whether the host's boost switch is on while every policy's is off.

        Either someone switched them all off, or the kernel never set them, as with acpi-cpufreq from Linux 6.6 to 6.9.
        Then turbo is on, and writing the zeros back would end it.
        """
        flags = {self.sysfs.read(name) for name in self.sysfs.names(f"{POLICIES}/boost")}
        return self.sysfs.read(BOOST) == "1" and flags - {None} == {"0"}

    def lets_load_reach_the_top(self) -> bool:
        """Return whether, as things stand, neither the governor nor a limit would keep a busy CPU out of turbo."""
        governor = self.sysfs.read(f"{self.own}/scaling_governor")
        is_capped = self._khz("scaling_max_freq") < self.frequencies_khz()[-1]
        return governor in ("performance", "schedutil", "ondemand") and not is_capped

    def set_turbo(self, on: bool) -> bool:
        """Switch turbo, and return whether that worked. Firmware may forbid it; each run's counters tell anyway."""
        if self.sysfs.read(NO_TURBO):
            switches = {NO_TURBO: int(not on)}
        else:
            switches = dict.fromkeys([BOOST, *(f"{policy}/boost" for policy in self.policies)], int(on))
        switches = {name: value for name, value in switches.items() if self.sysfs.read(name)}
        for name, value in switches.items():
            with suppress(HostError):
                _write_if_different(self.sysfs, name, str(value))
        return bool(switches) and all(self.sysfs.number(name) == value for name, value in switches.items())

    def _listed_khz(self) -> list[int]:
        listed = sorted(map(int, (self.sysfs.read(f"{self.own}/scaling_available_frequencies") or "").split()))
        # ACPI lists turbo as the base frequency plus 1 MHz.
        if len(listed) > 1 and listed[-1] - listed[-2] == 1000:
            return listed[:-1]
        return listed

    def base_khz(self) -> int | None:
        """Return the highest frequency without turbo, where the host states it. cpuinfo_max_freq changes with turbo."""
        nominal_mhz = self.sysfs.number(f"{CPU}/cpu{self.cpu}/acpi_cppc/nominal_freq") or 0
        return max(self._listed_khz(), default=0) or self._khz("base_frequency") or 1000 * nominal_mhz or None

    def highest_kept_khz(self) -> int:
        """Ask for the maximum, and read what the kernel makes of it. With turbo off, that is the base frequency."""
        _write_limits(self.sysfs, self.own, self._khz("cpuinfo_min_freq"), self._khz("cpuinfo_max_freq"))
        time.sleep(APPLY_DELAY_S)
        return self._khz("scaling_max_freq")

    def frequencies_khz(self, ceiling_khz: int | None = None) -> list[int]:
        """Return what the host offers without turbo, in rising order, as far as its files and `ceiling_khz` tell."""
        if listed := self._listed_khz():
            return listed
        low = self._khz("cpuinfo_min_freq") or STEP_KHZ
        high = min(filter(None, [self.base_khz(), self._khz("cpuinfo_max_freq"), ceiling_khz]), default=low)
        first_step = math.ceil(low / STEP_KHZ) * STEP_KHZ
        steps = list(range(first_step, high + 1, STEP_KHZ))
        return steps if steps and high - steps[-1] < _SAME_STEP_KHZ else [*steps, high]

    def takes(self, khz: int, highest_khz: int) -> bool:
        """Return whether `khz` can be asked for though it is no step. Only Intel's drivers and tables have steps."""
        has_steps = bool(self._listed_khz()) or (self.driver or "").startswith("intel_")
        return not has_steps and self._khz("cpuinfo_min_freq") <= khz <= highest_khz

    def pin(self, khz: int | None) -> None:
        """Pin every policy to `khz`, or for None run as fast as turbo allows."""
        self.set_turbo(khz is None)
        for policy in self.policies:
            governors = (self.sysfs.read(f"{policy}/scaling_available_governors") or "").split()
            if "performance" in governors:
                _write_if_different(self.sysfs, f"{policy}/scaling_governor", "performance")
            target = khz or self.sysfs.number(f"{policy}/cpuinfo_max_freq") or 0
            _write_limits(self.sysfs, policy, target, target)
            if self.sysfs.read(f"{policy}/scaling_governor") == "userspace":
                self.sysfs.write(f"{policy}/scaling_setspeed", target)
        if khz is not None:
            for policy in self.measured_policies:
                self._await_limits(policy, khz)

    def _await_limits(self, policy: str, khz: int) -> None:
        """Wait until the limits read `khz`. The kernel accepts any limit, clamps it, and applies it later."""
        deadline = time.monotonic() + APPLY_TIMEOUT_S
        while True:
            low = self.sysfs.number(f"{policy}/scaling_min_freq") or 0
            high = self.sysfs.number(f"{policy}/scaling_max_freq") or 0
            if abs(low - khz) <= khz / 100 and abs(high - khz) <= khz / 100:
                return
            if time.monotonic() > deadline:
                kept = f"{self.driver} keeps its limits at {low / 1e6:g} to {high / 1e6:g} GHz"
                raise ClampedError(f"cannot pin {khz / 1e6:g} GHz: {kept}", high)
            time.sleep(0.02)


def _write_if_different(sysfs: Sysfs, name: str, value: str) -> None:
    if sysfs.read(name) != value:
        sysfs.write(name, value)


def _write_limits(sysfs: Sysfs, policy: str, low: int, high: int) -> None:
    """Write a policy's limits. The minimum is lowered first, so that they never cross, even on a stale read."""
    sysfs.write(f"{policy}/scaling_min_freq", min(low, sysfs.number(f"{policy}/cpuinfo_min_freq") or low))
    try:
        sysfs.write(f"{policy}/scaling_max_freq", high)
    finally:
        sysfs.write(f"{policy}/scaling_min_freq", low)


def restore(sysfs: Sysfs, snapshot: Snapshot, requests: Snapshot) -> None:
    """Write until every file reads as it did. The kernel accepts any limit, so only reading it back tells.

    A limit gets its hidden request, and may read as that if its cap has gone. If it reads otherwise, it gets its value.
    """
    values = snapshot | requests
    deadline = time.monotonic() + APPLY_TIMEOUT_S
    failures = []
    pinned = {name.rpartition("/")[0] for name in snapshot if name.endswith("/scaling_governor")}
    wrong = [name for name, value in snapshot.items() if name.rpartition("/")[0] in pinned or sysfs.read(name) != value]
    while wrong:
        for name in wrong:
            try:
                _put_back(sysfs, values, name)
            except HostError as error:
                failures.append(str(error))
        time.sleep(APPLY_DELAY_S)
        wrong = [name for name, value in snapshot.items() if sysfs.read(name) not in (value, values[name])]
        if time.monotonic() > deadline - APPLY_TIMEOUT_S / 2:
            values |= {name: snapshot[name] for name in wrong}
        if wrong and time.monotonic() > deadline:
            cause = failures[-1] if failures else f"{wrong[0]} reads {sysfs.read(wrong[0])}, not {snapshot[wrong[0]]}"
            raise HostError(f"the host is not fully restored ({cause}); run `trimtab restore` as root")


def _put_back(sysfs: Sysfs, snapshot: Snapshot, name: str) -> None:
    policy, _, file = name.rpartition("/")
    if file in ("scaling_min_freq", "scaling_max_freq"):
        low = int(snapshot[f"{policy}/scaling_min_freq"])
        high = int(snapshot[f"{policy}/scaling_max_freq"])
        _write_limits(sysfs, policy, low, high)
    else:
        _write_if_different(sysfs, name, snapshot[name])

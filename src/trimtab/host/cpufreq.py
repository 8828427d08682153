"""Pinning a CPU's frequency through cpufreq, and putting back what was there."""

import time
from contextlib import suppress

from trimtab.errors import HostError
from trimtab.host.machine import siblings
from trimtab.host.sysfs import CPU, Sysfs

NO_TURBO = f"{CPU}/intel_pstate/no_turbo"
BOOST = f"{CPU}/cpufreq/boost"
POLICIES = f"{CPU}/cpufreq/policy*"
APPLY_TIMEOUT_S = 2.0
STEP_KHZ = 100_000

Snapshot = dict[str, str]
"""The value of each file that pinning may change, in the order in which they are restored."""


class Cpufreq:
    """The policies that set the clock of one CPU: its own, its siblings', and the rest of its hardware domain's."""

    def __init__(self, sysfs: Sysfs, cpu: int, all_cpus: bool = False) -> None:
        self.sysfs, self.cpu = sysfs, cpu
        covers = {
            policy: sysfs.cpus(f"{policy}/related_cpus")
            for policy in sysfs.names(POLICIES)
            if sysfs.read(f"{policy}/scaling_max_freq")  # an offline CPU's policy refuses reads
        }
        self.own = next((policy for policy, cpus in covers.items() if cpu in cpus), "")
        domain = siblings(sysfs, cpu) | sysfs.cpus(f"{self.own}/freqdomain_cpus")
        self.policies = [policy for policy, cpus in covers.items() if self.own and (all_cpus or cpus & domain)]
        self.driver = sysfs.read(f"{self.own}/scaling_driver")

    def writable(self) -> bool:
        return bool(self.policies) and self.sysfs.can_write(f"{self.own}/scaling_max_freq")

    def snapshot(self) -> Snapshot:
        """Take it before turbo goes off, which lowers the limits that are read."""
        names = [NO_TURBO, BOOST, *self.sysfs.names(f"{POLICIES}/boost")]
        for policy in self.policies:
            # `performance` refuses a change of preference, so the governor goes back first.
            files = ["scaling_governor", "energy_performance_preference", "scaling_max_freq", "scaling_min_freq"]
            files += ["scaling_setspeed"] * (self.sysfs.read(f"{policy}/scaling_governor") == "userspace")
            names += [f"{policy}/{file}" for file in files]
        # Some drivers reset every policy's limits when turbo is switched.
        others = [policy for policy in self.sysfs.names(POLICIES) if policy not in self.policies]
        names += [f"{policy}/scaling_{end}_freq" for policy in others for end in ("max", "min")]
        return {name: value for name in names if (value := self.sysfs.read(name))}

    def set_turbo(self, on: bool) -> bool:
        """Whether the host let it be switched. Firmware may forbid it; each run's counters tell in any case."""
        if self.sysfs.read(NO_TURBO):
            switches = {NO_TURBO: int(not on)}
        else:
            switches = dict.fromkeys([BOOST, *(f"{policy}/boost" for policy in self.policies)], int(on))
        switches = {name: value for name, value in switches.items() if self.sysfs.read(name)}
        for name, value in switches.items():
            with suppress(HostError):
                _write_if_different(self.sysfs, name, str(value))
        return bool(switches) and all(self.sysfs.number(name) == value for name, value in switches.items())

    def frequencies_khz(self) -> list[int]:
        """What can be pinned without turbo, in rising order. Ask while turbo is off."""
        number = self.sysfs.number
        listed = sorted(map(int, (self.sysfs.read(f"{self.own}/scaling_available_frequencies") or "").split()))
        if listed:
            # ACPI lists turbo as the base frequency plus 1 MHz.
            return listed[:-1] if len(listed) > 1 and listed[-1] - listed[-2] == 1000 else listed
        low = number(f"{self.own}/cpuinfo_min_freq") or STEP_KHZ
        nominal = 1000 * (number(f"{CPU}/cpu{self.cpu}/acpi_cppc/nominal_freq") or 0)
        base = number(f"{self.own}/base_frequency") or nominal
        high = min(filter(None, [base, number(f"{self.own}/cpuinfo_max_freq")]), default=low)
        return list(range(-(-low // STEP_KHZ) * STEP_KHZ, high + 1, STEP_KHZ)) or [high]

    def pin(self, khz: int | None) -> None:
        """Pin every policy to `khz`, or for None run as fast as turbo allows."""
        self.set_turbo(khz is None)
        targets = {}
        for policy in self.policies:
            governors = (self.sysfs.read(f"{policy}/scaling_available_governors") or "").split()
            if "performance" in governors:
                _write_if_different(self.sysfs, f"{policy}/scaling_governor", "performance")
            highest = self.sysfs.number(f"{policy}/cpuinfo_max_freq") or 0
            targets[policy] = khz or highest
            _write_limits(self.sysfs, policy, targets[policy], targets[policy])
            if self.sysfs.read(f"{policy}/scaling_governor") == "userspace":
                self.sysfs.write(f"{policy}/scaling_setspeed", targets[policy])
        if khz is not None:
            self._await_limits(khz)

    def _await_limits(self, khz: int) -> None:
        """The kernel accepts any limit, clamps it, and applies it a little later."""
        deadline = time.monotonic() + APPLY_TIMEOUT_S
        while True:
            low, high = (self.sysfs.number(f"{self.own}/scaling_{end}_freq") or 0 for end in ("min", "max"))
            if abs(low - khz) <= khz / 100 and abs(high - khz) <= khz / 100:
                return
            if time.monotonic() > deadline:
                raise HostError(
                    f"cannot pin {khz / 1e6:g} GHz: {self.driver} keeps its limits at {low / 1e6:g} to "
                    f"{high / 1e6:g} GHz"
                )
            time.sleep(0.02)


def _write_if_different(sysfs: Sysfs, name: str, value: str) -> None:
    if sysfs.read(name) != value:
        sysfs.write(name, value)


def _write_limits(sysfs: Sysfs, policy: str, low: int, high: int) -> None:
    """Lowering the minimum first means that the two never cross, whatever a stale read would say."""
    sysfs.write(f"{policy}/scaling_min_freq", min(low, sysfs.number(f"{policy}/cpuinfo_min_freq") or low))
    try:
        sysfs.write(f"{policy}/scaling_max_freq", high)
    finally:
        sysfs.write(f"{policy}/scaling_min_freq", low)


def restore(sysfs: Sysfs, snapshot: Snapshot) -> None:
    """Write until every file reads as it did. The kernel accepts any limit, so only reading it back tells."""
    deadline, failures = time.monotonic() + APPLY_TIMEOUT_S, []
    pinned = {name.rpartition("/")[0] for name in snapshot if name.endswith("/scaling_governor")}
    wrong = [name for name, value in snapshot.items() if name.rpartition("/")[0] in pinned or sysfs.read(name) != value]
    while wrong:
        for name in wrong:
            try:
                _put_back(sysfs, snapshot, name)
            except HostError as error:
                failures.append(str(error))
        time.sleep(0.05)
        wrong = [name for name, value in snapshot.items() if sysfs.read(name) != value]
        if wrong and time.monotonic() > deadline:
            cause = failures[-1] if failures else f"{wrong[0]} reads {sysfs.read(wrong[0])}, not {snapshot[wrong[0]]}"
            raise HostError(f"the host is not fully restored ({cause}); run `trimtab restore` as root")


def _put_back(sysfs: Sysfs, snapshot: Snapshot, name: str) -> None:
    policy, _, file = name.rpartition("/")
    if file in ("scaling_min_freq", "scaling_max_freq"):
        _write_limits(sysfs, policy, *(int(snapshot[f"{policy}/scaling_{end}_freq"]) for end in ("min", "max")))
    else:
        _write_if_different(sysfs, name, snapshot[name])

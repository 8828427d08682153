"""The energy that the processor packages and their memory use, from powercap or from perf's power events."""

import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Lock
from typing import Literal

from trimtab.errors import HostError
from trimtab.host import perf
from trimtab.host.sysfs import CPU, Sysfs

READ_EVERY_S = 1.0
"""A counter may wrap once between two readings. One of 65 kJ takes two minutes for that at 500 W."""
_ZONES = "class/powercap/intel-rapl:*"  # AMD's have this name too; intel-rapl-mmio repeats a package
_WHOLE_PARTS = re.compile(r"package-.*|dram")  # core and uncore lie within a package, and psys holds them all
_POWER_EVENTS = ("energy-pkg", "energy-ram")
_INTEL = "x86,ven0000"
_TRIAL_S = 0.1
_UJ_PER_J = 1e6


@dataclass(frozen=True)
class EnergySource:
    kind: Literal["powercap", "perf"]
    counters: list[str]  # the zones' folders, or perf's events
    copies: int = 1  # how many times perf adds in each package's counter


def find_source(sysfs: Sysfs) -> EnergySource:
    """Return the first source of energy readings whose counters do advance."""
    zones = _distinct_zones(sysfs)
    offered = [name for name in _POWER_EVENTS if sysfs.read(f"bus/event_source/devices/power/events/{name}")]
    candidates = []
    if zones:
        candidates.append(EnergySource("powercap", zones))
    if offered and shutil.which("perf"):
        candidates.append(EnergySource("perf", [f"power/{name}/" for name in offered], _copies_in_perf(sysfs)))
    obstacles = []
    for source in candidates:
        try:
            _try_source(sysfs, source)
        except HostError as error:
            obstacles.append(str(error))
        else:
            return source
    cause = "; ".join(obstacles) or "it has no energy counters, neither powercap's RAPL zones nor perf's power/ events"
    raise HostError(f"this host cannot count energy: {cause}. Nothing was measured")


def _counts_by_die(sysfs: Sysfs) -> bool:
    """Only Intel has a counter for each die. AMD has one for a package, which early Linux 6.10 lists for each die."""
    return _INTEL in (sysfs.read(f"{CPU}/modalias") or "")


def _distinct_zones(sysfs: Sysfs) -> list[str]:
    by_counter: dict[str, str] = {}
    counts_by_die = _counts_by_die(sysfs)
    for zone in sysfs.names(_ZONES):
        name = sysfs.read(f"{zone}/name") or ""
        if _WHOLE_PARTS.fullmatch(name):
            package, is_die, _ = name.partition("-die-")
            by_counter.setdefault(package if is_die and not counts_by_die else zone, zone)
    return list(by_counter.values())


def _copies_in_perf(sysfs: Sysfs) -> int:
    """perf adds up a reading from each CPU that the kernel lists for the power events."""
    cpus = sysfs.cpus("bus/event_source/devices/power/cpumask")
    packages = {sysfs.read(f"{CPU}/cpu{cpu}/topology/physical_package_id") or cpu for cpu in cpus}
    return len(cpus) // len(packages) if cpus and not _counts_by_die(sysfs) else 1


def _try_source(sysfs: Sysfs, source: EnergySource) -> None:
    with metering(sysfs, source) as meter:
        meter.switch(True)
        time.sleep(_TRIAL_S)
        meter.switch(False)
        if meter.joules() == 0:
            raise HostError(f"{source.kind}'s energy counters stand still")


class _Powercap:
    def __init__(self, sysfs: Sysfs, zones: Sequence[str]) -> None:
        self._sysfs = sysfs
        self._ranges_uj = {zone: self._read(f"{zone}/max_energy_range_uj") for zone in zones}
        self._last_uj: dict[str, int] = {}  # empty while it is off
        self._used_uj = 0
        self._lock = Lock()

    def _read(self, name: str) -> int:
        value = self._sysfs.number(name)
        if value is None:
            raise HostError(f"{self._sysfs.root / name} cannot be read; on most kernels only root may")
        return value

    def _advance(self) -> dict[str, int]:
        now_uj = {zone: self._read(f"{zone}/energy_uj") for zone in self._ranges_uj}
        for zone, before_uj in self._last_uj.items():
            self._used_uj += now_uj[zone] - before_uj
            if now_uj[zone] < before_uj:
                self._used_uj += self._ranges_uj[zone]
        return now_uj

    def switch(self, on: bool) -> None:
        with self._lock:
            now_uj = self._advance()
            self._last_uj = now_uj if on else {}

    def follow(self, ended: Event) -> None:
        while not ended.wait(READ_EVERY_S):
            with self._lock:
                if self._last_uj:
                    self._last_uj = self._advance()

    def joules(self) -> float:
        return self._used_uj / _UJ_PER_J


@dataclass(frozen=True)
class _PowerEvents:
    """A meter on perf's power events. The kernel widens these counters to 64 bits, so they do not wrap."""

    server: perf.Server
    events: Sequence[str]
    copies: int

    def switch(self, on: bool) -> None:
        self.server.switch(on)

    def joules(self) -> float:
        """Return the energy used while the meter was on. Ask once, at the end."""
        rows = [line.split(";") for line in self.server.stop().perf_output.splitlines()]
        values = [row[0] for row in rows if row[1:2] == ["Joules"] and row[0] != "<not supported>"]
        if len(values) != len(self.events):
            raise HostError(f"perf cannot count {', '.join(self.events)}, which needs kernel.perf_event_paranoid=0")
        return sum(float(value) for value in values if value != "<not counted>") / self.copies


@contextmanager
def metering(sysfs: Sysfs, source: EnergySource) -> Iterator[_Powercap | _PowerEvents]:
    if source.kind == "perf":
        # Power events count for the whole host, and so need a perf of their own.
        cpus = sorted(os.sched_getaffinity(0))
        with perf.serving(["sleep", "infinity"], source.counters, cpus, whole_host=True) as server:
            server.switch(False)  # its answer shows that perf is up
            yield _PowerEvents(server, source.counters, source.copies)
        return
    meter = _Powercap(sysfs, source.counters)
    ended = Event()
    with ThreadPoolExecutor(1) as thread:
        following = thread.submit(meter.follow, ended)
        try:
            yield meter
        finally:
            ended.set()
        following.result()

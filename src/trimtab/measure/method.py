"""Finding out how this host can count: which events, what stands in for ref-cycles, or else what estimates."""

import shutil
from dataclasses import dataclass, field, replace
from pathlib import Path

from trimtab.errors import HostError
from trimtab.formats.perf_stat import Reading, parse_perf_stat
from trimtab.host import perf, tools
from trimtab.host.machine import core_type, kernel_setting
from trimtab.host.sysfs import Sysfs

BASES = ("timed", "estimated", "counted")
"""From worst to best. `timed` runs have a duration and no CPI."""
_BUSY_LOOP = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"]
_FILLERS = 16
"""More general-purpose events than any PMU has counters."""


@dataclass(frozen=True)
class Method:
    basis: str
    has_perf: bool = False
    hardware_events: list[str] = field(default_factory=list)
    ref_source: str = ""
    user_only: bool = False
    pmu: str = ""
    nominal_ghz: float | None = None
    advice: list[str] = field(default_factory=list)

    def events(self, arrangement: str = "alone") -> list[str]:
        """The events for perf: the group `alone`, or `grouped` or `ungrouped` among too many others."""
        if not self.hardware_events:
            return ["task-clock"] * self.has_perf
        group = "{" + ",".join(self.hardware_events) + "}"
        fillers = [_named("branch-misses", self.pmu, self.user_only)] * (_FILLERS // 2)
        first, *rest = self.hardware_events
        arranged = {
            "alone": [group],
            "grouped": [group, *fillers, *fillers],
            "ungrouped": [first, *fillers, *rest, *fillers],
        }
        return [*arranged[arrangement], "task-clock"]


def _named(event: str, pmu: str, user_only: bool) -> str:
    return f"{pmu}/{event}/{'u' * user_only}" if pmu else event + ":u" * user_only


def readings_of(perf_output: str) -> list[Reading]:
    return parse_perf_stat(enumerate(perf_output.splitlines(), 1), "perf's output")


def _counts(events: list[str], cpu: int, command: list[str] | None = None) -> dict[str, Reading]:
    readings = readings_of(perf.stat(command or ["true"], events, cpu).perf_output)
    return {reading.quantity: reading for reading in readings if reading.value}


def find_method(sysfs: Sysfs, cpu: int, folder: Path) -> tuple[Method, Path | None]:
    """The best method that works here, and the built-in workloads if they compile."""
    advice, program = [], None
    if not shutil.which("taskset"):
        raise HostError("pinning a workload to a CPU needs taskset: install util-linux")
    try:
        program = tools.build("workloads", folder)
    except HostError as error:
        advice.append(f"The built-in workloads cannot run: {error}.")
    has_perf = bool(shutil.which("perf")) and bool(_counts(["task-clock"], cpu))
    if has_perf and (counted := _counted_method(sysfs, cpu)):
        return replace(counted, advice=advice + counted.advice), program
    advice.append(_why_not_counted(has_perf))
    if not shutil.which("valgrind"):
        advice.append("Without counters, instructions are estimated by valgrind, which is missing: install valgrind.")
    return Method("estimated" if program and shutil.which("valgrind") else "timed", has_perf, advice=advice), program


def _why_not_counted(has_perf: bool) -> str:
    if not shutil.which("perf"):
        return "perf is missing: install linux-perf (Debian), linux-tools-generic (Ubuntu) or perf (Fedora, RHEL)."
    if not has_perf:
        return (
            f"perf cannot count here; kernel.perf_event_paranoid is {kernel_setting('perf_event_paranoid')}. "
            "Set it to 2 or less, and check that perf matches the kernel and that no container forbids it."
        )
    return (
        "perf counts no cycles and instructions together here. Use bare metal, or a virtual machine that exposes "
        "its PMU; if they count singly, free a counter with kernel.nmi_watchdog=0."
    )


def _counted_method(sysfs: Sysfs, cpu: int) -> Method | None:
    pmu = core_type(sysfs, cpu)
    # One event at a time first: an unsupported one spoils its whole group.
    cycles = _counts([_named("cycles", pmu, False)], cpu).get("cycles")
    if cycles is None:
        return None
    user_only = cycles.modifiers == "u"
    first, reference, last = (_named(event, pmu, user_only) for event in ("cycles", "ref-cycles", "instructions"))
    choices = [("ref-cycles", "ref_cycles", [first, reference, last])]
    # MPERF cannot leave out kernel time, so it is never divided by user-only counts.
    choices += [] if user_only else [("mperf", "mperf", [first, last, "msr/mperf/"])]
    for source, quantity, events in [*choices, ("task-clock", "task_clock", [first, last])]:
        method = Method("counted", True, events, source, user_only, pmu)
        trials = [_counts(method.events(), cpu, _BUSY_LOOP)]
        if {"cycles", "instructions", "task_clock", quantity} <= trials[0].keys():
            trials += [_counts(method.events(), cpu, _BUSY_LOOP) for _ in range(2)]
            return replace(method, nominal_ghz=_nominal(trials, quantity, sysfs, cpu), advice=_caveats(method))
    return None


def _nominal(trials: list[dict[str, Reading]], quantity: str, sysfs: Sysfs, cpu: int) -> float:
    """The rate of the reference counter. Time lost to the kernel or a hypervisor only lowers a trial's."""
    if quantity == "task_clock":  # any rate serves; one near the real clock keeps the two CPIs comparable
        return (sysfs.number(f"devices/system/cpu/cpu{cpu}/cpufreq/cpuinfo_max_freq") or 1_000_000) / 1e6
    whole = [trial for trial in trials if {quantity, "task_clock"} <= trial.keys()]
    return max((trial[quantity].value or 0) / (trial["task_clock"].value or 1) for trial in whole)


def _caveats(method: Method) -> list[str]:
    caveats = {
        f"This processor counts no ref-cycles here; {method.ref_source} stands in.": method.ref_source != "ref-cycles",
        "Only user mode is counted; set kernel.perf_event_paranoid to 1 to add the kernel.": method.user_only,
        f"Counts are from the {method.pmu} cores only.": bool(method.pmu),
    }
    return [text for text, holds in caveats.items() if holds]

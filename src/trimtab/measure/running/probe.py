"""Finding out what this host can count, by counting. No event is used on the strength of its name."""

import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host import perf, tools
from trimtab.host.cpufreq import Cpufreq
from trimtab.host.machine import core_type, kernel_setting
from trimtab.host.processes import last_line
from trimtab.host.sysfs import Sysfs
from trimtab.measure.settings.method import Arrangement, Basis, Method, event_name, readings_of
from trimtab.measure.store.records import reported_numbers
from trimtab.model.counts import MIN_RUNNING_PCT, Counts
from trimtab.readers.perf.lines import Reading

_SPELLINGS = (("cycles", "instructions"), ("cpu-cycles", "instructions"), ("cpu_cycles", "inst_retired"))
"""A PMU that is named may know only the events in its sysfs folder, as Arm's do under perf 6.1."""
_FILLER_CHOICES = (
    *("branch-misses", "br_mis_pred", "branches", "cache-misses", "cache-references"),
    *("stalled-cycles-frontend", "stall_frontend", "stalled-cycles-backend", "stall_backend"),
)
_TRIAL_STEPS = 30_000_000
"""Of the built-in `compute`: about 40 ms at 3 GHz, which is ten turns of multiplexed counters or more."""
_BUSY_LOOP = ["sh", "-c", "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"]
_CALIBRATIONS = 3
_TSC_TOLERANCE = 0.02


@dataclass(frozen=True)
class Trial:
    counts: Counts
    tsc_ghz: float
    complaint: str  # the last line of standard error, if the workload did not end well


@dataclass(frozen=True)
class Probe:
    """Short counted runs on one CPU. `program` holds the built-in workloads, if they compiled."""

    method: Method
    cpu: int
    program: Path | None

    @property
    def measures_built_ins(self) -> bool:
        """Their set-up must be left out of the counts."""
        return self.program is not None and (not self.method.has_perf or perf.can_switch())

    def count(self, events: Sequence[str], launcher: Sequence[str] = ()) -> perf.PerfOutcome:
        """Count a loop that stays in user mode. The built-in one leaves its start-up out, which is kernel time."""
        command = [str(self.program), "compute", str(_TRIAL_STEPS), "0", "1"] if self.program else _BUSY_LOOP
        return perf.stat(command, events, self.cpu, marks_region=self.measures_built_ins, launcher=launcher)

    def trial(self, launcher: Sequence[str] = (), arrangement: Arrangement = "alone") -> Trial:
        outcome = self.count(self.method.events(arrangement), launcher)
        intervals = self.method.intervals(outcome.perf_output, stays_in_user_mode=True)
        return Trial(
            counts=self.method.totals(intervals),
            tsc_ghz=reported_numbers(outcome.stdout).get("tsc_ghz", math.nan),
            complaint="" if outcome.status == 0 else last_line(outcome.stderr) or "the trial run did not end",
        )

    def find_filler(self) -> str | None:
        """Return an event that does overbook the counters when it is asked for many times."""
        for filler in _FILLER_CHOICES:
            if not _countable_readings([event_name(filler, self.method.pmu, self.method.user_only)], self.cpu):
                continue
            overbooked = replace(self, method=replace(self.method, filler=filler))
            if overbooked.trial(arrangement="grouped").counts.running_pct < MIN_RUNNING_PCT:
                return filler
        return None


def _countable_readings(events: list[str], cpu: int) -> list[Reading]:
    """Return the readings of the events that perf could count."""
    readings = readings_of(perf.stat(["true"], events, cpu).perf_output)
    return [reading for reading in readings if reading.value is not None]


def _perf_works(cpu: int) -> bool:
    return bool(shutil.which("perf") and _countable_readings(["task-clock"], cpu))


def probe_host(sysfs: Sysfs, cpu: int, folder: Path) -> Probe:
    """Return the best method that works here. The built-in workloads are compiled into `folder`."""
    if not shutil.which("taskset"):
        raise HostError("pinning a workload to a CPU needs taskset: install util-linux")
    advice = []
    try:
        program = tools.build("workloads", folder)
    except HostError as error:
        program = None
        advice.append(f"The built-in workloads cannot run: {error}.")
    has_perf = _perf_works(cpu)
    if has_perf and (counted := _counted_method(sysfs, cpu, program)):
        if not perf.can_switch():
            advice.append(f"Only whole commands are counted, and no built-in or server: {perf.TOO_OLD_TO_SWITCH}.")
        return Probe(replace(counted, advice=advice + _method_caveats(counted)), cpu, program)
    advice.append(_why_not_counted(has_perf))
    if not shutil.which("valgrind"):
        advice.append("Without counters, instructions are estimated by valgrind, which is missing: install valgrind.")
    basis: Basis = "estimated" if program and shutil.which("valgrind") else "timed"
    return Probe(Method(basis, has_perf and perf.can_switch(), advice=advice), cpu, program)


def counting_method(sysfs: Sysfs, cpu: int) -> Method:
    """Return the best events that count here, without loading the host: it compiles and times nothing."""
    has_perf = _perf_works(cpu)
    candidates = _candidate_methods(sysfs, cpu) if has_perf else ()
    for method in candidates:
        output = perf.stat(["true"], method.events(), cpu).perf_output
        counts = method.totals(method.intervals(output, stays_in_user_mode=True))
        if all(count > 0 for count in (counts.cycles, counts.instructions, counts.ref_cycles)):
            return replace(method, advice=_method_caveats(method))
    raise HostError(_why_not_counted(has_perf))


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
        "its hardware counters (PMU); if each counts alone, free a counter with kernel.nmi_watchdog=0."
    )


def _counted_method(sysfs: Sysfs, cpu: int, program: Path | None) -> Method | None:
    for method in _candidate_methods(sysfs, cpu):
        probe = Probe(method, cpu, program)
        first = probe.trial()
        counts = first.counts
        if not all(count > 0 for count in (counts.cycles, counts.instructions, counts.ref_cycles, counts.cpu_s)):
            continue
        if method.ref_source == "task-clock":
            return method
        trials = [first, *(probe.trial() for _ in range(_CALIBRATIONS - 1))]
        return replace(method, nominal_ghz=_reference_ghz(trials))
    return None


def _candidate_methods(sysfs: Sysfs, cpu: int) -> Iterator[Method]:
    """Yield the ways of counting, from the best reference to the worst."""
    pmu = core_type(sysfs, cpu)
    for cycles, instructions in _SPELLINGS:
        # One event at a time first: an unsupported one spoils its whole group.
        readings = _countable_readings([event_name(cycles, pmu, user_only=False)], cpu)
        if not readings:
            continue
        # Where the kernel is out of bounds, perf falls back to user mode and says so in the event's name.
        user_only = readings[0].modifiers in ("u", "uH")
        first = event_name(cycles, pmu, user_only)
        reference = event_name("ref-cycles", pmu, user_only)
        last = event_name(instructions, pmu, user_only)
        yield Method("counted", True, [first, reference, last], "ref-cycles", user_only, pmu)
        # MPERF cannot leave out kernel time, so it is never divided by user-only counts.
        if not user_only:
            yield Method("counted", True, [first, last, "msr/mperf/"], "mperf", user_only, pmu)
        # Any fixed rate serves for task-clock. The base frequency keeps the two CPIs comparable.
        nominal_ghz = (Cpufreq(sysfs, cpu).base_khz() or 1_000_000) / 1e6
        yield Method("counted", True, [first, last], "task-clock", user_only, pmu, nominal_ghz)


def _reference_ghz(trials: list[Trial]) -> float:
    """Return the rate of the reference counter.

    task-clock includes interrupts and what a hypervisor takes, so it can only lower a trial's rate. On x86 the counter
    runs at the TSC's rate, which has no such error; that is taken where the trials bear it out.
    """
    whole = [trial for trial in trials if trial.counts.ref_cycles > 0 and trial.counts.cpu_s > 0]
    best = max(whole, key=lambda trial: trial.counts.ref_cycles / trial.counts.cpu_s)
    rate_ghz = best.counts.ref_cycles / best.counts.cpu_s / 1e9
    return best.tsc_ghz if abs(rate_ghz / best.tsc_ghz - 1) <= _TSC_TOLERANCE else rate_ghz


def _method_caveats(method: Method) -> list[str]:
    caveats = []
    if method.ref_source != "ref-cycles":
        caveats.append(
            f"This processor counts no ref-cycles (ticks at a fixed rate) here; {method.ref_source} stands in."
        )
    if method.user_only:
        caveats.append("Only user mode is counted; set kernel.perf_event_paranoid to 1 to add the kernel.")
    if method.pmu:
        caveats.append(f"Counts are from the {method.pmu} cores only.")
    return caveats

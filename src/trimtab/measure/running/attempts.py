"""Making one attempt at one run of a plan."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from trimtab.host import energy, machine
from trimtab.host.processes import alongside, on_cpu
from trimtab.host.sysfs import Sysfs
from trimtab.host.usage import OthersLoad
from trimtab.measure.running.counting import Counting
from trimtab.measure.running.launching import Launching
from trimtab.measure.running.lifecycle import Execution, disturbing
from trimtab.measure.settings.events import events_of_run, further_runs
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.plan import CampaignPlan, PlannedRun, built_in_command
from trimtab.measure.settings.programs import Point
from trimtab.measure.store.records import RunRecord


class Attempts:
    def __init__(
        self, settings: Campaign, plan: CampaignPlan, sysfs: Sysfs, built_ins: Path | None, launching: Launching
    ) -> None:
        self._settings = settings
        self._plan = plan
        self._sysfs = sysfs
        self._built_ins = built_ins
        self._launching = launching
        self._throttle_counters = machine.throttle_counters(sysfs, plan.measured_cpus)
        self._last_workload = ""

    def make(self, run: PlannedRun, attempt: int, pinning: Sequence[str], keep_in: Path) -> RunRecord:
        uncounted = Counting(self._plan.measured_cpus, self._settings.timeout_s, self._launching, pinning=pinning)
        point = self._point(run)
        is_remote = point is not None and point.is_remote
        with ExitStack() as stack:
            have_stopped = self._start_antagonists(stack) if run.experiment == "antagonist" else []
            throttles = self._throttles()
            load = OthersLoad()
            result, energy_j = self._main_run(
                run, uncounted if is_remote else self._main_counting(run, uncounted), keep_in
            )
            others_cpus = None if is_remote or have_stopped else load.cpus()
            further_outputs = []
            for number in further_runs(self._plan.extra_events_of(run)):
                if result.failure:
                    break
                further = self._execute(run, replace(uncounted, events=events_of_run(self._plan.extra_events, number)))
                further_outputs.append(further.outcome.perf_output)
                if problem := further.failure:
                    result = replace(result, problem=f"a further run for extra events failed: {problem}")
            return RunRecord(
                run=run,
                attempt=attempt,
                **asdict(result.outcome),
                throttled=self._throttles() > throttles,
                antagonist_stopped=any(has_stopped() for has_stopped in have_stopped),
                problem=result.problem,
                energy_j=energy_j,
                further_outputs=further_outputs,
                cpu_s=result.usage.cpu_s if result.usage else None,
                max_rss_bytes=result.usage.max_rss_bytes if result.usage else None,
                others_cpus=others_cpus,
                is_remote=is_remote,
            )

    def _point(self, run: PlannedRun) -> Point | None:
        own = self._settings.commands.get(run.workload)
        return Point(run.workload, own, run.parameters) if own else None

    def _throttles(self) -> int:
        return sum(self._sysfs.number(name) or 0 for name in self._throttle_counters)

    def _start_antagonists(self, stack: ExitStack) -> list[Callable[[], bool]]:
        """Start the antagonists, and return for each a function that tells whether it has stopped."""
        cpus = self._plan.antagonist_cpus
        if own := self._settings.antagonist:
            return [stack.enter_context(disturbing(own, cpus)).has_ended]
        hog = built_in_command(self._built_ins, "antagonist", self._settings, self._plan.settings.footprint_mib)
        return [stack.enter_context(alongside(on_cpu(cpu, hog))).has_ended for cpu in cpus]

    def _main_run(self, run: PlannedRun, counting: Counting, keep_in: Path) -> tuple[Execution, float | None]:
        """Make the run that gives the CPI and the time, and return it with the joules that it took."""
        if failed := self._warm_up(run, counting):
            return failed, None
        counting = replace(counting, keep_in=keep_in)
        if self._plan.energy is None:
            return self._execute(run, counting), None
        with energy.metering(self._sysfs, self._plan.energy) as meter:
            result = self._execute(run, replace(counting, meter=meter.switch))
            return result, meter.joules()

    def _main_counting(self, run: PlannedRun, uncounted: Counting) -> Counting:
        method = self._plan.method
        own = self._settings.commands.get(run.workload)
        if method.basis != "counted":
            # A command that is only timed runs without perf, whose start would add to its time.
            marks_region = own.marks_region if own else True
            return replace(uncounted, events=method.events()) if marks_region else uncounted
        events = [*method.events(run.events), *events_of_run(self._plan.extra_events_of(run), 0)]
        # Under multiplexing an interval may miss an event altogether, so those runs are counted whole.
        interval_ms = None if run.experiment == "multiplexing" else self._settings.interval_ms
        return replace(uncounted, events=events, interval_ms=interval_ms)

    def _warm_up(self, run: PlannedRun, counting: Counting) -> Execution | None:
        """Make the warm-up runs, and return the one that failed, if any. A server warms up each time it starts."""
        own = self._settings.commands.get(run.workload)
        if own and not own.client and self._last_workload != run.name:
            for _ in range(own.warmup):
                result = self._execute(run, counting)
                if problem := result.failure:
                    self._last_workload = ""
                    return replace(result, problem=f"a warm-up run failed: {problem}")
        self._last_workload = run.name
        return None

    def _execute(self, run: PlannedRun, counting: Counting) -> Execution:
        if point := self._point(run):
            return counting.command(point, run.repeat, self._plan.client_cpus.get(run.workload, []))
        line = built_in_command(
            self._built_ins,
            run.workload,
            self._settings,
            self._plan.settings.footprint_mib,
            twin=run.experiment == "twin",
        )
        return replace(counting, cpus=[self._plan.host.cpu]).program(line, marks_region=True)

"""Running a CPI campaign into the store, one resumable run at a time."""

import math
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host import machine, perf, tools
from trimtab.host.guard import exclusive_host
from trimtab.host.processes import alongside, on_cpu, scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.levels import Levels, choose_levels
from trimtab.measure.method import BASES
from trimtab.measure.pinning import Pinner
from trimtab.measure.plan import (
    Plan,
    Quality,
    Run,
    StoredSettings,
    built_in_command,
    instructions_name,
    level_name,
    plan_runs,
    run_name,
)
from trimtab.measure.probe import probe_host
from trimtab.measure.records import (
    Attempt,
    DoneRecord,
    InstructionsRecord,
    RunRecord,
    attempt_names,
    finished_attempts,
    read_attempt,
)
from trimtab.measure.settings import Campaign
from trimtab.measure.store import Shelf, missing_records
from trimtab.options import slug
from trimtab.progress import progress

VALGRIND_SLOWDOWN = 50


def measure_cpi(study: Shelf, settings: Campaign, may_measure: bool = True) -> tuple[Shelf | None, list[str]]:
    """The campaign that answers these settings, measured now if the store lacks one; or why there is none.

    A finished campaign is reused, from whichever host. Only its own host measures again, beside it,
    and only on having gained a better method, such as counters in place of estimates.
    """
    best = best_finished(study)
    if may_measure and (best is None or best.read("plan", Plan).host.name == machine.host_name()):
        sysfs = Sysfs.of_host(settings.write_command)
        with exclusive_host(sysfs), scratch_folder() as folder:
            advice = _measure_if_better(study, settings, sysfs, folder)
        best = best_finished(study)
        if best is None:
            return None, advice
    if best is None:
        raise missing_records(study)
    _refuse_unpinned_levels(best, settings)
    return best, []


def best_finished(study: Shelf) -> Shelf | None:
    finished = [shelf for shelf in study.shelves() if shelf.has("done")]
    return max(finished, key=_quality_of, default=None)


def _quality_of(campaign: Shelf) -> Quality:
    return campaign.read("plan", Plan).quality


def _measure_if_better(study: Shelf, settings: Campaign, sysfs: Sysfs, folder: Path) -> list[str]:
    best = best_finished(study)  # again, now that the lock is held
    probe = probe_host(sysfs, machine.choose_cpu(sysfs, settings.cpu), folder)
    built_ins = list(dict.fromkeys(settings.workloads)) if probe.program else []
    workloads = [*built_ins, *settings.commands]
    if not workloads:
        return probe.method.advice
    try:
        campaign = _Runner(settings, sysfs, Pinner(sysfs, probe, settings), workloads, folder)
    except HostError:
        if best is None:
            raise
        return []
    if best is not None and campaign.quality <= _quality_of(best):
        return []
    levels = choose_levels(campaign.pinner)
    # The trials may have shown that this host cannot pin after all.
    if best is None or campaign.quality > _quality_of(best):
        campaign.complete(Shelf(study.path / campaign.name), levels)
    return []


@dataclass(frozen=True)
class _Runner:
    settings: Campaign
    sysfs: Sysfs
    pinner: Pinner
    workloads: list[str]
    folder: Path

    @property
    def quality(self) -> Quality:
        basis = BASES.index(self.pinner.probe.method.basis)
        return Quality(basis, int(self.pinner.method is not None), len(self.workloads))

    @property
    def name(self) -> str:
        pinned = "pinned" if self.pinner.method else "unpinned"
        return f"{slug(machine.host_name())}-{self.pinner.probe.method.basis}-{pinned}-{len(self.workloads)}"

    def complete(self, shelf: Shelf, levels: Levels) -> None:
        if not shelf.has("plan"):
            shelf.write("plan", self._plan(levels))
        plan = shelf.read("plan", Plan)
        probe = self.pinner.probe
        begun_with = (plan.method.hardware_events, plan.host.cpu, plan.workloads_digest)
        if begun_with != (probe.method.hardware_events, probe.cpu, tools.sources_digest()):
            raise HostError(f"{shelf.path} was begun with other events, CPU or built-ins; set a new series")
        with self.pinner.active(), progress("Measuring", len(plan.runs)) as advance:
            for index in range(len(plan.runs)):
                self._finish_run(shelf, plan, index)
                advance(1)
        records = [name for index in range(len(plan.runs)) for name in attempt_names(shelf, index)]
        shelf.write("done", DoneRecord(records=records))

    def _plan(self, levels: Levels) -> Plan:
        probe = self.pinner.probe
        method = probe.method
        asked = self.settings.experiments
        neighbours = machine.neighbours(self.sysfs, probe.cpu, self.settings.antagonists)
        obstacles = {}
        if "antagonist" in asked and not (neighbours and probe.program):
            obstacles["antagonist"] = "it needs a second core and a C compiler"
        if "multiplexing" in asked:
            if method.basis != "counted":
                obstacles["multiplexing"] = "it needs hardware counters"
            elif filler := probe.find_filler():
                method = replace(method, filler=filler)
            else:
                obstacles["multiplexing"] = "no event that this processor counts would overbook its counters"
        notes = [f"The {name} experiment did not run: {obstacle}." for name, obstacle in obstacles.items()]
        if not self.pinner.method:
            notes.append(f"The frequency was not pinned: {self.pinner.obstacle}.")
        experiments = [name for name in asked if name not in obstacles] or ["sweep"]
        return Plan(
            base_ghz=levels.base_ghz,
            settings=StoredSettings(**self.settings.model_dump(mode="json")),
            method=method,
            pinned_by=self.pinner.method,
            driver=self.pinner.cpufreq.driver,
            antagonist_cpus=neighbours,
            tools=tools.versions(),
            workloads_digest=tools.sources_digest(),
            notes=[*method.advice, *notes, *levels.notes],
            runs=plan_runs(self.settings, self.workloads, levels.held, experiments),
            host=machine.describe(self.sysfs, probe.cpu),
            quality=self.quality,
            trials=levels.trials,
        )

    def _finish_run(self, shelf: Shelf, plan: Plan, index: int) -> None:
        run = plan.runs[index]
        if plan.method.basis == "estimated" and run.workload not in self.settings.commands:
            self._count_instructions(shelf, run)
        for attempt in range(1, self.settings.retries + 2):
            name = run_name(index, attempt)
            if not shelf.has(name):
                shelf.write(name, self._measure(plan, run, attempt))
            if read_attempt(shelf, plan, name).fault is None:
                return

    def _built_in(self, name: str, twin: bool = False) -> list[str]:
        return built_in_command(self.pinner.probe.program, name, self.settings, twin)

    def _count_instructions(self, shelf: Shelf, run: Run) -> None:
        if shelf.has(instructions_name(run)):
            return
        command = self._built_in(run.workload, twin=run.experiment == "twin")
        instructions = tools.count_instructions(command, self.folder, VALGRIND_SLOWDOWN * self.settings.timeout_s)
        shelf.write(instructions_name(run), InstructionsRecord(command=command[1:], instructions=instructions))

    def _measure(self, plan: Plan, run: Run, attempt: int) -> RunRecord:
        own = self.settings.commands.get(run.workload)
        cpu = plan.host.cpu
        launcher = self.pinner.hold(run.level)
        # Under multiplexing an interval may miss an event altogether, so those runs are counted whole.
        sampled = plan.method.basis == "counted" and run.experiment != "multiplexing"
        busy_cpus = plan.antagonist_cpus if run.experiment == "antagonist" else []
        marks_region = own.marks_region if own else True
        # A command that is only timed runs without perf, whose start would add to its time.
        needs_perf = plan.method.basis == "counted" or marks_region
        with ExitStack() as stack:
            hog = self._built_in("antagonist")
            antagonists = [stack.enter_context(alongside(on_cpu(other, hog))) for other in busy_cpus]
            throttles = machine.throttle_count(self.sysfs, cpu)
            outcome = perf.stat(
                own.run if own else self._built_in(run.workload, twin=run.experiment == "twin"),
                plan.method.events(run.events) if needs_perf else [],
                cpu,
                self.settings.timeout_s,
                marks_region=marks_region,
                interval_ms=self.settings.interval_ms if sampled else None,
                launcher=launcher,
            )
            return RunRecord(
                run=run,
                attempt=attempt,
                **asdict(outcome),
                throttled=machine.throttle_count(self.sysfs, cpu) > throttles,
                antagonist_stopped=any(process.poll() is not None for process in antagonists),
            )


def _refuse_unpinned_levels(campaign: Shelf, settings: Campaign) -> None:
    """A level that held in its trial may still fail under the workloads, which draw more power."""
    if not isinstance(settings.frequencies, list):
        return
    by_level: dict[str, list[Attempt]] = {}
    for attempt in finished_attempts(campaign):
        if attempt.run.experiment == "sweep":
            by_level.setdefault(level_name(attempt.run.level), []).append(attempt)
    for level, attempts in by_level.items():
        missed = [attempt.fault for attempt in attempts if attempt.fault and attempt.fault.missed_frequency]
        reached = any(not attempt.fault and not math.isnan(attempt.counts.achieved_ghz) for attempt in attempts)
        if missed and not reached:
            raise HostError(
                f"cannot pin the level {level}: {len(missed)} runs missed it and none reached it (one "
                f"{missed[0].reason}), so the driver, firmware or Slurm ignores the limit. "
                f"The records are in {campaign.path}. Mend the host and set a new series, or leave this level out"
            )

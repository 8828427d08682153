"""Running a campaign into the store, one resumable run at a time."""

import shutil
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host import energy, machine, tools
from trimtab.host.keeper import reusing_keepers
from trimtab.host.launchers import nodes_of_the_job
from trimtab.host.sysfs import Sysfs
from trimtab.measure.running.attempts import Attempts
from trimtab.measure.running.launching import Launching
from trimtab.measure.running.levels import Levels
from trimtab.measure.running.pinning import Pinner
from trimtab.measure.running.placement import CpuRoles
from trimtab.measure.running.steadiness import Watch
from trimtab.measure.settings.build import (
    Build,
    as_stored,
    build_of,
    named_by,
)
from trimtab.measure.settings.events import ExtraEvent
from trimtab.measure.settings.method import BASES
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.plan import (
    PROCEDURE,
    CampaignPlan,
    PlannedRun,
    Quality,
    StoredSettings,
    built_in_command,
    footprint_for,
    instructions_name,
    plan_runs,
    run_name,
)
from trimtab.measure.settings.programs import every_point, every_program, recipes_of
from trimtab.measure.store.campaigns import (
    FAILED,
    FailedRecord,
    StoredCampaign,
)
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.order import Order
from trimtab.measure.store.records import (
    DONE,
    Attempt,
    DoneRecord,
    InstructionsRecord,
    RunRecord,
    attempt_names,
    files_of,
    read_attempt,
)
from trimtab.measure.store.rehearsals import Rehearsal
from trimtab.measure.store.reuse import EarlierRuns
from trimtab.model.counts import NOT_PINNED
from trimtab.support.options import slug
from trimtab.support.progress import progress_by_run

VALGRIND_SLOWDOWN = 50
CANNOT_EXECUTE = (126, 127)
"""The exit statuses of the shell and the loader for a program that they cannot run."""


def _nodes_of(settings: Campaign) -> str:
    return nodes_of_the_job() if any(point.is_remote for point in every_point(settings)) else ""


def _open_campaign(order: Order, name: str, cpus: list[int], footprint_mib: int) -> StoredCampaign:
    """Return the unfinished campaign of this build, or an empty folder beside the others."""
    for number in count(1):
        campaign = StoredCampaign(RecordFolder(order.study.path / (name if number == 1 else f"{name}-{number}")))
        if not campaign.folder.has("plan"):
            break
        plan = campaign.plan
        is_same_work = plan.procedure == PROCEDURE and plan.settings.footprint_mib == footprint_mib
        is_same_place = plan.cpus == cpus and plan.nodes == _nodes_of(order.settings)
        can_go_on = is_same_work and is_same_place and not campaign.has_ended
        if can_go_on and not campaign.changes(order.settings, order.checksums):
            break
    return campaign


def _close_campaign(campaign: StoredCampaign, settings: Campaign) -> None:
    folder = campaign.folder
    if cause := campaign.failure(settings):
        folder.write(FAILED, FailedRecord(cause=cause))
        raise HostError(f"{cause}. The records are in {folder.path}, and the next run tries again")
    records = [name for index in range(len(campaign.plan.runs)) for name in attempt_names(folder, index)]
    folder.write(DONE, DoneRecord(records=records))


@dataclass(frozen=True)
class Runner:
    settings: Campaign
    sysfs: Sysfs
    pinner: Pinner
    workloads: list[str]
    folder: Path
    placement: CpuRoles
    extra_events: list[ExtraEvent]
    energy_source: energy.EnergySource | None

    @property
    def quality(self) -> Quality:
        basis = BASES.index(self.pinner.probe.method.basis)
        return Quality(basis, int(self.pinner.method is not None), len(self.workloads))

    @property
    def footprint_mib(self) -> int:
        return footprint_for(self.settings, machine.last_level_cache_mib(self.sysfs, self.pinner.probe.cpu))

    @property
    def name(self) -> str:
        pinned = "pinned" if self.pinner.method else "unpinned"
        return f"{slug(machine.host_name())}-{self.pinner.probe.method.basis}-{pinned}-{len(self.workloads)}"

    def complete(
        self, order: Order, levels: Levels, rehearsals: list[Rehearsal], others: list[StoredCampaign], launch: Launching
    ) -> None:
        folder = _open_campaign(order, self.name, self.placement.measured, self.footprint_mib).folder
        if not folder.has("plan"):
            folder.write("plan", self._plan(levels, build_of(named_by(every_program(self.settings)), order.checksums)))
        for rehearsal in rehearsals:
            rehearsal.write_to(folder)
        campaign = StoredCampaign(folder)
        plan = campaign.plan
        probe = self.pinner.probe
        begun_with = (plan.method.hardware_events, plan.host.cpu, plan.workloads_digest)
        if begun_with != (probe.method.hardware_events, probe.cpu, tools.sources_digest()):
            raise HostError(f"{campaign.folder.path} was begun with other events, CPU or built-ins; set a new series")
        earlier = EarlierRuns([other for other in others if other != campaign], plan)
        for output in {name for other in earlier.campaigns for name in other.outputs()}:
            campaign.note_output(output)
        watch = Watch(campaign, self.settings, order.checksums)
        attempts = Attempts(self.settings, plan, self.sysfs, probe.program, launch)
        begun: set[str] = set()
        given_up: set[str] = set()
        missing = self._prepare(campaign, earlier)
        done_before = len(plan.runs) - len(missing)
        with (
            self.pinner.active(),
            reusing_keepers(),
            progress_by_run("Measuring", len(plan.runs), done_before) as advance,
        ):
            for index, run in enumerate(plan.runs):
                if run.name not in given_up:
                    made = self._finish_run(campaign, index, watch, attempts)
                    if run.name not in begun and _is_hopeless(campaign, made):
                        given_up.add(run.name)
                begun.add(run.name)
                if index in missing:
                    advance(1)
        watch.check_all()
        _close_campaign(campaign, self.settings)

    def _plan(self, levels: Levels, build: Build) -> CampaignPlan:
        probe = self.pinner.probe
        method = probe.method
        asked = self.settings.asked_experiments
        neighbours = self.placement.antagonist
        obstacles = {}
        if "antagonist" in asked and not self.settings.antagonist and not (neighbours and probe.program):
            obstacles["antagonist"] = "it needs a core of its own and a C compiler"
        if "multiplexing" in asked:
            if method.basis != "counted":
                obstacles["multiplexing"] = "it needs hardware counters"
            elif filler := probe.find_filler():
                method = replace(method, filler=filler)
            else:
                obstacles["multiplexing"] = "no event that this processor counts would overbook its counters"
        notes = [f"The {name} experiment did not run: {obstacle}." for name, obstacle in obstacles.items()]
        if not self.pinner.method:
            notes.append(f"{NOT_PINNED}: {self.pinner.obstacle}.")
        notes += levels.notes
        if apart := ", ".join(extra.column for extra in self.extra_events if extra.run):
            notes.append(f"Counted in further runs of the workload, not in the one that gives a row's time: {apart}.")
        experiments = [name for name in asked if name not in obstacles] or ["sweep"]
        return CampaignPlan(
            base_ghz=levels.base_ghz,
            settings=StoredSettings.model_validate(
                self.settings.model_dump(mode="json") | {"footprint_mib": self.footprint_mib}
            ),
            method=method,
            pinned_by=self.pinner.method,
            driver=self.pinner.cpufreq.driver,
            antagonist_cpus=neighbours,
            tools=tools.versions(),
            workloads_digest=tools.sources_digest(),
            notes=[*method.advice, *notes],
            runs=plan_runs(self.settings, self.workloads, levels.held, experiments),
            host=machine.describe(self.sysfs, probe.cpu),
            quality=self.quality,
            trials=levels.trials,
            files=as_stored(build),
            cpus=self.placement.measured,
            client_cpus=self.placement.clients,
            extra_events=self.extra_events,
            energy=self.energy_source,
            nodes=_nodes_of(self.settings),
            builds=[built.for_the_record() for recipe in recipes_of(self.settings) if (built := recipe.built())],
            procedure=PROCEDURE,
        )

    def _prepare(self, campaign: StoredCampaign, earlier: EarlierRuns) -> set[int]:
        """Do all that is not timed, so that the runs alone set the pace. Return the runs that are still to be made."""
        folder = campaign.folder
        plan = campaign.plan
        if plan.method.basis == "estimated":
            self._count_instructions(folder, [run for run in plan.runs if run.workload not in self.settings.commands])
        for index in range(len(plan.runs)):
            if not folder.has(run_name(index, 1)):
                earlier.copy_to(folder, index)
        return {index for index in range(len(plan.runs)) if not folder.has(run_name(index, 1))}

    def _finish_run(self, campaign: StoredCampaign, index: int, watch: Watch, attempts: Attempts) -> list[Attempt]:
        folder = campaign.folder
        plan = campaign.plan
        run = plan.runs[index]
        made = []
        for attempt in range(1, self.settings.retries + 2):
            name = run_name(index, attempt)
            record = None
            if not folder.has(name):
                shutil.rmtree(files_of(folder, name), ignore_errors=True)  # of a run that was killed before its record
                record = attempts.make(run, attempt, self.pinner.hold(run.level), files_of(folder, name))
                watch.check(run.name)
                folder.write(name, record)
            made.append(read_attempt(folder, plan, name, record))
            if made[-1].fault is None:
                break
        return made

    def _count_instructions(self, folder: RecordFolder, runs: list[PlannedRun]) -> None:
        def command_of(run: PlannedRun) -> tuple[str, ...]:
            # valgrind is slow to set up a large footprint, and only the stream's count depends on it.
            twin = run.experiment == "twin" or run.workload != "stream"
            program = self.pinner.probe.program
            return tuple(built_in_command(program, run.workload, self.settings, self.footprint_mib, twin))

        wanted = {instructions_name(run): command_of(run) for run in runs if not folder.has(instructions_name(run))}
        commands = list(dict.fromkeys(wanted.values()))
        counts = tools.count_instructions(commands, self.folder, VALGRIND_SLOWDOWN * self.settings.timeout_s)
        for name, command in wanted.items():
            instructions = counts[commands.index(command)]
            folder.write(name, InstructionsRecord(command=list(command[1:]), instructions=instructions))


def _is_hopeless(campaign: StoredCampaign, first: list[Attempt]) -> bool:
    """Return whether a workload's first run has failed by its own fault, and in a way that more runs would repeat."""
    if not all(attempt.is_the_programs_fault for attempt in first):
        return False
    return len(first) > 1 or campaign.folder.read(first[0].name, RunRecord).status in CANNOT_EXECUTE

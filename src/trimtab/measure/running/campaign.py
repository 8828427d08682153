"""Running a CPI campaign into the store, one resumable run at a time."""

from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host import energy, machine, tools
from trimtab.host.guard import exclusive_host
from trimtab.host.processes import scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.running.attempts import Attempts
from trimtab.measure.running.event_trials import arrange_events
from trimtab.measure.running.levels import Levels, choose_levels
from trimtab.measure.running.pinning import Pinner
from trimtab.measure.running.placement import CpuRoles, main_cpu, place
from trimtab.measure.running.probe import probe_host
from trimtab.measure.running.rehearsal import rehearse
from trimtab.measure.running.steadiness import Watch
from trimtab.measure.settings.build import (
    Build,
    as_stored,
    build_of,
    named_by,
    refuse_what_cannot_start,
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
from trimtab.measure.settings.programs import every_program
from trimtab.measure.store.campaigns import (
    FAILED,
    FailedRecord,
    StoredCampaign,
    choose_campaign,
    finished_campaigns,
    of_one_footprint,
)
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.naming import as_earlier_releases_read, study_folder
from trimtab.measure.store.records import DONE, DoneRecord, InstructionsRecord, RunRecord, attempt_names, read_attempt
from trimtab.measure.store.rehearsals import Rehearsal
from trimtab.measure.store.reuse import EarlierRuns, campaigns_of_this_build, known_rehearsals
from trimtab.storage.checksums import Checksums
from trimtab.support.options import slug
from trimtab.support.progress import progress

VALGRIND_SLOWDOWN = 50
CANNOT_EXECUTE = (126, 127)
"""The exit statuses of the shell and the loader for a program that they cannot run."""


@dataclass(frozen=True)
class Order:
    """What is to be measured, and where its records go."""

    store: Path
    settings: Campaign
    node: str
    checksums: Checksums
    study_name: str = ""

    @property
    def study(self) -> RecordFolder:
        return study_folder(self.store, self.settings, self.node)

    def finished(self, may_measure: bool = True) -> list[StoredCampaign]:
        """Return the finished campaigns of these settings, the oldest first."""
        study = study_folder(self.store, self.settings, self.node, may_measure)
        earlier = study_folder(self.store, as_earlier_releases_read(self.settings), self.node, may_measure)
        campaigns = [] if earlier == study else finished_campaigns(earlier)
        campaigns = [campaign for campaign in campaigns if campaign.plan.procedure == 1]
        return of_one_footprint(campaigns + finished_campaigns(study), self.settings)

    def stored(self, may_measure: bool = True) -> StoredCampaign | None:
        return choose_campaign(self.finished(may_measure), self.settings, self.checksums, may_measure, self.study_name)


def measure_cpi(order: Order) -> list[str]:
    """Measure, unless the store has a campaign that is as good. Return why nothing can be measured, if so.

    A finished campaign is reused, from whichever host. Only its own host measures again, beside it,
    and only on having gained a better method, such as counters in place of estimates, or for a larger footprint.
    """
    stored = order.stored()
    if stored and (order.settings.build or not stored.is_of_this_host):
        return []
    try:
        refuse_what_cannot_start(order.settings)
    except HostError:
        if stored is None:
            raise
        return []
    sysfs = Sysfs.of_host(order.settings.write_command)
    with exclusive_host(sysfs), scratch_folder() as folder:
        return _measure_if_better(order, sysfs, folder)


def _measure_if_better(order: Order, sysfs: Sysfs, folder: Path) -> list[str]:
    settings = order.settings
    stored = order.stored()  # again, now that the lock is held
    probe = probe_host(sysfs, main_cpu(sysfs, settings), folder)
    placement = place(sysfs, settings, probe)
    built_ins = settings.built_ins if probe.measures_built_ins else []
    workloads = [*built_ins, *settings.commands]
    if not workloads:
        return probe.method.advice
    try:
        extra_events = arrange_events(probe, settings.events)
        energy_source = energy.find_source(sysfs) if settings.energy else None
        pinner = Pinner(sysfs, probe, settings, placement.measured)
    except HostError:
        if stored is None:
            raise
        return []
    runner = _Runner(settings, sysfs, pinner, workloads, folder, placement, extra_events, energy_source)
    if stored is not None and stored.plan.settings.footprint_mib < runner.footprint_mib:
        stored = None
    if stored is not None and runner.quality <= stored.plan.quality:
        return []
    earlier = campaigns_of_this_build(order.study, settings, order.node, order.checksums)
    rehearsals = rehearse(settings, placement, known_rehearsals(earlier), [order.store, sysfs.root], order.checksums)
    levels = choose_levels(runner.pinner)
    # The trials may have shown that this host cannot pin after all.
    if stored is None or runner.quality > stored.plan.quality:
        runner.complete(order, levels, rehearsals, earlier)
    return []


def _open_campaign(order: Order, name: str, cpus: list[int], footprint_mib: int) -> StoredCampaign:
    """Return the unfinished campaign of this build, or an empty folder beside the others."""
    for number in count(1):
        campaign = StoredCampaign(RecordFolder(order.study.path / (name if number == 1 else f"{name}-{number}")))
        if not campaign.folder.has("plan"):
            break
        can_go_on = not campaign.has_ended and campaign.plan.procedure == PROCEDURE and campaign.plan.cpus == cpus
        can_go_on &= campaign.plan.settings.footprint_mib == footprint_mib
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
class _Runner:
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

    def complete(self, order: Order, levels: Levels, rehearsals: list[Rehearsal], others: list[StoredCampaign]) -> None:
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
        attempts = Attempts(self.settings, plan, self.sysfs, probe.program)
        with self.pinner.active(), progress("Measuring", len(plan.runs)) as advance:
            for index in range(len(plan.runs)):
                self._finish_run(campaign, index, earlier, watch, attempts)
                advance(1)
                if _could_not_start(campaign, index):
                    break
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
            notes.append(f"The frequency was not pinned: {self.pinner.obstacle}.")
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
            procedure=PROCEDURE,
        )

    def _finish_run(
        self, campaign: StoredCampaign, index: int, earlier: EarlierRuns, watch: Watch, attempts: Attempts
    ) -> None:
        folder = campaign.folder
        plan = campaign.plan
        run = plan.runs[index]
        if plan.method.basis == "estimated" and run.workload not in self.settings.commands:
            self._count_instructions(folder, run)
        if not folder.has(run_name(index, 1)):
            for record in earlier.attempts_at(run):
                folder.write(run_name(index, record.attempt), record)
        for attempt in range(1, self.settings.retries + 2):
            name = run_name(index, attempt)
            if not folder.has(name):
                record = attempts.make(run, attempt, self.pinner.hold(run.level))
                watch.check(run.name)
                folder.write(name, record)
            if read_attempt(folder, plan, name).fault is None:
                return

    def _count_instructions(self, folder: RecordFolder, run: PlannedRun) -> None:
        if folder.has(instructions_name(run)):
            return
        command = built_in_command(
            self.pinner.probe.program, run.workload, self.settings, self.footprint_mib, twin=run.experiment == "twin"
        )
        instructions = tools.count_instructions(command, self.folder, VALGRIND_SLOWDOWN * self.settings.timeout_s)
        folder.write(instructions_name(run), InstructionsRecord(command=command[1:], instructions=instructions))


def _could_not_start(campaign: StoredCampaign, index: int) -> bool:
    """Return whether every attempt at a workload's first run ended as when, say, a shared library is missing."""
    runs = campaign.plan.runs
    records = [campaign.folder.read(name, RunRecord) for name in attempt_names(campaign.folder, index)]
    if not all(record.status in CANNOT_EXECUTE for record in records):
        return False
    return all(earlier.name != runs[index].name for earlier in runs[:index])

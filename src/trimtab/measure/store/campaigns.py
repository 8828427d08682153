"""The campaigns that the store holds for a study, and which of them answers it."""

import math
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel

from trimtab.errors import InputError
from trimtab.host.machine import host_name
from trimtab.measure.settings import build
from trimtab.measure.settings.build import Build, MeasuredFile, NamedFile
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.plan import CampaignPlan, level_name
from trimtab.measure.settings.programs import ANTAGONIST, distinct, every_program, programs_by_point
from trimtab.measure.store.folder import RecordFolder, now
from trimtab.measure.store.records import DONE, Attempt, DoneRecord, attempt_names, read_attempt
from trimtab.measure.store.rehearsals import Rehearsal, rehearsals_in, unlike
from trimtab.storage.checksums import Checksums, digest
from trimtab.support.options import slug

FAILED = "failed"
ASSUMED = "assumed-build"
_OUTPUT = "output-"
_MEASURE_AGAIN_SINCE = "TRIMTAB_MEASURE_AGAIN_SINCE"


class FailedRecord(BaseModel):
    """Takes the place of `done` in a campaign that is no result."""

    cause: str


class AssumedRecord(BaseModel):
    """The files of a plan without checksums, as they were when its records were first reused."""

    files: list[MeasuredFile]


class OutputRecord(BaseModel):
    """An argument that names a file which the program writes."""

    name: str


class UsedRecord(BaseModel):
    """Which of the campaigns beside it a study took. The newest one of a study counts."""

    campaign: str


@dataclass(frozen=True)
class StoredCampaign:
    folder: RecordFolder

    @cached_property
    def plan(self) -> CampaignPlan:
        return self.folder.read("plan", CampaignPlan)

    @property
    def study(self) -> RecordFolder:
        return RecordFolder(self.folder.path.parent)

    @property
    def is_set_aside(self) -> bool:
        """Return whether it ended before the user asked to measure everything again."""
        since = os.environ.get(_MEASURE_AGAIN_SINCE)
        return since is not None and self.folder.written(DONE if self.folder.has(DONE) else FAILED) < since

    @property
    def has_ended(self) -> bool:
        return self.folder.has(DONE) or self.folder.has(FAILED)

    def outputs(self) -> list[str]:
        return sorted(self.folder.read(name, OutputRecord).name for name in self.folder.names(_OUTPUT))

    def note_output(self, name: str) -> None:
        record = _OUTPUT + digest(name)[:12]
        if not self.folder.has(record):
            self.folder.write(record, OutputRecord(name=name))

    def build(self) -> Build | None:
        """Return the build that was measured, or None if it is not known."""
        files = self.plan.files
        if files is None and self.folder.has(ASSUMED):
            files = self.folder.read(ASSUMED, AssumedRecord).files
        if files is None:
            return None
        outputs = [NamedFile("argument", name) for name in self.outputs()]
        return {file: checksum for file, checksum in build.from_stored(files).items() if file not in outputs}

    @cached_property
    def rehearsals(self) -> list[Rehearsal]:
        return rehearsals_in(self.folder)

    @property
    def variables(self) -> dict[str, str]:
        return {name: value for rehearsal in self.rehearsals for name, value in rehearsal.variables.items()}

    @property
    def is_of_this_host(self) -> bool:
        return self.plan.host.name == host_name()

    def build_label(self) -> str:
        known = self.build()
        unnamed = {entry for own in self.rehearsals for entry in (*own.opened.files.items(), *own.variables.items())}
        return build.label(known, unnamed) if known else ""

    def changes(self, settings: Campaign, checksums: Checksums, but: Collection[str] = ()) -> list[str]:
        """Return the files and variables that are not as they were measured, at all points `but` these."""
        known = self.build()
        if known is None:
            return []
        measured = {ANTAGONIST, *(run.name for run in self.plan.runs)}.difference(but)
        programs = {name: own for name, own in programs_by_point(settings).items() if name in measured}
        changed = build.differing(known, build.named_by(distinct(programs.values())), checksums)
        # Where the programs themselves are absent, as they are for a reviewer, other absent files mean nothing.
        is_complete = self.is_of_this_host and all(file.files() for file in known)
        for rehearsal in unlike(own for own in self.rehearsals if own.workload in programs):
            changed += rehearsal.opened.changed(checksums, self.is_of_this_host)
            changed += rehearsal.opened.missing() if is_complete else []
            changed += [f"${name}" for name in rehearsal.changed_variables()]
        return list({name.removeprefix("./"): name for name in reversed(changed)}.values())[::-1]

    def build_to_assume(self, settings: Campaign, checksums: Checksums) -> Build:
        """Return today's files if the build is unknown, or else none. Arguments might be outputs, so stay out."""
        if self.build() is not None:
            return {}
        named = [file for file in build.named_by(every_program(settings)) if file.role != "argument"]
        return build.build_of(named, checksums)

    def attempts(self, index: int) -> list[Attempt]:
        return [read_attempt(self.folder, self.plan, name) for name in attempt_names(self.folder, index)]

    def finished_attempts(self) -> list[Attempt]:
        return [read_attempt(self.folder, self.plan, name) for name in self.folder.read(DONE, DoneRecord).records]

    def failure(self, settings: Campaign) -> str | None:
        """Return why these records are no result."""
        return self.unpinned_level(settings) or self._workload_without_a_run()

    def _workload_without_a_run(self) -> str | None:
        return "; ".join(f"no run of {name} is valid: {why}" for name, why in self._failed_points.items()) or None

    @cached_property
    def failed_rehearsals(self) -> set[str]:
        """The rehearsed workloads that have no valid run, and so may not have opened all their files."""
        return {own.workload for own in self.rehearsals if own.workload in self._failed_points}

    @cached_property
    def _failed_points(self) -> dict[str, str]:
        """Return the reason for each workload, or point of a scan, that was tried and has no valid run."""
        with_a_valid_run: set[str] = set()
        reasons: dict[str, str] = {}
        for index, run in enumerate(self.plan.runs):
            if run.name in with_a_valid_run or not (attempts := self.attempts(index)):
                continue
            if fault := attempts[-1].fault:
                reasons[run.name] = fault.reason
            else:
                with_a_valid_run.add(run.name)
        return {name: reason for name, reason in reasons.items() if name not in with_a_valid_run}

    def unpinned_level(self, settings: Campaign) -> str | None:
        """Return why a listed level was never reached, if so. Workloads draw more power than the level's trial."""
        if not isinstance(settings.frequencies, list):
            return None
        by_level: dict[str, list[int]] = {}
        for index, run in enumerate(self.plan.runs):
            if run.experiment == "sweep":
                by_level.setdefault(level_name(run.level), []).append(index)
        for level, indices in by_level.items():
            if any(_reached_its_level(attempt) for index in indices for attempt in self.attempts(index)):
                continue
            faults = [attempt.fault for index in indices for attempt in self.attempts(index)]
            if missed := [fault for fault in faults if fault and fault.missed_frequency]:
                return (
                    f"cannot pin the level {level}: {len(missed)} runs missed it and none reached it (one "
                    f"{missed[0].reason}), so the driver, firmware or Slurm ignores the limit. "
                    "Mend the host, or leave this level out"
                )
        return None


def _reached_its_level(attempt: Attempt) -> bool:
    return not attempt.fault and not math.isnan(attempt.counts.achieved_ghz)


def measure_again() -> None:
    """Set aside the campaigns that have ended, for this process and its jobs."""
    os.environ.setdefault(_MEASURE_AGAIN_SINCE, now())


def finished_campaigns(study: RecordFolder) -> list[StoredCampaign]:
    """Return a study's finished campaigns, the oldest first."""
    folders = [folder for folder in study.subfolders() if folder.has(DONE)]
    return [StoredCampaign(folder) for folder in sorted(folders, key=lambda folder: folder.written(DONE))]


def of_one_footprint(campaigns: list[StoredCampaign], settings: Campaign) -> list[StoredCampaign]:
    """Keep those with the given footprint, or else with their host's largest. The default shares a folder with 256."""
    if settings.build and not settings.footprint_mib:
        return campaigns
    plans = sorted((campaign.plan for campaign in campaigns), key=lambda plan: plan.settings.footprint_mib)
    wanted = {plan.host.name: settings.footprint_mib or plan.settings.footprint_mib for plan in plans}
    return [one for one in campaigns if one.plan.settings.footprint_mib == wanted[one.plan.host.name]]


def choose_campaign(
    campaigns: list[StoredCampaign], settings: Campaign, checksums: Checksums, may_measure: bool, study_name: str = ""
) -> StoredCampaign | None:
    """Return the one of these finished campaigns to use, if any will do.

    A run that may measure takes only a campaign of the files that are here now. One that may not, takes the
    campaign that the study used last, so that a reviewer with another build gets the published numbers.
    """
    studies = dict.fromkeys(campaign.study for campaign in reversed(campaigns))
    if settings.build:
        campaigns = _of_build(campaigns, settings.build)
    elif may_measure:
        unchanged = [
            campaign
            for campaign in campaigns
            if not campaign.is_set_aside and not campaign.changes(settings, checksums)
        ]
        campaigns = [campaign for campaign in unchanged if not campaign.failure(settings)]
    last_used = [study.path / name for study in studies if (name := _last_used(study, study_name))]
    used = next((campaign for path in last_used for campaign in campaigns if campaign.folder.path == path), None)
    if used and not may_measure:
        return used
    if used:
        campaigns = [campaign for campaign in campaigns if campaign.build_label() == used.build_label()]
    return max(reversed(campaigns), key=lambda campaign: campaign.plan.quality, default=None)


def _of_build(campaigns: list[StoredCampaign], wanted: str) -> list[StoredCampaign]:
    chosen = [campaign for campaign in campaigns if campaign.build_label() == wanted]
    if not chosen:
        known = ", ".join(sorted({campaign.build_label() for campaign in campaigns} - {""}))
        have = f"it has the builds {known}" if known else "remove `build` to measure them"
        raise InputError(f"the store has no records of the build {wanted} with these settings; {have}")
    return chosen


def _uses(study: RecordFolder, study_name: str) -> list[str]:
    return study.names(f"used-by-{slug(study_name)}.")


def use_name(study_name: str, number: int) -> str:
    return f"used-by-{slug(study_name)}.{number:05d}"


def last_use(study: RecordFolder, study_name: str) -> str | None:
    return max(_uses(study, study_name), default=None)


def _last_used(study: RecordFolder, study_name: str) -> str | None:
    use = last_use(study, study_name)
    return study.read(use, UsedRecord).campaign if use else None


def note_use(campaign: StoredCampaign, settings: Campaign, checksums: Checksums, study_name: str) -> None:
    """Keep what a later run needs to choose between builds."""
    if not settings.commands and not settings.antagonist:
        return
    study = campaign.study
    with suppress(FileExistsError):  # a study with the same settings was quicker
        if assumed := campaign.build_to_assume(settings, checksums):
            campaign.folder.write(ASSUMED, AssumedRecord(files=build.as_stored(assumed)))
    if study_name and _last_used(study, study_name) != campaign.folder.path.name:
        number = int((last_use(study, study_name) or "0").rpartition(".")[2]) + 1  # an archive has only the last
        study.write(use_name(study_name, number), UsedRecord(campaign=campaign.folder.path.name))

"""Valid runs of earlier campaigns that a new one can take over: after a failure, or for more repeats or values."""

import shutil
from pathlib import Path

from trimtab.host.processes import KEPT_OUTPUT_BYTES
from trimtab.measure.settings.metrics import CUT
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.plan import PROCEDURE, CampaignPlan, PlannedRun, run_name
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.naming import can_share_runs
from trimtab.measure.store.records import Origin, RunRecord, attempt_names, files_of, read_attempt
from trimtab.measure.store.rehearsals import Rehearsal
from trimtab.storage.checksums import Checksums
from trimtab.storage.folders import files_under


class EarlierRuns:
    def __init__(self, campaigns: list[StoredCampaign], plan: CampaignPlan) -> None:
        self._plan = plan
        self._places: dict[PlannedRun, list[tuple[StoredCampaign, int]]] = {}
        self.campaigns = [earlier for earlier in campaigns if _measured_alike(earlier.plan, plan)]
        for earlier in self.campaigns:
            for index, run in enumerate(earlier.plan.runs):
                self._places.setdefault(run, []).append((earlier, index))

    def copy_to(self, folder: RecordFolder, index: int) -> None:
        """Copy an earlier campaign's attempts at a run, up to its first valid one, if it has one."""
        run = self._plan.runs[index]
        for earlier, place in self._places.get(run, []):
            names = attempt_names(earlier.folder, place)
            if valid := [
                at for at, name in enumerate(names[: self._plan.settings.retries + 1]) if self._is_valid(earlier, name)
            ]:
                for number, name in enumerate(names[: valid[0] + 1], 1):
                    _copy_files(files_of(earlier.folder, name), files_of(folder, run_name(index, number)))
                    folder.write(run_name(index, number), _record_with_origin(earlier.folder, name))
                return

    def _is_valid(self, earlier: StoredCampaign, name: str) -> bool:
        """Judge by today's metrics, which need all that the run printed if they are others."""
        record = earlier.folder.read(name, RunRecord)
        commands = [plan.settings.commands.get(record.run.workload) for plan in (earlier.plan, self._plan)]
        before, now = (command.metrics if command else {} for command in commands)
        is_cut = (record.printed or "").startswith(CUT)
        is_cut |= record.printed is None and max(len(record.stdout), len(record.stderr)) > KEPT_OUTPUT_BYTES / 2
        if is_cut and not set(now.values()) <= set(before.values()):
            return False
        is_in_time = record.elapsed_s <= self._plan.settings.timeout_s
        return is_in_time and read_attempt(earlier.folder, self._plan, name, record).fault is None


def _copy_files(source: Path, copy: Path) -> None:
    """Share them by hard links where the file system has those. They are never changed."""
    shutil.rmtree(copy, ignore_errors=True)  # what a killed campaign left before it wrote the record
    for file in files_under(source):
        place = copy / file.relative_to(source)
        place.parent.mkdir(parents=True, exist_ok=True)
        try:
            place.hardlink_to(file)
        except OSError:
            shutil.copy2(file, place)


def _record_with_origin(folder: RecordFolder, name: str) -> RunRecord:
    record = folder.read(name, RunRecord)
    origin = record.origin or Origin(
        record=f"{folder.path.parent.name}/{folder.path.name}/{name}", day=folder.day(name)
    )
    return record.model_copy(update={"origin": origin})


def campaigns_of_this_build(
    study: RecordFolder, settings: Campaign, node: str, checksums: Checksums
) -> list[StoredCampaign]:
    """Return this host's campaigns of today's files whose runs are made like these, whichever runs they have."""
    found = []
    for other_study in RecordFolder(study.path.parent).subfolders():
        campaigns = [StoredCampaign(folder) for folder in other_study.subfolders() if folder.has("plan")]
        found += [
            campaign
            for campaign in campaigns
            if campaign.is_of_this_host
            and campaign.plan.procedure == PROCEDURE
            and can_share_runs(study, settings, node, other_study, campaign.plan.settings.model_dump(mode="json"))
            and not (campaign.has_ended and campaign.is_set_aside)
            and not campaign.changes(settings, checksums, but=campaign.failed_rehearsals)
        ]
    return found


def known_rehearsals(campaigns: list[StoredCampaign]) -> list[Rehearsal]:
    return [
        own for campaign in campaigns for own in campaign.rehearsals if own.workload not in campaign.failed_rehearsals
    ]


def _measured_alike(earlier: CampaignPlan, new: CampaignPlan) -> bool:
    def conditions(plan: CampaignPlan) -> object:
        host = (plan.host.name, plan.host.cpu_model, plan.host.kernel, plan.measured_cpus, plan.antagonist_cpus)
        method = (plan.method.basis, plan.method.ref_source, plan.method.events("grouped"))
        extras = (plan.settings.footprint_mib, plan.client_cpus, plan.extra_events, plan.energy, plan.nodes)
        return host, method, extras, plan.pinned_by, plan.workloads_digest, plan.tools

    return conditions(earlier) == conditions(new)

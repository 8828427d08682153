"""Valid runs of earlier campaigns that a new one can take over: after a failure, or for more repeats."""

from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.plan import PROCEDURE, CampaignPlan, PlannedRun
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.naming import with_other_repeats
from trimtab.measure.store.records import Origin, RunRecord
from trimtab.measure.store.rehearsals import Rehearsal
from trimtab.storage.checksums import Checksums


class EarlierRuns:
    def __init__(self, campaigns: list[StoredCampaign], plan: CampaignPlan) -> None:
        self._places: dict[PlannedRun, list[tuple[StoredCampaign, int]]] = {}
        self.campaigns = [earlier for earlier in campaigns if _measured_alike(earlier.plan, plan)]
        for earlier in self.campaigns:
            for index, run in enumerate(earlier.plan.runs):
                self._places.setdefault(run, []).append((earlier, index))

    def attempts_at(self, run: PlannedRun) -> list[RunRecord]:
        """Return an earlier campaign's attempts at a run if the last of them is valid, or else none."""
        for earlier, index in self._places.get(run, []):
            attempts = earlier.attempts(index)
            if attempts and attempts[-1].fault is None:
                return [_record_with_origin(earlier.folder, attempt.name) for attempt in attempts]
        return []


def _record_with_origin(folder: RecordFolder, name: str) -> RunRecord:
    record = folder.read(name, RunRecord)
    origin = record.origin or Origin(
        record=f"{folder.path.parent.name}/{folder.path.name}/{name}", day=folder.day(name)
    )
    return record.model_copy(update={"origin": origin})


def campaigns_of_this_build(
    study: RecordFolder, settings: Campaign, node: str, checksums: Checksums
) -> list[StoredCampaign]:
    """Return this host's campaigns whose settings differ in `repeats` at most, and whose files are today's."""
    found = []
    for other_study in RecordFolder(study.path.parent).subfolders():
        campaigns = [StoredCampaign(folder) for folder in other_study.subfolders() if folder.has("plan")]
        found += [
            campaign
            for campaign in campaigns
            if campaign.is_of_this_host
            and campaign.plan.procedure == PROCEDURE
            and with_other_repeats(study, settings, node, campaign.plan.settings.repeats) == other_study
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
        extras = (plan.settings.footprint_mib, plan.client_cpus, plan.extra_events, plan.energy)
        return host, method, extras, plan.pinned_by, plan.workloads_digest, plan.tools

    return conditions(earlier) == conditions(new)

"""What is to be measured, and which stored campaign answers that."""

from dataclasses import dataclass
from pathlib import Path

from trimtab.measure.settings.options import Campaign
from trimtab.measure.store.campaigns import (
    StoredCampaign,
    choose_campaign,
    finished_campaigns,
    of_one_footprint,
)
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.naming import as_earlier_releases_read, study_folder
from trimtab.storage.checksums import Checksums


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

"""Receipts, which tie a workflow's results to raw records."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from pydantic import BaseModel

from trimtab.errors import HostError, InputError
from trimtab.measure.running.campaign import measure_cpi
from trimtab.measure.running.clocks import measure_clocks, measure_clocks_once, stored_clocks
from trimtab.measure.settings.build import MeasuredFile, as_stored, named_by
from trimtab.measure.settings.options import ANY_NODE, Campaign, Clocks
from trimtab.measure.settings.programs import every_program
from trimtab.measure.settings.scans import Parameters
from trimtab.measure.store.campaigns import ASSUMED, StoredCampaign, finished_campaigns, last_use, note_use
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.masked_copies import make_masked_copies
from trimtab.measure.store.naming import note_values, study_folder
from trimtab.measure.store.order import Order
from trimtab.measure.store.records import DONE
from trimtab.model.clocks import RECORD, ClockRecord
from trimtab.model.host import Host
from trimtab.storage.checksums import Checksums
from trimtab.storage.folders import files_under
from trimtab.support.names import listed

_MOST_NAMED = 5


def _to_the_console(sentence: str) -> None:
    print(sentence, file=sys.stderr)


class Receipt(BaseModel):
    """Where a node type's records are. Where nothing can be measured, `notes` says why."""

    node: str
    campaign: Path | None
    notes: list[str]
    record: str = RECORD  # which one in that folder, for a clock check
    size: Parameters = ()  # its runs are those of the campaign that have these values

    @classmethod
    def read(cls, path: Path) -> "Receipt":
        return cls.model_validate_json(path.read_bytes())

    def files(self) -> list[Path]:
        """Return the raw records that an analysis reads."""
        if self.campaign is None:
            return []
        return [file for file in files_under(self.campaign) if file != self.campaign / f"{ASSUMED}.json"]

    def write(self, path: Path) -> None:
        path.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class Wanted:
    """The records of one study on one node type."""

    store: Path
    settings: Campaign | Clocks
    node: str = ANY_NODE
    study_name: str = ""
    checksums: Checksums = field(default_factory=Checksums)
    size: Parameters = ()
    """The values that set the ranks, nodes and threads of the runs that are wanted."""
    is_by_size: bool = False
    """Each size is a campaign, as under Slurm. Otherwise one campaign has them all, interleaved."""
    began: str = ""
    """When the workflow did, as a record would give it."""

    @property
    def folder(self) -> RecordFolder:
        return study_folder(self.store, self.settings, self.node)

    def _order(self, settings: Campaign) -> Order:
        return Order(self.store, settings, self.node, self.checksums, self.study_name)

    def as_measured(self, may_measure: bool) -> "Wanted":
        """Return what holds these runs, or is to: the campaign of all sizes, or that of this size alone."""
        settings = self.settings
        if not self.size or isinstance(settings, Clocks):
            return self
        alone = replace(self, settings=settings.of_size(self.size))
        if not may_measure or settings.build:
            return max(self, alone, key=Wanted._last_use)
        if self.stored(may_measure):
            return self
        others = (replace(self, settings=settings.of_size(size)) for size in settings.sizes())
        return alone if self.is_by_size or all(other.stored(may_measure) for other in others) else self

    def _last_use(self) -> str:
        study = study_folder(self.store, self.settings, self.node, may_measure=False)
        use = last_use(study, self.study_name)
        if use:
            return study.written(use)
        if finished_campaigns(study):
            return "0"  # measured but never used: this sorts before any date, and after nothing
        return ""

    def stored(self, may_measure: bool) -> RecordFolder | None:
        """Return the records that would be used now, without measuring."""
        if isinstance(self.settings, Clocks):
            return stored_clocks(self.folder)
        campaign = self._order(self.settings).stored(may_measure)
        return campaign.folder if campaign else None

    def was_ever_measured(self) -> bool:
        make_masked_copies(self.store, self.settings, self.node)
        return isinstance(self.settings, Campaign) and bool(self._order(self.settings).finished())

    def has_a_build_to_assume(self, folder: RecordFolder) -> bool:
        if isinstance(self.settings, Clocks):
            return False
        return bool(StoredCampaign(folder).build_to_assume(self.settings, self.checksums))

    def receipt(self, may_measure: bool, tell: Callable[[str], None] = _to_the_console) -> Receipt:
        """Find or measure the records."""
        for copy in make_masked_copies(self.store, self.settings, self.node):
            tell(f"An earlier release stored secrets in its records. Publish only their masked copy, {copy.path}.")
        before = self.stored(may_measure)
        if before is None and not may_measure:
            raise InputError(
                f"{self.folder.path}: no complete set of raw records for this study, and measuring is off; "
                "restore measurements/, or the settings that it was measured with"
            )
        if before is None and (news := self._rebuilt()):
            tell(news)
        notes = self._measure() if may_measure else []
        folder = self.stored(may_measure)
        if folder is None:
            return Receipt(node=self.node, campaign=None, notes=notes)
        if isinstance(self.settings, Campaign):
            campaign = StoredCampaign(folder)
            if cause := campaign.unpinned_level(self.settings):
                raise HostError(f"{cause}. The records are in {folder.path}")
            if may_measure:
                note_use(campaign, self.settings, self.checksums, self.study_name)
                note_values(campaign.study)
        if folder == before and not self._was_just_measured(folder):
            tell(self.reuse_of(folder))
        return Receipt(node=self.node, campaign=folder.path, notes=[], size=self.size)

    def _was_just_measured(self, folder: RecordFolder) -> bool:
        """Return whether the job of another size measured it, in this run of the workflow."""
        return bool(self.size and self.began and folder.written(DONE) > self.began)

    def _measure(self) -> list[str]:
        if isinstance(self.settings, Clocks):
            return measure_clocks_once(self.folder, self.settings)
        return measure_cpi(self._order(self.settings))

    def _rebuilt(self) -> str | None:
        if isinstance(self.settings, Clocks) or not (campaigns := self._order(self.settings).finished()):
            return None
        newest = campaigns[-1]
        changed = newest.changes(self.settings, self.checksums)
        if not changed:
            return None
        return (
            f"{listed(changed, _MOST_NAMED)} changed after the records of {origin_of(newest.folder).day}, which stay. "
            f"To keep a study on those, give it `build: {newest.build_label()}`; an experiment calls that `keep_build`."
        )

    def reuse_of(self, folder: RecordFolder) -> str:
        origin = origin_of(folder)
        sentence = f"Reusing the records that were measured on {origin.host.name} on {origin.day}."
        if isinstance(self.settings, Clocks):
            return sentence
        campaign = StoredCampaign(folder)
        if changed := campaign.changes(self.settings, self.checksums):
            sentence += f" They are of the build {origin.build}, and {listed(changed, _MOST_NAMED)} here is another."
        named = named_by(every_program(self.settings))
        if missing := [file.name for file in named if file.role != "argument" and not file.files()]:
            sentence += f" {', '.join(missing)} is not here to compare with them."
        return sentence


@dataclass(frozen=True)
class RecordsOrigin:
    host: Host
    day: str
    build: str = ""
    files: list[MeasuredFile] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def origin_of(folder: RecordFolder) -> RecordsOrigin:
    if folder.has(RECORD):
        return RecordsOrigin(folder.read(RECORD, ClockRecord).host, folder.day(RECORD))
    campaign = StoredCampaign(folder)
    files = as_stored(campaign.build() or {}) if campaign.plan.files else []
    return RecordsOrigin(campaign.plan.host, folder.day(DONE), campaign.build_label(), files, campaign.variables)


def measured_anew(store: Path, settings: Campaign | Clocks) -> Receipt:
    """Measure into the first series that has no finished measurement. A command has no config to name one."""
    store.mkdir(parents=True, exist_ok=True)  # so that a bad folder fails before the campaign
    if isinstance(settings, Clocks):
        name = f"clocks-{time.time_ns()}"
        RecordFolder(store).write(name, measure_clocks(settings))
        return Receipt(node=ANY_NODE, campaign=store, notes=[], record=name)
    candidates = (Wanted(store, settings.model_copy(update={"series": str(number)})) for number in count(1))
    unfinished = next(wanted for wanted in candidates if not wanted.was_ever_measured())
    return unfinished.receipt(may_measure=True)

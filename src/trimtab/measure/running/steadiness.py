"""Noticing a file that changes while a campaign runs, so that two builds never share one."""

from trimtab.errors import HostError
from trimtab.measure.settings.build import NamedFile, named_by
from trimtab.measure.settings.opened import path_of
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import ANTAGONIST, programs_by_point
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.storage.checksums import Checksums, Stamp, stamp_of


class Watch:
    def __init__(self, campaign: StoredCampaign, settings: Campaign, checksums: Checksums) -> None:
        self._campaign = campaign
        self._settings = settings
        self._checksums = checksums
        self._build = campaign.build() or {}
        # A build's sources change no run, and can be many, so they are checked only at the end.
        self._named = {
            point: named_by(program for program in programs if not program.is_a_build)
            for point, programs in programs_by_point(settings).items()
        }
        self._opened = {rehearsal.workload: rehearsal.opened.files for rehearsal in campaign.rehearsals}
        self._named_stamps = {file: file.stamps() for file in self._build}
        self._opened_stamps: dict[str, Stamp | None] = {}

    def check(self, point: str) -> None:
        """Raise if a file of the run that has just ended is not the one that the campaign began with."""
        for name in (point, ANTAGONIST):
            for file in self._named.get(name, []):
                self._check_named(file)
            for opened, checksum in self._opened.get(name, {}).items():
                self._check_opened(opened, checksum)

    def check_all(self) -> None:
        for point in self._named:
            self.check(point)
        if changed := self._campaign.changes(self._settings, self._checksums):
            raise _changed_meanwhile(changed[0])

    def _check_named(self, file: NamedFile) -> None:
        if file not in self._build or (stamps := file.stamps()) == self._named_stamps[file]:
            return
        self._named_stamps[file] = stamps
        if file.role == "argument":
            self._campaign.note_output(file.name)
        elif file.checksum(self._checksums) != self._build[file]:
            raise _changed_meanwhile(file.name)

    def _check_opened(self, name: str, checksum: str) -> None:
        stamp = stamp_of(path_of(name))
        if stamp is None or stamp != self._opened_stamps.get(name):
            if self._checksums.of(path_of(name)) != checksum:
                raise _changed_meanwhile(name)
            self._opened_stamps[name] = stamp


def _changed_meanwhile(name: str) -> HostError:
    return HostError(
        f"{name} changed while it was being measured. Run again to measure it as it is now. "
        "If the program itself writes it, or it does not matter, list it under `ignore` and not under `inputs`"
    )

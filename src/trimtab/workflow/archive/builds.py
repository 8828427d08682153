"""Whether the measured programs, and all that they opened, are still the same; and what cannot be told."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trimtab.errors import InputError
from trimtab.host.machine import host_name
from trimtab.measure.settings.build import from_stored
from trimtab.measure.settings.opened import is_of_the_system, name_of
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.rehearsals import Rehearsal, rehearsals_in, unlike
from trimtab.storage.checksums import Checksums
from trimtab.support.names import listed
from trimtab.workflow.archive.manifest import Manifest, Measurement
from trimtab.workflow.archive.measured_files import in_the_study

_MOST_NAMED = 8


def _rehearsals(measurement: Measurement) -> list[Rehearsal]:
    with suppress(InputError):  # a damaged record is a difference of its own
        return unlike(rehearsals_in(RecordFolder(Path(measurement.records))))
    return []


@dataclass(frozen=True)
class OtherFile:
    """A file that is here, and is not the one that was measured."""

    measurement: Measurement
    name: str
    role: str

    @property
    def is_a_source(self) -> bool:
        """Return whether it is the study's own, and so neither installed nor built."""
        name = name_of(str(Path(self.name).expanduser()))
        is_installed = self.role == "program" and "/" not in self.name
        return not is_installed and in_the_study(name) is not None and name not in self.measurement.products

    def __str__(self) -> str:
        return f"{self.role} {self.name}: not the one that {self.measurement.study} measured"


def other_files(manifest: Manifest) -> Iterator[OtherFile]:
    checksums = Checksums()
    for measurement in manifest.measurements:
        others = {
            file.name.removeprefix("./"): OtherFile(measurement, file.name, file.role)
            for file, checksum in from_stored(measurement.files).items()
            if file.checksum(checksums) not in (None, checksum)
        }
        for rehearsal in _rehearsals(measurement):
            for name in rehearsal.opened.changed(checksums, measurement.host == host_name()):
                others.setdefault(name, OtherFile(measurement, name, "opened file"))
        yield from others.values()


def unchecked(manifest: Manifest) -> Iterator[str]:
    """Yield a sentence for each thing that cannot be checked. The records stand without them."""
    absent: dict[str, str] = {}
    for measurement in manifest.measurements:
        rehearsals = _rehearsals(measurement)
        names = [file.name for file in from_stored(measurement.files) if not file.files()]
        names += [name for own in rehearsals for name in own.opened.missing() if not is_of_the_system(name)]
        names = [name for name in names if str(Path(name)) not in measurement.products and not _is_a_copy(name)]
        absent |= {name.removeprefix("./"): name for name in reversed(names)}
        if gaps := _gaps(measurement, rehearsals):
            yield f"Not checked for {measurement.study}: {listed(gaps, _MOST_NAMED)}."
        if variables := sorted({name for own in rehearsals for name in own.changed_variables()}):
            yield f"{measurement.study} was measured with another {', '.join(variables)} than this shell has."
    if absent:
        yield f"Measured, but not here to be checked: {listed(sorted(absent.values()), _MOST_NAMED)}."
    for output, gaps in manifest.gaps.items():
        yield f"Not checked for {output}: {listed(gaps, _MOST_NAMED)}."
    if not manifest.covers_the_report:
        yield "This manifest does not cover the page or numbers.tex, so they were not checked."


def _is_a_copy(name: str) -> bool:
    """Return whether a build apart read it, and the study has the original."""
    own = in_the_study(name)
    return own not in (None, name) and Path(str(own)).exists()


def _gaps(measurement: Measurement, rehearsals: list[Rehearsal]) -> list[str]:
    if not rehearsals:
        return ["the files that its programs open, which earlier releases did not note"] if measurement.files else []
    gaps = [gap for rehearsal in rehearsals for gap in rehearsal.opened.gaps] + measurement.build_gaps
    if measurement.host != host_name():
        gaps.append(f"the system's own files on {measurement.host}")
    return list(dict.fromkeys(gaps))

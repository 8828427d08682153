"""Whether the measured programs, and all that they opened, are still the same; and what cannot be told."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trimtab.errors import InputError
from trimtab.host.machine import host_name
from trimtab.measure.settings.build import from_stored
from trimtab.measure.settings.opened import is_of_the_system
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.rehearsals import Rehearsal, rehearsals_in, unlike
from trimtab.storage.checksums import Checksums
from trimtab.support.names import listed
from trimtab.workflow.archive.manifest import Manifest, Measurement

_MOST_NAMED = 8


def _rehearsals(measurement: Measurement) -> list[Rehearsal]:
    with suppress(InputError):  # a damaged record is a difference of its own
        return unlike(rehearsals_in(RecordFolder(Path(measurement.records))))
    return []


def other_builds(manifest: Manifest) -> Iterator[str]:
    checksums = Checksums()
    for measurement in manifest.measurements:
        named = from_stored(measurement.files)
        others = {
            file.name.removeprefix("./"): f"{file.role} {file.name}"
            for file, checksum in named.items()
            if file.checksum(checksums) not in (None, checksum)
        }
        for rehearsal in _rehearsals(measurement):
            for name in rehearsal.opened.changed(checksums, measurement.host == host_name()):
                others.setdefault(name, f"opened file {name}")
        yield from (f"{file}: not the one that {measurement.study} measured" for file in others.values())


def unchecked(manifest: Manifest) -> Iterator[str]:
    """Yield a sentence for each thing that cannot be checked. The records stand without them."""
    absent: dict[str, str] = {}
    for measurement in manifest.measurements:
        rehearsals = _rehearsals(measurement)
        names = [file.name for file in from_stored(measurement.files) if not file.files()]
        names += [name for own in rehearsals for name in own.opened.missing() if not is_of_the_system(name)]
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


def _gaps(measurement: Measurement, rehearsals: list[Rehearsal]) -> list[str]:
    if not rehearsals:
        return ["the files that its programs open, which earlier releases did not note"] if measurement.files else []
    gaps = [gap for rehearsal in rehearsals for gap in rehearsal.opened.gaps]
    if measurement.host != host_name():
        gaps.append(f"the system's own files on {measurement.host}")
    return list(dict.fromkeys(gaps))

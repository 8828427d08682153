"""What differs from a manifest. Every file is read; no remembered checksum counts."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from trimtab.config.root import Config
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.naming import without_values
from trimtab.storage.checksums import Checksums
from trimtab.storage.folders import files_under
from trimtab.support.masking import variables_in
from trimtab.workflow.archive.builds import other_builds
from trimtab.workflow.archive.contents import records_jobs
from trimtab.workflow.archive.manifest import Manifest, settings_of
from trimtab.workflow.freshness.code import versions
from trimtab.workflow.freshness.records import title_of, wanted_by
from trimtab.workflow.layout import Layout, located, portable
from trimtab.workflow.sources import listing

_NEVER_QUOTED = {
    "README.md",
    "manifest.json",
    "logs",
    "provenance",
    "receipts",
    "parts",
    "converted",
    "downloads",
    "builds",
    "outputs",
}
"""At the top of `results/`."""


def differences(manifest: Manifest, config: Config) -> Iterator[str]:
    # Through the model again, so that keys added since the manifest was written take their defaults.
    published = Config.checked(manifest.config, "the manifest's config")
    yield from _changed_values("config ", settings_of(published), settings_of(config))
    yield from _changed_values("version ", manifest.versions, versions())
    yield from _changed_files("input", manifest.inputs)
    yield from _changed_listings(manifest)
    yield from other_builds(manifest)
    yield from _other_values(manifest, config)
    yield from _changed_files("record", manifest.records)
    yield from _changed_files("output", manifest.outputs)
    yield from _unlisted_outputs(manifest)


def _changed_values(prefix: str, before: Mapping[str, object], now: Mapping[str, object]) -> Iterator[str]:
    for key in {**before, **now}:
        old = before.get(key)
        new = now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changed_values(f"{prefix}{key}.", old, new)
        elif old != new:
            yield f"{prefix}{key}: was {json.dumps(old)}, is {json.dumps(new)}"


def _changed_files(kind: str, checksums: Mapping[str, str]) -> Iterator[str]:
    for name, checksum in checksums.items():
        now = Checksums().of(located(name))
        if now != checksum:
            yield f"{kind} {name}: {'changed' if now else 'missing'}"


def _changed_listings(manifest: Manifest) -> Iterator[str]:
    for source, names in manifest.listed.items():
        path = located(source)
        folder = path if path.is_dir() else path.parent
        for name in sorted(set(listing(path, Path(manifest.results))).difference(names)):
            yield f"input {portable(folder / name)}: added"


def _other_values(manifest: Manifest, config: Config) -> Iterator[str]:
    """An archive's records do not tell their values from the environment, so a reviewer's own do not count."""
    used = {measurement.study: RecordFolder(Path(measurement.records).parent) for measurement in manifest.measurements}
    for job in records_jobs(config):
        folder, now = used.get(title_of(job)), wanted_by(job).folder
        if folder and folder != now and folder != without_values(folder) == without_values(now):
            yield f"variable {' or '.join(variables_in(job.settings))}: not the value that {title_of(job)} measured"


def _unlisted_outputs(manifest: Manifest) -> Iterator[str]:
    layout = Layout(Path.cwd(), Path(manifest.results))
    expected = {*manifest.outputs, *manifest.inputs}
    if not manifest.covers_the_report:
        expected |= {portable(layout.page), portable(layout.numbers)}
    for top in sorted(layout.results.glob("[!.]*")):
        if top.name not in _NEVER_QUOTED:
            for name in map(portable, files_under(top)):
                if name not in expected:
                    yield f"output {name}: not in the manifest, so it is added or left over"

"""What differs from a manifest. Every file is read; no remembered checksum counts."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from trimtab.config.root import Config
from trimtab.errors import InputError
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.naming import without_values
from trimtab.storage.checksums import Checksums
from trimtab.storage.folders import files_under
from trimtab.support.masking import variables_in
from trimtab.support.names import listed
from trimtab.workflow.archive.builds import OtherFile, other_files, unchecked
from trimtab.workflow.archive.contents import records_jobs
from trimtab.workflow.archive.manifest import Manifest, read_manifest, settings_of
from trimtab.workflow.archive.other_versions import what_still_matches
from trimtab.workflow.archive.remeasured import Remeasured
from trimtab.workflow.freshness.code import versions
from trimtab.workflow.freshness.records import title_of, wanted_by
from trimtab.workflow.layout import Layout, located, portable
from trimtab.workflow.sources import listing

_MOST_NAMED = 8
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


@dataclass
class Verdict:
    differences: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    """What still matches, and whether new measurements bear out the old."""
    unchecked: list[str] = field(default_factory=list)
    is_borne_out: bool = True

    @property
    def holds(self) -> bool:
        return self.is_borne_out and not self.differences


def verdict_on(published: Manifest, config: Config) -> Verdict:
    """Compare the study with a manifest. What rests on new records is compared with the manifest of the last run."""
    latest = _latest(published)
    again = Remeasured.since(published, latest, config)
    verdict = Verdict(unchecked=list(dict.fromkeys(unchecked(latest if again.studies else published))))
    expected = _without_what_follows(published, again)
    other_versions = list(_changed_values("version ", published.versions, versions()))
    if other_versions and latest.versions == versions():
        rewritten = [name for name, old in expected.outputs.items() if latest.outputs.get(name, old) != old]
        explained, sentence = what_still_matches(expected, rewritten)
        expected.outputs |= {name: latest.outputs[name] for name in explained}
        verdict.findings += [sentence] if expected.outputs else []
    if again.studies:  # no two measurements have the same bytes, so the versions need not be the same either
        verdict.findings[:0] = other_versions
        expected.versions = versions()
        expected.outputs |= {name: checksum for name, checksum in latest.outputs.items() if again.explains(name)}
    found = [*differences(expected, config, again.titles), *(differences(latest, config) if again.studies else ())]
    series = tuple(f"config {study.replace('/', '.', 1)}.series: " for study in again.studies)
    verdict.differences = [line for line in dict.fromkeys(found) if not line.startswith(series)]
    others = [other for other in _other_files(published, config) if not other.is_a_source]
    if names := sorted({other.name for other in others if not _counts(other, published, again.titles)}):
        verdict.unchecked.append(f"Built or installed here, and not as published: {listed(names, _MOST_NAMED)}.")
    for study, judgement in again.judgements():
        first, *grounds = judgement.lines
        verdict.findings += [f"{study} was measured again: {first}", *(f"  {line}" for line in grounds)]
        verdict.is_borne_out &= judgement.is_borne_out
    return verdict


def _latest(published: Manifest) -> Manifest:
    with suppress(InputError):  # without one, nothing is explained by a later run
        return read_manifest(Layout(Path.cwd(), Path(published.results)).manifest)
    return published


def _without_what_follows(published: Manifest, again: Remeasured) -> Manifest:
    replaced = again.replaced_campaigns()
    records = {name: old for name, old in published.records.items() if replaced.isdisjoint(Path(name).parents)}
    outputs = {name: old for name, old in published.outputs.items() if not again.explains(name)}
    return published.model_copy(update={"records": records, "outputs": outputs})


def differences(manifest: Manifest, config: Config, remeasured: Collection[str] = ()) -> Iterator[str]:
    # Through the model again, so that keys added since the manifest was written take their defaults.
    published = Config.checked(manifest.config, "the manifest's config")
    yield from _changed_values("config ", settings_of(published), settings_of(config))
    yield from _changed_values("version ", manifest.versions, versions())
    yield from _changed_files("input", manifest.inputs)
    yield from _changed_listings(manifest)
    yield from _changed_files("source", {n: old for n, old in (manifest.sources or {}).items() if Path(n).exists()})
    yield from (str(other) for other in _other_files(manifest, config) if _counts(other, manifest, remeasured))
    yield from (line for title, line in _other_values(manifest, config) if title not in remeasured)
    yield from _changed_files("record", manifest.records)
    yield from _changed_files("output", manifest.outputs)
    yield from _unlisted_outputs(manifest)


def _other_files(manifest: Manifest, config: Config) -> list[OtherFile]:
    """A study that is pinned to a build is meant to outlast its files."""
    pinned = {title_of(job) for job in records_jobs(config) if getattr(wanted_by(job).settings, "build", None)}
    return [other for other in other_files(manifest) if other.measurement.study not in pinned]


def _counts(other: OtherFile, manifest: Manifest, remeasured: Collection[str]) -> bool:
    """An archive lists its own sources. Its reviewer, like anyone who measures again, has other builds and tools."""
    return manifest.sources is None and (other.is_a_source or other.measurement.study not in remeasured)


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


def _other_values(manifest: Manifest, config: Config) -> Iterator[tuple[str, str]]:
    """An archive's records do not tell their values from the environment, so a reviewer's own do not count."""
    used = {measurement.study: RecordFolder(Path(measurement.records).parent) for measurement in manifest.measurements}
    for job in records_jobs(config):
        folder, now = used.get(title_of(job)), wanted_by(job).folder
        if folder and folder != now and folder != without_values(folder) == without_values(now):
            names = " or ".join(variables_in(job.settings))
            yield title_of(job), f"variable {names}: not the value that {title_of(job)} measured"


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

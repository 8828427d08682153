"""Which studies were measured again since a manifest was published, and what follows from that."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from trimtab.analysis.stats.margins import FALSE_ALARM_RATE
from trimtab.config.root import Config
from trimtab.workflow.archive.bearing_out import Judgement, judged
from trimtab.workflow.archive.manifest import Manifest
from trimtab.workflow.freshness.records import title_of
from trimtab.workflow.graph import jobs_of
from trimtab.workflow.layout import Layout, portable


@dataclass(frozen=True)
class Remeasured:
    published: Manifest
    latest: Manifest
    titles: set[str]
    """As measurements name their study, with its node type."""
    studies: list[str]
    outputs: set[Path]
    """Those of the jobs that rest on the new records."""

    @classmethod
    def since(cls, published: Manifest, latest: Manifest, config: Config) -> "Remeasured":
        titles = {one.study for one in published.measurements if _has_new_records(one.study, published, latest)}
        jobs = jobs_of(config, Layout(Path.cwd(), Path(published.results))).values()
        measuring = [job for job in jobs if job.step == "records" and title_of(job) in titles]
        outputs: set[Path] = set()
        reached = measuring
        while reached:
            outputs.update(output for job in reached for output in job.outputs)
            reached = [job for job in jobs if job.output not in outputs and outputs.intersection(job.upstream)]
        studies = list(dict.fromkeys(f"{job.study}/{job.name}" for job in measuring))
        return cls(published, latest, set(map(title_of, measuring)), studies, {Path(portable(one)) for one in outputs})

    def explains(self, output: str) -> bool:
        return not self.outputs.isdisjoint([Path(output), *Path(output).parents])

    def replaced_campaigns(self) -> set[Path]:
        """Return the published campaigns that were deleted, and so cannot be checked. A new one may have the name."""
        folders = {Path(one.records) for one in self.published.measurements if one.study in self.titles}
        reused = {Path(one.records) for one in self.latest.measurements}
        return {folder for folder in folders if folder in reused or not folder.exists()}

    def judgements(self) -> Iterator[tuple[str, Judgement]]:
        compared = [
            name for name in self.studies if name in self.published.experiments.keys() & self.latest.experiments
        ]
        for study in self.studies:
            if study not in compared:
                yield study, Judgement(False, ["cannot tell, since the manifest has intervals only of experiments."])
                continue
            old, new = (_machines(manifest, self._titles_of(study)) for manifest in (self.published, self.latest))
            estimates = self.published.experiments[study], self.latest.experiments[study]
            yield study, judged(*estimates, old == new, FALSE_ALARM_RATE / len(compared))

    def _titles_of(self, study: str) -> set[str]:
        return {title for title in self.titles if title == study or title.startswith(f"{study} on ")}


def _records_of(title: str, manifest: Manifest) -> set[str]:
    folders = {Path(one.records) for one in manifest.measurements if one.study == title}
    return {checksum for name, checksum in manifest.records.items() if Path(name).parent in folders}


def _has_new_records(title: str, published: Manifest, latest: Manifest) -> bool:
    """Each record holds its time, so a new campaign shares none with the old. An edited one shares all but a few."""
    new = _records_of(title, latest)
    return bool(new) and new.isdisjoint(_records_of(title, published))


def _machines(manifest: Manifest, titles: Collection[str]) -> set[tuple[str, str, int | None]]:
    hosts = [manifest.hosts[one.records] for one in manifest.measurements if one.study in titles]
    return {(host.name, host.cpu_model, host.cpus) for host in hosts}

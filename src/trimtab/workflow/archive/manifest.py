"""What went into a run and what came out, from the provenance of its jobs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, JsonValue, ValidationError, field_serializer, field_validator

from trimtab.config.root import Config
from trimtab.errors import InputError, OutdatedError, TrimtabError
from trimtab.measure.receipts import Receipt, origin_of
from trimtab.measure.settings.build import MeasuredFile
from trimtab.measure.settings.options import Campaign
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.measure.store.folder import RecordFolder
from trimtab.model.host import Host
from trimtab.storage.files import read_document
from trimtab.support.homes import with_tilde, without_homes
from trimtab.support.masking import map_texts
from trimtab.workflow.archive.estimates import Estimates, estimates_in
from trimtab.workflow.bundle import STORE
from trimtab.workflow.freshness.code import job_digest, versions
from trimtab.workflow.freshness.provenance import Provenance, provenance_of
from trimtab.workflow.freshness.records import title_of, wanted_by
from trimtab.workflow.jobs import Step, WorkflowJob
from trimtab.workflow.layout import Layout, located

_QUOTED: tuple[Step, ...] = ("analysis", "chapter", "paper_figure", "paper_table")
"""The steps whose outputs a paper may quote."""


class Measurement(BaseModel):
    study: str
    records: str
    host: str
    day: str
    build: str
    files: list[MeasuredFile]
    variables: dict[str, str] = {}
    products: list[str] = []
    """What its builds wrote."""
    build_gaps: list[str] = []
    """What could not be followed in them."""

    @field_validator("files")
    @classmethod
    def _at_home(cls, files: list[MeasuredFile]) -> list[MeasuredFile]:
        return [replace(file, name=str(located(file.name))) if file.name[:2] == "~/" else file for file in files]

    @field_serializer("files")
    def _with_tildes(self, files: list[MeasuredFile]) -> list[MeasuredFile]:
        return [replace(file, name=with_tilde(Path(file.name))) if file.name[:1] == "/" else file for file in files]


class Manifest(BaseModel):
    """A field that is added needs a default, for the manifests that are published already."""

    format_version: int = 1
    config: dict[str, JsonValue]
    versions: dict[str, str]
    seeds: dict[str, int] = {}
    hosts: dict[str, Host] = {}
    measurements: list[Measurement] = []
    results: str = "results"
    listed: dict[str, list[str]] = {}
    """The files of each trace."""
    inputs: dict[str, str]
    records: dict[str, str]
    outputs: dict[str, str]
    gaps: dict[str, list[str]] = {}
    """What the user's code rests on and could not be followed, by its job's output."""
    experiments: dict[str, Estimates] = {}
    sources: dict[str, str] | None = None
    """In an archive, the files that measured programs read, as they were packed."""
    rounded: dict[str, str] = {}
    """In an archive, the checksums of the tables without the last digits of their numbers."""

    @property
    def covers_the_report(self) -> bool:
        """Return whether it lists the page and numbers.tex. Release 1's list neither, and do not name `results`."""
        return "results" in self.model_fields_set


def settings_of(config: Config) -> dict[str, JsonValue]:
    return map_texts(config.model_dump(mode="json", exclude={"measure"}), without_homes)


def read_manifest(path: Path) -> Manifest:
    try:
        return Manifest.model_validate_json(read_document(path))
    except ValidationError:
        raise InputError(f"{path}: not a manifest that trimtab wrote") from None


def build_manifest(config: Config, jobs: Sequence[WorkflowJob], layout: Layout) -> Manifest:
    records = [_provenance(job, layout) for job in jobs]
    _refuse_mixed_contents(records)
    manifest = Manifest(
        config=settings_of(config), versions=versions(), results=str(layout.results), inputs={}, records={}, outputs={}
    )
    written = {name for record in records for name in record.wrote}
    for job, record in zip(jobs, records, strict=True):
        manifest.listed |= record.listed
        if record.gaps:
            manifest.gaps[str(job.output)] = record.gaps
        for name, checksum in record.read.items():
            if located(name).is_relative_to(STORE):
                manifest.records[name] = checksum
            elif name not in written:
                manifest.inputs[name] = checksum
        if job.step == "download":
            manifest.inputs |= record.wrote
        elif job.step in _QUOTED and job.part is None:
            manifest.outputs |= record.wrote
        elif job.step == "records":
            _add_measurement(manifest, job)
        if job.step == "analysis" and job.study == "experiments":
            manifest.experiments[f"{job.study}/{job.name}"] = estimates_in(job.output)
    return manifest


def _provenance(job: WorkflowJob, layout: Layout) -> Provenance:
    record = provenance_of(job.output, layout)
    if record is None or record.job_digest != job_digest(job):
        raise TrimtabError(f"{job.output} was not made with this config and code; run the whole workflow again")
    return record


def _refuse_mixed_contents(records: Sequence[Provenance]) -> None:
    seen: dict[str, str] = {}
    for record in records:
        for name, checksum in (record.read | record.wrote).items():
            if seen.setdefault(name, checksum) != checksum:
                raise OutdatedError(f"{name} changed between two jobs that use it; run again")


def _add_measurement(manifest: Manifest, job: WorkflowJob) -> None:
    settings = wanted_by(job).settings
    if isinstance(settings, Campaign):
        manifest.seeds[f"{job.study}/{job.name}"] = settings.seed
    campaign = Receipt.read(job.output).campaign
    listed = {(one.study, one.records) for one in manifest.measurements}
    if campaign is None or (title_of(job), str(campaign)) in listed:
        return
    origin = origin_of(RecordFolder(campaign))
    builds = StoredCampaign(RecordFolder(campaign)).plan.builds if isinstance(settings, Campaign) else []
    manifest.hosts[str(campaign)] = origin.host
    manifest.measurements.append(
        Measurement(
            study=title_of(job),
            records=str(campaign),
            host=origin.host.name,
            day=origin.day,
            build=origin.build,
            files=origin.files,
            variables=origin.variables,
            products=sorted({name for built in builds for name in built.products}),
            build_gaps=sorted({gap for built in builds for gap in built.opened.gaps}),
        )
    )

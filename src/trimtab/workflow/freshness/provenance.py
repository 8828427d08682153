"""What each job read and wrote, and whether that still holds."""

from collections.abc import Callable, Iterable
from pathlib import Path

from pydantic import BaseModel, ValidationError

from trimtab.errors import OutdatedError
from trimtab.measure.settings.opened import Opened
from trimtab.report.page.entries import ENTRY, PREVIEW
from trimtab.storage.checksums import Stamp, stamp_of
from trimtab.storage.folders import files_under, listed_files
from trimtab.workflow.bundle import CHECKSUMS
from trimtab.workflow.freshness.code import job_digest
from trimtab.workflow.freshness.opened import changed_since, data_files, remember
from trimtab.workflow.jobs import Request, WorkflowJob
from trimtab.workflow.layout import Layout, located, portable
from trimtab.workflow.sources import listing


class Provenance(BaseModel):
    """The checksums of what one job read and wrote, by the files' portable names."""

    format_version: int = 1
    job_digest: str
    listed: dict[str, list[str]]
    """The files of each source."""
    read: dict[str, str]
    wrote: dict[str, str]
    gaps: list[str] = []
    """What the user's code rests on, and could not be followed."""


def provenance_of(output: Path, layout: Layout) -> Provenance | None:
    try:
        return Provenance.model_validate_json(layout.provenance(output).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


class Ledger:
    """The files that a running job has read, from which its provenance is written."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self._listed = self._listings()
        self._stamps: dict[Path, Stamp | None] = {}
        self._read: dict[str, str] = {}
        self._gaps: list[str] = []

    def _listings(self) -> dict[str, list[str]]:
        return {name: listing(located(name), self.request.layout.results) for name in self.request.job.sources}

    def will_read(self, files: Iterable[Path]) -> None:
        for file in files:
            if file not in self._stamps:
                self._stamps[file] = stamp_of(file)
                if checksum := CHECKSUMS.of(file):
                    self._read[portable(file)] = checksum

    def add_opened(self, opened: Opened) -> None:
        self.will_read(data_files(opened))
        self._gaps = opened.gaps
        remember(opened, self.request.job)

    def changed_meanwhile(self) -> list[str]:
        touched = [file for file, stamp in self._stamps.items() if stamp_of(file) != stamp]
        files = [portable(file) for file in touched if CHECKSUMS.of(file) != self._read.get(portable(file))]
        return files + [name for name, now in self._listings().items() if now != self._listed[name]]

    def close(self) -> None:
        job = self.request.job
        written = [file for output in job.outputs for file in files_under(output)]
        record = Provenance(
            job_digest=self.request.job_digest,
            listed=self._listed,
            read=dict(sorted(self._read.items())),
            wrote={portable(file): CHECKSUMS.of(file) or "" for file in written},
            gaps=self._gaps,
        )
        path = self.request.layout.provenance(job.output)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(record.model_dump_json(indent=1) + "\n", encoding="utf-8")


def why_stale(job: WorkflowJob, layout: Layout, checksum_of: Callable[[Path], str | None]) -> str | None:
    """Return why the job must run again, or None if its outputs are what it would write now."""
    record = provenance_of(job.output, layout)
    if record is None:
        return "it has not run yet"
    if record.job_digest != job_digest(job):
        return "its settings or the code changed"
    return _changed_file(record, layout, checksum_of) or (changed_since(job) if job.runs_users_code else None)


def _changed_file(record: Provenance, layout: Layout, checksum_of: Callable[[Path], str | None]) -> str | None:
    for name, files in record.listed.items():
        if listing(located(name), layout.results) != files:
            return f"the list of files of {name} changed"
    for name, checksum in (record.wrote | record.read).items():
        if checksum_of(located(name)) != checksum:
            return f"{name} changed"
    return None


def refuse_outdated(jobs: Iterable[WorkflowJob], layout: Layout) -> None:
    """Raise if a user's file has changed since one of these jobs read it, as when a measured program rewrites it."""
    for job in jobs:
        record = provenance_of(job.output, layout) if job.sources else None
        if record and (change := _changed_file(record, layout, CHECKSUMS.of)):
            raise OutdatedError(f"{change} during this run, so {job.output} is out of date; run again")


def own_files(output: Path, layout: Layout) -> set[Path]:
    """Return the files of a job's output that trimtab wrote."""
    if record := provenance_of(output, layout):
        return {located(name) for name in record.wrote}
    # It was killed before it wrote its provenance, or it is release 1's.
    if output.is_file():
        return {output}
    if output.parent in (layout.results / "paper", layout.results / "tables"):
        for_the_paper = [f"{output.name}.{suffix}" for suffix in ("csv", "pdf", "svg", "png", "tex")]
        return {output / name for name in (*for_the_paper, ENTRY, PREVIEW)}
    if output.parent in (layout.results / "downloads", layout.results / "outputs"):
        return set(files_under(output))
    return listed_files(output)


def user_files_in(output: Path, layout: Layout) -> list[Path]:
    own = {file.absolute() for file in own_files(output, layout)}
    return [file for file in files_under(output) if file.absolute() not in own]

"""The jobs of the report: a chapter for each result, the manifest, and the page that shows both."""

import tempfile
from dataclasses import replace
from pathlib import Path

from trimtab.config.root import Config
from trimtab.publish import chapter_of
from trimtab.report.page.chapter import write_chapter
from trimtab.report.page.entries import ENTRY
from trimtab.report.page.html import write_page
from trimtab.storage.checksums import Checksums
from trimtab.storage.folders import staged
from trimtab.stored import open_result
from trimtab.studies import study_named
from trimtab.workflow.archive.manifest import Manifest, build_manifest, read_manifest
from trimtab.workflow.freshness.provenance import Ledger, refuse_outdated
from trimtab.workflow.graph import jobs_of
from trimtab.workflow.jobs import Request, WorkflowJob
from trimtab.workflow.layout import portable

_NOT_DRAWN = "As one of many results, this has no figures. Declare those that you need, or set draw_all in the config."


def chapter(request: Request, ledger: Ledger) -> None:
    job = request.job
    [folder] = job.upstream
    result = open_result(folder)
    content = replace(chapter_of(result, job.name), pattern=job.study, config_options=study_named(result.study).options)
    if not job.is_drawn:
        content.section.caveats.append(_NOT_DRAWN)
        content = replace(content, figures={})
    with staged(job.output) as stage:
        write_chapter(content, job.name, f"{folder.parent.name}/{folder.name}", stage)


def _write_page(page_job: WorkflowJob, content: Manifest, folder: Path) -> list[str]:
    shown = page_job.upstream[1:]
    declared = [output for output in shown if (output / ENTRY).exists()]
    chapters = [output for output in shown if not (output / ENTRY).exists()]
    return write_page(str(content.config["title"]), chapters, content.model_dump(mode="json"), folder, declared)


def manifest(request: Request, ledger: Ledger) -> None:
    layout = request.layout
    config = Config.model_validate(request.job.settings)
    jobs = jobs_of(config, layout)
    ledger.will_read(layout.provenance(output) for output in request.job.upstream)
    earlier = [jobs[output] for output in request.job.upstream]
    content = build_manifest(config, earlier, layout)
    refuse_outdated(earlier, layout)
    # The page shows the manifest, and the manifest vouches for the page, so it is drafted here for its checksums.
    with tempfile.TemporaryDirectory(prefix="trimtab-") as draft:
        _write_page(jobs[layout.page], content, Path(draft))
        for output in jobs[layout.page].outputs:
            content.outputs[portable(output)] = Checksums().of(Path(draft, output.name)) or ""
    request.job.output.write_text(content.model_dump_json(indent=1) + "\n", encoding="utf-8")


def page(request: Request, ledger: Ledger) -> None:
    job = request.job
    print(*_write_page(job, read_manifest(request.layout.manifest), job.output.parent), sep="\n")

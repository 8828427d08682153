"""The job that draws a result's chapter."""

from trimtab.publish import chapter_of
from trimtab.report.page.chapter import write_chapter
from trimtab.storage.folders import staged
from trimtab.stored import open_result
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.jobs import Request


def chapter(request: Request, ledger: Ledger) -> None:
    job = request.job
    [folder] = job.upstream
    with staged(job.output) as stage:
        write_chapter(chapter_of(open_result(folder), job.name), job.name, f"{folder.parent.name}/{folder.name}", stage)

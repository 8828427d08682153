"""The job that draws a result's chapter."""

from trimtab.folders import staged
from trimtab.publish import chapter_of
from trimtab.readers.results import read_result
from trimtab.report.chapter import write_chapter
from trimtab.workflow.jobs import Request
from trimtab.workflow.provenance import Ledger


def chapter(request: Request, ledger: Ledger) -> None:
    job = request.job
    [folder] = job.upstream
    with staged(job.output) as stage:
        write_chapter(chapter_of(read_result(folder), job.name), job.name, f"{folder.parent.name}/{folder.name}", stage)

"""Jobs that draw."""

from trimtab.config.figures import Figure
from trimtab.errors import InputError
from trimtab.folders import staged
from trimtab.publish import chapter_of
from trimtab.readers.results import read_result
from trimtab.report.chapter import write_chapter
from trimtab.report.render import write_declared
from trimtab.studies import study_named
from trimtab.workflow.jobs import Request
from trimtab.workflow.provenance import Ledger


def chapter(request: Request, ledger: Ledger) -> None:
    job = request.job
    [folder] = job.upstream
    with staged(job.output) as stage:
        write_chapter(chapter_of(read_result(folder), job.name), job.name, f"{folder.parent.name}/{folder.name}", stage)


def paper_figure(request: Request, ledger: Ledger) -> None:
    job = request.job
    result = read_result(job.upstream[0])
    figure = Figure.model_validate(job.settings)
    with staged(job.output) as stage:
        try:
            write_declared(figure, study_named(result.study).figures(), result, stage / job.output.name)
        except InputError as error:
            raise InputError(f"figures.{job.name}: {error}") from None

"""Running one job, and recording what it read and wrote."""

import shutil
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from trimtab.errors import InputError
from trimtab.host.slurm import mend_stripped_environment
from trimtab.measure.settings.options import ANY_NODE
from trimtab.report.paper.declared import PLOT
from trimtab.storage.folders import files_under
from trimtab.studies import study_named
from trimtab.support.masking import take_over
from trimtab.support.process import reporting_errors, set_up_process
from trimtab.support.progress import progress_of
from trimtab.workflow.console import messages as console
from trimtab.workflow.freshness.opened import following_users_code, opened_by_job
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.jobs import Request, Step, WorkflowJob
from trimtab.workflow.sources import require_made

ATTEMPTS = 3
"""A job starts again if an input changes while it runs."""
_MODULES: dict[Step, str] = {
    "download": "inputs",
    "build": "inputs",
    "records": "inputs",
    "output": "inputs",
    "conversion": "studies",
    "analysis": "studies",
    "chapter": "report",
    "paper_figure": "paper",
    "paper_table": "paper",
    "manifest": "report",
    "page": "report",
}
"""The module of `steps` that has a function of the step's name."""


def read_request(path: str) -> Request:
    return Request.model_validate_json(Path(path).read_bytes())


def _function_of(job: WorkflowJob) -> Callable[[Request, Ledger], None]:
    return getattr(import_module(f"{__package__}.steps.{_MODULES[job.step]}"), job.step)


def import_libraries_of(job: WorkflowJob) -> None:
    _function_of(job)
    if job.step == "analysis":
        study_named(job.study).function(job.function)
    elif job.step == "paper_figure" and job.kind == PLOT:
        import_module("trimtab.report.paper.plot")
    elif job.step in ("chapter", "paper_figure"):
        from trimtab.storage.results import read_summary

        if summary := read_summary(job.upstream[0]):
            study_named(summary["study"]).import_drawing()


def run_request(request_file: str) -> None:
    request = read_request(request_file)
    take_over()
    set_up_process(starts_workloads=request.job.step in ("build", "records"))
    mend_stripped_environment()
    with reporting_errors(also=console.keep), progress_of(_subject_of(request.job)):
        request.layout.provenance(request.job.output).unlink(missing_ok=True)
        require_made(request.job.sources)
        _function_of(request.job)  # its imports are trimtab's, and need no following
        with following_users_code(request.job) as log:
            for _ in range(ATTEMPTS):
                changed = _attempt(request, log)
                if not changed:
                    return
                print(f"{changed[0]} changed while it was being read.", flush=True)
                shutil.rmtree(request.job.output, ignore_errors=True)
        raise InputError(f"{changed[0]} keeps changing; run again when it is complete")


def _subject_of(job: WorkflowJob) -> str:
    node = "" if job.node in ("", ANY_NODE) else f" on {job.node}"
    return f"{job.study}/{job.name}{node}" if job.study else ""


def _attempt(request: Request, log: Path | None) -> list[str]:
    """Run the job once, and return the inputs that changed meanwhile."""
    ledger = Ledger(request)
    if request.job.step != "manifest":  # it reads the provenance of the other jobs, and not their outputs
        ledger.will_read(file for output in request.job.upstream for file in files_under(output))
    try:
        _function_of(request.job)(request, ledger)
    except InputError:
        if changed := ledger.changed_meanwhile():  # half of a line is no fault of the finished file
            return changed
        raise
    if log:
        ledger.add_opened(opened_by_job(log, request))
    changed = ledger.changed_meanwhile()
    if not changed:
        ledger.close()
    return changed

"""The job of a study."""

import os
from pathlib import Path

from trimtab.execute import Places, execute
from trimtab.measure.receipts import Receipt
from trimtab.storage.results import write_result
from trimtab.studies import all_studies, study_named
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.jobs import Request


def places_of(request: Request, ledger: Ledger) -> Places:
    layout = request.layout

    def receipts(settings: object) -> list[Receipt]:
        paths = [path for path in request.job.upstream if path.is_relative_to(layout.results / "receipts")]
        found = [Receipt.read(path) for path in paths]
        ledger.will_read(file for receipt in found for file in receipt.files())
        return found

    def result_folder(name: str) -> Path:
        folders = (layout.result(study.key, name) for study in all_studies())
        return next(folder for folder in folders if folder in request.job.upstream)

    return Places(
        path_of=layout.path_of,
        result_folder=result_folder,
        receipts=receipts,
        threads=int(os.environ.get("OMP_NUM_THREADS", 1)),  # Snakemake sets it to the job's threads
        before_reading=ledger.will_read,
    )


def analysis(request: Request, ledger: Ledger) -> None:
    job = request.job
    study = study_named(job.study)
    options = study.options.model_validate(job.settings)
    write_result(execute(study, options, places_of(request, ledger)), job.output)

"""The job of a study."""

import os

from trimtab.execute import Places, execute
from trimtab.measure.receipts import Receipt
from trimtab.readers.results import write_result
from trimtab.studies import study_named
from trimtab.workflow.jobs import Request
from trimtab.workflow.provenance import Ledger


def places_of(request: Request, ledger: Ledger) -> Places:
    layout = request.layout

    def receipts(settings: object) -> list[Receipt]:
        paths = [path for path in request.job.upstream if path.is_relative_to(layout.results / "receipts")]
        found = [Receipt.read(path) for path in paths]
        ledger.will_read(file for receipt in found for file in receipt.files())
        return found

    return Places(
        path_of=layout.path_of,
        result_folder=lambda study, name: layout.result(study_named(study).key, name),
        receipts=receipts,
        threads=int(os.environ.get("OMP_NUM_THREADS", 1)),  # Snakemake sets it to the job's threads
        before_reading=ledger.will_read,
    )


def analysis(request: Request, ledger: Ledger) -> None:
    job = request.job
    study = study_named(job.study)
    options = study.options.model_validate(job.settings)
    write_result(execute(study, options, places_of(request, ledger)), job.output)

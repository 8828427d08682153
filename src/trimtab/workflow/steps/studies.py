"""The jobs of a study: converting its trace, and running one of its stages."""

import os
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

from trimtab.errors import InputError
from trimtab.execute import Inputs, Places
from trimtab.measure.receipts import Receipt
from trimtab.readers.reader import ReadOptions
from trimtab.readers.traces import read_trace, recognise
from trimtab.storage.folders import staged
from trimtab.storage.results import write_result
from trimtab.stored import open_result
from trimtab.studies import all_studies, needs, study_named
from trimtab.support.option_keys import with_keys_for_flags
from trimtab.support.options import InMemory
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.jobs import Conversion, Request


def conversion(request: Request, ledger: Ledger) -> None:
    settings = Conversion.model_validate(request.job.settings)
    assert not isinstance(settings.trace, InMemory)
    path = request.layout.path_of(settings.trace)
    reader = recognise(path, settings.format)
    ledger.will_read(reader.files(path))
    with staged(request.job.output) as stage:
        read_trace(reader, path, ReadOptions(machine_memory_bytes=settings.machine_memory_bytes, scratch=lambda: stage))
        if not any(stage.iterdir()):  # the trace was converted already
            shutil.copytree(path, stage, dirs_exist_ok=True)


def analysis(request: Request, ledger: Ledger) -> None:
    job = request.job
    study = study_named(job.study)
    options = study.options.model_validate(job.settings)
    [stage] = [stage for stage in study.all_stages if stage.function == job.function]
    try:
        with _JobInputs(request, ledger) as inputs:
            result = study.function(stage.function)(options, **inputs.provide_all(stage.needs(options)))
        write_result(result, job.output)
    except InputError as error:
        raise InputError(with_keys_for_flags(study.options)(str(error))) from None


class _JobInputs(Inputs):
    """Turns needs into values, from the user's files and the outputs of earlier jobs."""

    def __init__(self, request: Request, ledger: Ledger) -> None:
        self.job = request.job
        self.layout = request.layout
        self.ledger = ledger
        threads = int(os.environ.get("OMP_NUM_THREADS", 1))  # Snakemake sets it to the job's threads
        super().__init__(Places(self.layout.path_of, self._result_folder, self._receipts, threads, ledger.will_read))

    def provide(self, need: needs.Need) -> Any:
        match need:
            case needs.ConvertedTrace():
                [folder] = self._upstream_in("converted")
                return super().provide(replace(need, source=str(folder.absolute())))
            case needs.Parts():
                parts = [part for part in self._upstream_in("parts") if part.name.rpartition("-")[0] == need.folder]
                return parts if isinstance(need, needs.PartFolders) else list(map(open_result, parts))
            case needs.PartNumber():
                return self.job.part
        return super().provide(need)

    def _upstream_in(self, folder: str) -> list[Path]:
        return [path for path in self.job.upstream if path.is_relative_to(self.layout.results / folder)]

    def _receipts(self, settings: object) -> list[Receipt]:
        found = [Receipt.read(path) for path in self._upstream_in("receipts")]
        self.ledger.will_read(file for receipt in found for file in receipt.files())
        return found

    def _result_folder(self, name: str) -> Path:
        folders = (self.layout.result(study.key, name) for study in all_studies())
        return next(folder for folder in folders if folder in self.job.upstream)

"""A job that finds or measures raw records, as both the plan and the job itself see it."""

import os

from pydantic import BaseModel

from trimtab.errors import TrimtabError
from trimtab.measure.receipts import Receipt, Wanted
from trimtab.measure.settings.options import Campaign, Clocks
from trimtab.measure.settings.recipes import Recipe
from trimtab.measure.store.folder import RecordFolder, now
from trimtab.workflow.bundle import CHECKSUMS, STORE
from trimtab.workflow.jobs import WorkflowJob

_MEASURING_IS_OFF = "TRIMTAB_MEASURING_IS_OFF"
_A_JOB_FOR_EACH_SIZE = "TRIMTAB_A_JOB_FOR_EACH_SIZE"
_BEGAN = "TRIMTAB_BEGAN"


class _Settings(BaseModel):
    campaign: Campaign | None = None
    clocks: Clocks = Clocks()


def forbid_measuring() -> None:
    """Turn measuring off for this process and all of its jobs, whichever rule was chosen for them."""
    os.environ[_MEASURING_IS_OFF] = "1"


def is_measuring_forbidden() -> bool:
    return _MEASURING_IS_OFF in os.environ


def note_the_start() -> None:
    os.environ[_BEGAN] = now()


def measure_by_size() -> None:
    os.environ[_A_JOB_FOR_EACH_SIZE] = "1"


class BuildSettings(BaseModel):
    recipe: Recipe
    title: str


def recipe_of(job: WorkflowJob) -> tuple[Recipe, str]:
    settings = BuildSettings.model_validate(job.settings)
    return settings.recipe, settings.title


def wanted_by(job: WorkflowJob) -> Wanted:
    settings = _Settings.model_validate(job.settings)
    return Wanted(
        STORE,
        settings.campaign or settings.clocks,
        job.node,
        job.name,
        CHECKSUMS,
        job.size,
        _A_JOB_FOR_EACH_SIZE in os.environ,
        os.environ.get(_BEGAN, ""),
    )


def title_of(job: WorkflowJob) -> str:
    node = f" on {job.node}" if wanted_by(job).settings.nodes else ""
    return f"{job.study}/{job.name}{node}"


def why_another_receipt(job: WorkflowJob, may_measure: bool) -> str | None:
    """Return why the receipt is out of date, or None if it names the records that would be chosen now."""
    try:
        wanted = wanted_by(job).as_measured(may_measure)
        records = wanted.stored(may_measure)
    except TrimtabError as error:  # the job will report it
        return str(error)
    if Receipt.read(job.output).campaign != (records.path if records else None):
        return "the store, a program, one of its inputs or a variable changed"
    if records is None:
        return None if may_measure else "there are no records"
    if may_measure and wanted.has_a_build_to_assume(records):
        return "the records lack the program's checksum"
    return None


def reuse_by(job: WorkflowJob) -> str | None:
    campaign = Receipt.read(job.output).campaign
    return f"{title_of(job)}: {wanted_by(job).reuse_of(RecordFolder(campaign))}" if campaign else None

"""Jobs that fetch a file, build, measure, or take a run's output. They load no analysis library."""

import json
import shutil

from pydantic import TypeAdapter

from trimtab.errors import HostError, InputError
from trimtab.measure.kept import kept_by_the_run
from trimtab.measure.receipts import Receipt
from trimtab.measure.running import building
from trimtab.measure.settings.variables import restore_users_variables
from trimtab.storage.folders import files_under, staged
from trimtab.support.masking import revealed
from trimtab.support.options import Download, KeptByARun
from trimtab.workflow.bundle import CHECKSUMS
from trimtab.workflow.console import messages as console
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.freshness.records import is_measuring_forbidden, recipe_of, title_of, wanted_by
from trimtab.workflow.jobs import Request


def download(request: Request, ledger: Ledger) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")  # it would log the address with its credentials
    with staged(request.job.output) as stage:
        for file in TypeAdapter(list[Download]).validate_python(request.job.settings):
            try:
                pooch.retrieve(revealed(file.url), f"sha256:{file.sha256}", file.name, stage)
            except ValueError as error:
                raise InputError(f"{file.url}: its content does not match the sha256 in the config ({error})") from None
            except OSError as error:
                raise InputError(f"{file.url}: cannot be downloaded: {error}") from None


def records(request: Request, ledger: Ledger) -> None:
    job = request.job
    restore_users_variables()

    def tell(sentence: str) -> None:
        print(f"{title_of(job)}: {sentence}", flush=True)
        console.keep(f"{title_of(job)}: {sentence}")

    may_measure = request.may_measure and not is_measuring_forbidden()
    try:
        wanted_by(job).as_measured(may_measure).receipt(may_measure, tell).write(job.output)
    except HostError as error:
        raise HostError(f"{title_of(job)}: {error}") from None


def build(request: Request, ledger: Ledger) -> None:
    """Its output says nothing of the build, so that results are the same whether or not measuring is off."""
    job = request.job
    restore_users_variables()
    recipe, title = recipe_of(job)
    if request.may_measure and not is_measuring_forbidden() and building.why_to_build(recipe, CHECKSUMS):
        building.build(recipe, f"{job.study}/{job.name}: {title}", CHECKSUMS)
    job.output.write_text(json.dumps({"command": recipe.words, "record": str(recipe.record)}, indent=1) + "\n")


def output(request: Request, ledger: Ledger) -> None:
    source = KeptByARun.model_validate(request.job.settings)
    kept = kept_by_the_run([Receipt.read(path) for path in request.job.upstream], source)
    ledger.will_read(files_under(kept))
    with staged(request.job.output) as stage:
        place = stage / request.layout.path_of(source).relative_to(request.job.output)
        for file in files_under(kept):
            copy = place / file.relative_to(kept)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)

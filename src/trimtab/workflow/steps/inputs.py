"""Jobs that fetch a file or measure. They load no analysis library."""

from pydantic import TypeAdapter

from trimtab.errors import InputError
from trimtab.measure.settings.variables import restore_users_variables
from trimtab.storage.folders import staged
from trimtab.support.masking import revealed
from trimtab.support.options import Download
from trimtab.workflow.console import messages as console
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.freshness.records import is_measuring_forbidden, title_of, wanted_by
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
    wanted_by(job).receipt(may_measure, tell).write(job.output)

"""Starting Snakemake on the packaged workflow."""

import fcntl
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from trimtab.workflow import console
from trimtab.workflow.bundle import BUNDLE, SNAKEFILE

_STATE = Path(".snakemake")


def run_workflow(arguments: Sequence[str]) -> int:
    """Ends with what Snakemake's own output buries: what was reused, the causes of failure, or where the report is."""
    from snakemake.cli import main

    if " " in sys.executable and any("slurm" in argument for argument in arguments):
        print(f"Slurm jobs will fail: Snakemake cannot start {sys.executable}, a path with a space.", file=sys.stderr)
    status = 0
    with our_turn(), console.collecting(_STATE / "trimtab-messages") as messages:
        try:
            main(["--snakefile", str(SNAKEFILE), *_with_packaged_profiles(arguments)])
        except SystemExit as stopped:
            status = stopped.code if isinstance(stopped.code, int) else int(stopped.code is not None)
        if not status and (sentence := _about_the_page()):
            console.keep(sentence)
    for remark in (message for message in messages if not message.status):
        print(remark.text, file=sys.stderr)
    if not status:  # a job that failed may have succeeded on its retry
        return 0
    for failure in (message for message in messages if message.status):
        print(f"trimtab: {failure.text}", file=sys.stderr)
    return max([status, *(message.status for message in messages)])


def _about_the_page() -> str | None:
    from trimtab.workflow.plan import Plan

    plan = Plan.latest
    if plan is None or not plan.layout.page.exists():
        return None
    if plan.page_was_asked_for() and plan.is_up_to_date():
        return f"The report is {plan.layout.page}."
    return "This run did not write the report; `trimtab run` with no target does."


def _with_packaged_profiles(arguments: Sequence[str]) -> Iterator[str]:
    """`--profile profiles/slurm` means the packaged one wherever the working folder has none."""
    words = [
        word
        for argument in arguments
        for word in (argument.split("=", 1) if argument.startswith("--profile=") else [argument])
    ]
    for before, word in zip(["", *words], words, strict=False):
        packaged = before == "--profile" and word.startswith("profiles/") and not Path(word).exists()
        yield str(BUNDLE / word) if packaged and (BUNDLE / word).is_dir() else word


@contextmanager
def our_turn() -> Iterator[None]:
    """Wait for another run in this folder, and clear the locks of one that was killed."""
    _STATE.mkdir(exist_ok=True)
    with (_STATE / "trimtab-run").open("a+") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for the other run in this folder to end.", file=sys.stderr)
            fcntl.flock(marker, fcntl.LOCK_EX)
        except OSError:  # some cluster file systems have no flock; Snakemake's own lock then stands
            yield
            return
        if marker.seek(0, 2):
            shutil.rmtree(_STATE / "locks", ignore_errors=True)
        print("running", file=marker, flush=True)
        try:
            yield
        finally:
            with suppress(OSError):
                marker.truncate(0)

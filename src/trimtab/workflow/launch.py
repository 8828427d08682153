"""Starting Snakemake on the packaged workflow."""

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from trimtab.workflow.bundle import BUNDLE, SNAKEFILE

_STATE = Path(".snakemake")
_FAILURES = _STATE / "trimtab-failures"
_PAGE = Path("results/report/index.html")


def run_workflow(arguments: Sequence[str]) -> int:
    """Ends with what Snakemake's own output buries: the causes of failure, or where the report is."""
    from snakemake.cli import main

    if " " in sys.executable and any("slurm" in argument for argument in arguments):
        print(f"Slurm jobs will fail: Snakemake cannot start {sys.executable}, a path with a space.", file=sys.stderr)
    with _our_turn(_STATE):
        _FAILURES.write_text("")
        status = 0
        try:
            main(["--snakefile", str(SNAKEFILE), *_with_packaged_profiles(arguments)])
        except SystemExit as stopped:
            status = stopped.code if isinstance(stopped.code, int) else int(stopped.code is not None)
        failures = [json.loads(line) for line in dict.fromkeys(_FAILURES.read_text().splitlines())] if status else []
        _FAILURES.unlink()
    for message, _ in failures:
        print(f"trimtab: {message}", file=sys.stderr)
    if not status and _PAGE.exists():
        print(f"The report is {_PAGE}.", file=sys.stderr)
    return max([status, *(own for _, own in failures)])


def note_failure(message: str, status: int) -> None:
    """For a job to tell the `trimtab run` that started it, if one did."""
    with suppress(OSError), os.fdopen(os.open(_FAILURES, os.O_WRONLY | os.O_APPEND), "w") as failures:
        print(json.dumps([message, status]), file=failures)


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
def _our_turn(state: Path) -> Iterator[None]:
    """Wait for another run in this folder, and clear the locks of one that was killed."""
    state.mkdir(exist_ok=True)
    with (state / "trimtab-run").open("a+") as marker:
        try:
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for the other run in this folder to end.", file=sys.stderr)
            fcntl.flock(marker, fcntl.LOCK_EX)
        except OSError:  # some cluster file systems have no flock; Snakemake's own lock then stands
            yield
            return
        if marker.seek(0, 2):
            shutil.rmtree(state / "locks", ignore_errors=True)
        print("running", file=marker, flush=True)
        try:
            yield
        finally:
            with suppress(OSError):
                marker.truncate(0)

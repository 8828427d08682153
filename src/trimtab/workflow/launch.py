"""Starting Snakemake on the packaged workflow."""

import fcntl
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from trimtab.workflow.bundle import BUNDLE, SNAKEFILE


def run_workflow(arguments: Sequence[str]) -> None:
    from snakemake.cli import main

    with _our_turn(Path(".snakemake")):
        main(["--snakefile", str(SNAKEFILE), *_with_packaged_profiles(arguments)])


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

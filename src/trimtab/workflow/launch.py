"""Starting Snakemake on the packaged workflow."""

import os
import re
import shutil
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from trimtab.errors import OutdatedError
from trimtab.storage.lock import locked
from trimtab.workflow.bundle import BUNDLE, LOCAL_SNAKEFILE, SNAKEFILE
from trimtab.workflow.console import messages as console

_STATE = Path(".snakemake")
_ASK_FOR_MORE = ("--verbose", "--printshellcmds", "-p", "--debug", "--debug-dag")
_INTERRUPTED = 128 + signal.SIGINT
_INCLUDES_OURS = re.compile(rb"^workflow\.include\(\s*SNAKEFILE\b", re.MULTILINE)
_MOST_ROUNDS = 3
_ROUND = "TRIMTAB_ROUND"


def run_workflow(arguments: Sequence[str]) -> int:
    """Run the workflow, and again if an input changed after it was read. Snakemake needs a new process for that."""
    number = int(os.environ.pop(_ROUND, "1"))
    environment, folder = dict(os.environ), Path.cwd()
    status = _run_once(arguments, is_last=number >= _MOST_ROUNDS)
    if status == OutdatedError.exit_status and number < _MOST_ROUNDS:
        sys.stdout.flush()
        os.chdir(folder)
        # To measure once more would only rewrite the input once more.
        words = ["all" if word == "remeasure" else word for word in sys.orig_argv[1:]]
        os.execve(sys.executable, [sys.executable, *words], environment | {_ROUND: str(number + 1)})
    return status


def _run_once(arguments: Sequence[str], is_last: bool) -> int:
    from trimtab.workflow import outcome
    from trimtab.workflow.console.display import displaying
    from trimtab.workflow.plan import WorkflowPlan

    if " " in sys.executable and any("slurm" in argument for argument in arguments):
        print(f"Slurm jobs will fail: Snakemake cannot start {sys.executable}, a path with a space.", file=sys.stderr)
    shows_all = not {outcome.FULL_LOG, *_ASK_FOR_MORE}.isdisjoint(arguments)
    theirs = [argument for argument in arguments if argument != outcome.FULL_LOG]
    with run_lock():
        with console.collecting(_STATE / "trimtab-messages") as messages, ExitStack() as stack:
            display = None if shows_all else stack.enter_context(displaying())
            if display:
                WorkflowPlan.on_start = display.start
            status = _snakemake(theirs)
        # A job that failed may have succeeded on its retry, so a cause counts only if the run failed.
        causes = [message for message in messages if message.status]
        ran = display is not None and (display.has_started or display.had_nothing_to_do)
        if status == _INTERRUPTED:
            print("Stopped. Finished jobs and measured runs are kept, and the same command resumes.", file=sys.stderr)
        elif status and {cause.status for cause in causes} == {OutdatedError.exit_status}:
            outcome.tell_outdated(causes[0], is_last)
            return OutdatedError.exit_status
        elif status and (ran or causes):
            outcome.tell_failure(causes, display)
            return max([1, *({status, *(cause.status for cause in causes)} - {OutdatedError.exit_status})])
        else:
            if display and not ran:
                outcome.release_held_output(display)
            if display and display.had_nothing_to_do:
                print("Nothing to be done: the results are up to date.", file=sys.stderr)
            if WorkflowPlan.latest and not status:
                outcome.tell_success(WorkflowPlan.latest, [message for message in messages if not message.status], ran)
    return status


def _snakemake(arguments: Sequence[str]) -> int:
    """Snakemake ends after Ctrl-C as it does after a failure, so the signal is noted here."""
    from snakemake.cli import main

    interrupts = []

    def interrupt(number: int, frame: object) -> None:
        interrupts.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    status = 0
    try:
        main(["--snakefile", str(_snakefile()), *_with_packaged_profiles(arguments)])
    except SystemExit as stopped:
        status = stopped.code if isinstance(stopped.code, int) else int(stopped.code is not None)
    except KeyboardInterrupt:
        pass
    return _INTERRUPTED if interrupts else status


def _snakefile() -> Path:
    """Return the folder's Snakefile if `trimtab init` wrote it, since it may have rules that make a study's inputs."""
    is_ours = LOCAL_SNAKEFILE.is_file() and _INCLUDES_OURS.search(LOCAL_SNAKEFILE.read_bytes())
    return LOCAL_SNAKEFILE.absolute() if is_ours else SNAKEFILE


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
def run_lock() -> Iterator[None]:
    """Wait for another run in this folder, and clear the locks of one that was killed."""
    _STATE.mkdir(exist_ok=True)
    marker = _STATE / "trimtab-run"
    marker.touch()
    with ExitStack() as stack:
        try:
            # NFS gives an exclusive lock only on a file that is open for writing.
            stack.enter_context(locked(marker, "Waiting for the other run in this folder to end.", os.O_RDWR))
        except OSError:  # some cluster file systems have no flock; Snakemake's own lock then stands
            pass
        else:
            if marker.stat().st_size:
                shutil.rmtree(_STATE / "locks", ignore_errors=True)
            marker.write_text("running\n")
            stack.callback(_clear_marker, marker)
        yield


def _clear_marker(marker: Path) -> None:
    with suppress(OSError):
        os.truncate(marker, 0)

"""Running a command with the recorder loaded into its ranks, on every node."""

import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from trimtab.errors import HostError, InputError
from trimtab.recorder.build import AGENT, PRELOAD, Build
from trimtab.recorder.symbols import tool_output

GRACE_S = 2
"""A signal that went to the whole process group has reached the command too. A second would make mpirun skip its
clean-up, so it is passed on only if the command still runs after this long."""
_STOPPING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_OPEN_MPI_AGENTS = ("OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent")  # up to version 4, and from 5
_LAUNCHER = re.compile(r"(mpirun|mpiexec|orterun|prterun)([._-].*)?|srun|env")
_SETS_A_VARIABLE = ("-env", "-genv")
_LISTS_VARIABLES = ("-envlist", "-genvlist")
_PASSES_NO_VARIABLES = ("-envnone", "-genvnone")


class Ended(NamedTuple):
    status: int
    """Or minus the signal that ended it."""
    interruption: int | None
    """The signal that trimtab itself got meanwhile."""

    @property
    def exit_status(self) -> int:
        """The status as a shell gives it."""
        if self.status:
            return self.status if self.status > 0 else 128 - self.status
        return 128 + self.interruption if self.interruption else 0


def refuse_what_cannot_be_recorded(command: Sequence[str]) -> None:
    if not shutil.which(command[0]):
        hint = f"; write ./{command[0]} for the one in this folder" if "/" not in command[0] else ""
        exists = Path(command[0]).is_file()
        raise InputError(f"{command[0]} is not executable{hint}" if exists else f"there is no program {command[0]}")
    for program in programs_in(command):
        if re.search(r"^PMPI_Init [TW]", tool_output(["nm", "--portability", program]), re.MULTILINE):
            raise InputError(linked_statically(program))


def programs_in(command: Sequence[str]) -> list[str]:
    return [os.path.abspath(path) for path in map(shutil.which, command) if path]  # noqa: PTH100


def is_static(program: str) -> bool:
    headers = tool_output(["readelf", "--program-headers", "--dynamic", program])
    return "LOAD" in headers and "NEEDED" not in headers


def linked_statically(program: str) -> str:
    return (
        f"{program} is linked statically, so no recorder can be loaded between it and MPI. Link it with the shared "
        "MPI library: leave out -static and -static-mpi"
    )


def launch(
    command: Sequence[str], build: Build, folder: Path, stdin: IO[bytes] | None = None, output: IO[bytes] | None = None
) -> Ended:
    """Run the command to its end, recording into `folder`. It has trimtab's own streams, unless others are given."""
    words, variables = with_the_recorder(command, build, folder, {})
    with _noting_signals() as signals:
        try:
            process = subprocess.Popen(
                words, env=os.environ | variables, stdin=stdin, stdout=output, stderr=output, close_fds=False
            )
        except OSError as error:
            raise HostError(f"cannot start {command[0]}: {error.strerror}") from None
        passed_on = 0
        while process.poll() is None:
            time.sleep(0.05)
            if len(signals) > passed_on and time.monotonic() > signals[passed_on][1] + GRACE_S:
                if signals[passed_on][0] != signal.SIGINT or not _is_in_the_foreground():
                    process.send_signal(signals[passed_on][0])
                passed_on += 1
    return Ended(process.returncode, signals[0][0] if signals else None)


def with_the_recorder(
    command: Sequence[str], build: Build, folder: Path, own_variables: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Return the command and the further variables with which it records into `folder`."""
    words = _keeping_the_recorder(command, str(build.folder / PRELOAD))
    return words, _variables(build, folder, {**os.environ, **own_variables})


def _variables(build: Build, folder: Path, given: Mapping[str, str]) -> dict[str, str]:
    """Return the environment variables that load the recorder.

    MPICH's launcher and srun pass every variable on. Open MPI's gets an agent that sets these on each node.
    """
    users = given.get("LD_PRELOAD", "")
    variables = {
        "LD_PRELOAD": _after(users, str(build.folder / PRELOAD)),
        "TRIMTAB_RECORDING": str(folder.absolute()),
        "OMPI_TRIMTAB_RECORDING": str(folder.absolute()),
        "OMPI_TRIMTAB_PRELOAD": users,
        # AddressSanitizer refuses to start behind any preloaded library.
        "ASAN_OPTIONS": _after(given.get("ASAN_OPTIONS", ""), "verify_asan_link_order=0"),
    }
    variables |= {name: f"{build.folder / AGENT} {given.get(name, '')}".strip() for name in _OPEN_MPI_AGENTS}
    if "SLURM_EXPORT_ENV" in given:  # sbatch --export sets it, and srun obeys it
        variables["SLURM_EXPORT_ENV"] = _exported(given["SLURM_EXPORT_ENV"])
    return variables


def _after(users: str, ours: str) -> str:
    """Add our entry to a list.

    The user's own library comes first, so that another tool that wraps MPI still sees every call.
    """
    return f"{users}:{ours}" if users else ours


def _exported(listed: str) -> str:
    """Return a launcher's list of variables to pass on, with the recorder's among them."""
    names = [name for name in listed.split(",") if name.upper() not in ("NONE", "NIL")]
    given = {name.partition("=")[0] for name in names}
    ours = [name for name in ("LD_PRELOAD", "TRIMTAB_RECORDING") if name not in given and "ALL" not in given]
    return ",".join([*names, *ours])


def _keeping_the_recorder(command: Sequence[str], preload: str) -> list[str]:
    """Return the command with the recorder added wherever it sets LD_PRELOAD, or lists the variables to pass on."""
    words: list[str] = []
    launcher = ""
    is_an_option = False  # of the launcher. The program's own arguments stay as they are
    for word in command:
        if shutil.which(word) and words[-1:] != ["LD_PRELOAD"]:
            is_an_option = bool(_LAUNCHER.fullmatch(Path(word).name))
            launcher = Path(word).name if is_an_option else launcher
        elif word == ":" and launcher:
            is_an_option = True
        words += _option_with_the_recorder(word, words[-2:], launcher, preload) if is_an_option else [word]
    return words


def _option_with_the_recorder(word: str, before: list[str], launcher: str, preload: str) -> list[str]:
    earlier, previous = ["", "", *before][-2:]
    if previous == "LD_PRELOAD" and earlier in _SETS_A_VARIABLE:
        return [_after(word, preload)]
    if word in _PASSES_NO_VARIABLES:
        return [word.replace("none", "list"), _exported("NONE")]
    if previous in _LISTS_VARIABLES or (launcher, previous) == ("srun", "--export"):
        word = _exported(word)
    elif launcher == "srun" and word.startswith("--export="):
        word = f"--export={_exported(word.removeprefix('--export='))}"
    return [re.sub(r"(?<![^,=])(LD_PRELOAD=)([^,]*)", lambda given: given[1] + _after(given[2], preload), word)]


@contextmanager
def _noting_signals() -> Iterator[list[tuple[int, float]]]:
    """Collect the signals that would stop trimtab, with their times.

    trimtab outlives the command, to analyse what was recorded. A signal that nohup ignores stays so.
    """
    signals: list[tuple[int, float]] = []
    handlers = {
        number: signal.signal(number, lambda number, _: signals.append((number, time.monotonic())))
        for number in _STOPPING
        if signal.getsignal(number) != signal.SIG_IGN
    }
    try:
        yield signals
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _is_in_the_foreground() -> bool:
    """Return whether a terminal's Ctrl-C reaches the command by itself."""
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False

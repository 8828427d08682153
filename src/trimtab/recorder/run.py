"""One recorded run of a command, from an empty folder to its raw records."""

import os
import stat
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from trimtab import __version__
from trimtab.errors import HostError, InputError, TrimtabError
from trimtab.readers.recording import folder as layout
from trimtab.recorder.build import Build
from trimtab.recorder.launch import Ended, is_static, launch, linked_statically, programs_in
from trimtab.recorder.symbols import places_in

_NO_RECORDER = "no-recorder"
"""A rank writes the path of its MPI library there, if no recorder was built for it."""


def record_run(
    command: Sequence[str],
    build: Build,
    folder: Path,
    stretch: Mapping[int, float],
    stdin: IO[bytes] | None = None,
    output: IO[bytes] | None = None,
) -> Ended:
    """Record the command into `folder`, and name its addresses.

    If nothing was recorded, the folder is removed, and the error has the command's own status where that failed.
    """
    layout.write_stretch(folder, stretch)
    ended = launch(command, build, folder, stdin, output)
    finish_recording(command, build, folder, ended)
    return ended


def finish_recording(command: Sequence[str], build: Build, folder: Path, ended: Ended) -> None:
    jobs = layout.jobs_in(folder)
    if not jobs:
        error = _nothing_recorded(command, build, folder, ended)
        error.exit_status = ended.exit_status or error.exit_status
        _remove_if_unused(folder)
        raise error
    run = layout.RunFile(
        trimtab_version=__version__,
        status=ended.status,
        was_interrupted=ended.interruption is not None,
        places=places_in(jobs),
    )
    with suppress(OSError):  # a full disk costs the names, and the reader says so
        run.write(folder / layout.RUN_FILE)
    for job in jobs:
        for file in layout.call_files(job):
            file.chmod(0o444)


def _nothing_recorded(command: Sequence[str], build: Build, folder: Path, ended: Ended) -> TrimtabError:
    if (folder / _NO_RECORDER).exists():
        failures = "".join(f" {failure}." for failure in build.failures.values())
        return HostError(
            f"nothing was recorded: the program uses {(folder / _NO_RECORDER).read_text(errors='replace')}, and no "
            f"mpicc that was found belongs to that MPI.{failures} Install its development package, or name its "
            "compiler with --mpicc"
        )
    if any(folder.glob("job-*")):
        return HostError(f"nothing was recorded: the ranks could not write in {folder}; its disk may be full")
    if static := next(filter(is_static, programs_in(command)), None):
        return InputError(f"nothing was recorded: {linked_statically(static)}")
    if ended.exit_status:
        return InputError(
            f"nothing was recorded: the command ended with status {ended.exit_status} before MPI_Init did"
        )
    return InputError(
        "nothing was recorded: the command never called MPI_Init. Give the whole command, such as "
        "`mpirun -n 4 ./app`, and run it in the foreground. If it does call MPI_Init, its ranks must keep LD_PRELOAD, "
        f"and see {folder.parent} and {build.folder}. For a program without MPI, try `trimtab measure`"
    )


def _remove_if_unused(folder: Path) -> None:
    for name in (_NO_RECORDER, layout.STRETCH_FILE):
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        for empty in [*folder.glob("job-*"), folder]:
            empty.rmdir()


class RepeatedInput:
    """Standard input, for a command that is run several times."""

    def __init__(self) -> None:
        self._mode = os.fstat(0).st_mode if sys.stdin else 0
        self._start = os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(self._mode) else 0
        self._copy: IO[bytes] | None = None

    @contextmanager
    def first(self) -> Iterator[IO[bytes] | None]:
        """Yield the first run's input, or None for trimtab's own. What it reads from a pipe is kept on the way."""
        if not (stat.S_ISFIFO(self._mode) or stat.S_ISSOCK(self._mode)):
            yield None
            return
        self._copy = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (it lasts as long as this object)
        reading, writing = os.pipe()
        threading.Thread(target=_copy_through, args=(writing, self._copy), daemon=True).start()
        with open(reading, "rb") as pipe:  # noqa: PTH123
            yield pipe

    @contextmanager
    def again(self) -> Iterator[IO[bytes]]:
        """Yield the same input from its start. A terminal cannot be repeated, and gives no input."""
        descriptor = self._copy.fileno() if self._copy else 0
        can_repeat = self._copy or stat.S_ISREG(self._mode)
        with Path(f"/proc/self/fd/{descriptor}" if can_repeat else os.devnull).open("rb", buffering=0) as file:
            file.seek(self._start)
            yield file


def _copy_through(pipe: int, copy: IO[bytes]) -> None:
    with suppress(BrokenPipeError), open(pipe, "wb") as sink:
        while data := os.read(0, 1 << 16):
            copy.write(data)
            sink.write(data)
            sink.flush()

"""trimtab's own standard input, as a file that every run of a measured program can read from its start."""

import os
import select
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from trimtab.errors import InputError
from trimtab.host.processes import scratch_folder

MOST_PIPED_BYTES = 1 << 30
_CHUNK_BYTES = 1 << 20
_OURS = Path("/proc/self/fd/0")


@contextmanager
def repeatable_input() -> Iterator[str | None]:
    """Yield the file's path, or None if there is no input."""
    if not sys.stdin or os.isatty(0) or _OURS.samefile(os.devnull):
        yield None
        return
    is_pipe = stat.S_ISFIFO(os.fstat(0).st_mode) or stat.S_ISSOCK(os.fstat(0).st_mode)
    if is_pipe and not _has_arrived() and not _is_fed_by_a_command():
        yield None  # ssh and CI runners leave a pipe open and silent
        if _has_arrived() and os.read(0, 1):
            raise InputError(
                "standard input arrived after the runs had begun, so they are no result; give it as a file"
            )
    elif not is_pipe and os.lseek(0, 0, os.SEEK_CUR) == 0 and _OURS.resolve().exists():
        yield str(_OURS.resolve())
    else:
        with scratch_folder() as folder:
            copy = folder / "standard-input"
            yield str(copy) if _copy(copy, start=None if is_pipe else os.lseek(0, 0, os.SEEK_CUR)) else None


def _has_arrived() -> bool:
    return bool(select.select([0], [], [], 0)[0])


def _is_fed_by_a_command() -> bool:
    for output in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended, or is another user's
            if (output / "fd/1").readlink() == _OURS.readlink() and output.name != str(os.getpid()):
                return True
    return False


def _copy(copy: Path, start: int | None) -> int:
    """Copy the input, and return its size. A file's position stays, as a shell's loop may go on reading there."""
    with copy.open("wb") as sink:
        while chunk := os.read(0, _CHUNK_BYTES) if start is None else os.pread(0, _CHUNK_BYTES, start + sink.tell()):
            sink.write(chunk)
            if sink.tell() > MOST_PIPED_BYTES:
                raise InputError("standard input is over 1 GiB, and every run needs it again; give it as a file")
        if sink.tell():
            print(f"Every run gets the {sink.tell():,} bytes of standard input.", file=sys.stderr)
        return sink.tell()

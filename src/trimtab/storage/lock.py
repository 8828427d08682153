"""The lock on a file or folder. The kernel releases it when its holder ends, even by SIGKILL."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def locked(
    path: Path, waiting_message: str | None = None, flags: int = os.O_RDONLY, is_shared: bool = False
) -> Iterator[None]:
    """Hold the lock on `path`, which is opened with `flags`.

    If another process holds it, print `waiting_message` and wait, or raise BlockingIOError if there is no message.
    """
    mode = fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX
    descriptor = os.open(path, flags)
    try:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            if waiting_message is None:
                raise
            print(waiting_message, file=sys.stderr)
            fcntl.flock(descriptor, mode)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def locked_result(folder: Path, is_shared: bool = False) -> Iterator[None]:
    """Hold a result's folder: alone to replace its files, or with other readers to read them."""
    message = f"Waiting for another command that uses {folder}."
    with ExitStack() as stack:
        with suppress(OSError):  # some cluster file systems have no flock
            stack.enter_context(locked(folder, message, os.O_RDONLY | os.O_DIRECTORY, is_shared))
        yield

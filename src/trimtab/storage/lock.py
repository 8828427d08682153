"""The lock on a file or folder. The kernel releases it when its holder ends, even by SIGKILL."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, waiting_message: str | None = None, flags: int = os.O_RDONLY) -> Iterator[None]:
    """Hold the lock on `path`, which is opened with `flags`.

    If another process holds it, print `waiting_message` and wait, or raise BlockingIOError if there is no message.
    """
    descriptor = os.open(path, flags)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if waiting_message is None:
                raise
            print(waiting_message, file=sys.stderr)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

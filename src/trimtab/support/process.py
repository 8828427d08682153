"""What every process of trimtab does first and last: a command, or a job of the workflow."""

import atexit
import ctypes
import errno
import gc
import io
import os
import resource
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trimtab.errors import TrimtabError
from trimtab.support.masking import redacted

_BYTES_OF_LIBRARIES = 800e6
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_ARENA_MAX = -8


def set_up_process(starts_workloads: bool) -> None:
    # Imports and JSON make millions of lasting objects, which the collector would walk again and again.
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
    _keep_freed_memory()
    # No analysis gains from BLAS threads, and they spin. Workloads must not inherit the setting.
    if not starts_workloads:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Arrow's own pool shares no freed memory with numpy, and reserves a gigabyte of addresses.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
        _load_blas_while_it_can()
    # As an exception, a termination still removes what was half written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _load_blas_while_it_can() -> None:
    """OpenBLAS tries for ever to get its buffers, and no signal handler runs meanwhile. scipy would load it late."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        from trimtab.support.room import require_memory

        require_memory(_BYTES_OF_LIBRARIES, "loading trimtab's libraries", "raise the limit of `ulimit -v`")
        import scipy.linalg  # noqa: F401


def _keep_freed_memory() -> None:
    """Have glibc use freed arrays again. Fresh pages from the kernel took a quarter of a long analysis."""
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(_M_MMAP_THRESHOLD, 32 << 20)
        set_option(_M_TRIM_THRESHOLD, 256 << 20)
        set_option(_M_ARENA_MAX, 1)


@contextmanager
def reporting_errors(also: Callable[[str, int], object] = lambda message, status: None) -> Iterator[None]:
    """End the process with one message, and no traceback, for a failure that the user can act on."""
    try:
        yield
    except (TrimtabError, OSError, MemoryError) as error:
        message, status = _message_and_status(error)
        message = redacted(message)
        print(f"trimtab: {message}", file=sys.stderr)
        also(message, status)
        sys.exit(status)


def _message_and_status(error: TrimtabError | OSError | MemoryError) -> tuple[str, int]:
    if isinstance(error, TrimtabError):
        return str(error), error.exit_status
    if isinstance(error, MemoryError):
        return "out of memory; give it more, or choose a shorter range or a wider step", 1
    cause = os.strerror(error.errno) if error.errno else str(error)
    is_bad_path = error.errno in (errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG)
    return f"{error.filename}: {cause}" if error.filename else cause, 2 if is_bad_path else 1

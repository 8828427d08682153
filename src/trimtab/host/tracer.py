"""Following the files that a process and its descendants touch, with ptrace.

A seccomp filter stops them only at the system calls that name a file. So it sees the loader, static programs and
compiled libraries alike, and the rest of their work runs at full speed.
"""

import ctypes
import gc
import json
import os
import platform
import signal
import struct
import threading
import warnings
from contextlib import suppress
from pathlib import Path
from typing import IO, Literal, NamedTuple

from trimtab.storage.checksums import Stamp, stamp_of

Use = Literal["look", "read", "list", "run", "write"]


class Touch(NamedTuple):
    path: str
    use: Use
    stamp: Stamp | None  # just before


class _Call(NamedTuple):
    """Which arguments of a system call hold its path, the folder that this starts from, and the flags of an open."""

    use: Use
    path: int
    folder: int | None = None
    flags: int | None = None


_OPEN = _Call("read", 0, flags=1)
_OPEN_AT = _Call("read", 1, folder=0, flags=2)
_OPEN_AT_2 = _Call("read", 1, folder=0)  # its flags lie in a structure; a write shows in the file's stamp
_RUN = _Call("run", 0)
_RUN_AT = _Call("run", 1, folder=0)
_LOOK = _Call("look", 0)
_LOOK_AT = _Call("look", 1, folder=0)
_RENAME = _Call("write", 1)
_RENAME_AT = _Call("write", 3, folder=2)
_EVERYWHERE = {437: _OPEN_AT_2, 439: _LOOK_AT}
_X86_64 = {2: _OPEN, 257: _OPEN_AT, 59: _RUN, 322: _RUN_AT, 82: _RENAME, 264: _RENAME_AT, 316: _RENAME_AT}
_X86_64 |= dict.fromkeys((4, 6, 21), _LOOK) | dict.fromkeys((262, 269, 332), _LOOK_AT) | _EVERYWHERE
_GENERIC = {56: _OPEN_AT, 221: _RUN, 281: _RUN_AT, 38: _RENAME_AT, 276: _RENAME_AT}
_GENERIC |= dict.fromkeys((48, 79, 291), _LOOK_AT) | _EVERYWHERE
_ARCHITECTURES = {"x86_64": (0xC000003E, _X86_64), "aarch64": (0xC00000B7, _GENERIC), "riscv64": (0xC00000F3, _GENERIC)}
"""The kernel's number for each, and its calls by their numbers."""

_PTRACE_CONT, _PTRACE_SEIZE, _PTRACE_LISTEN = 7, 0x4206, 0x4208
_TRACE_CHILDREN_EXEC_AND_SECCOMP = 0x2 | 0x4 | 0x8 | 0x10 | 0x80
_EVENT_EXEC, _EVENT_SECCOMP, _EVENT_STOP = 4, 7, 128
_WAIT_FOR_THREADS_TOO = 0x40000000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _PR_SET_PTRACER = 22, 38, 0x59616D61
_FILTER_MODE = 2
_WORKING_FOLDER = -100
_LONGEST_PATH = 4096
_libc = ctypes.CDLL(None, use_errno=True)


class _Filter(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("steps", ctypes.c_char_p))


def follow_this_thread(log: Path) -> int | None:
    """From now on, add to `log` what this thread and all that it starts touch, and return the tracer's pid.

    Where that cannot be done, the log says why.
    """
    try:
        if platform.machine() not in _ARCHITECTURES:
            raise OSError(0, f"trimtab does not know the system calls of {platform.machine()}")
        architecture, calls = _ARCHITECTURES[platform.machine()]
        tracer = _attach_tracer(log, calls)
        _stop_at(architecture, list(calls))
    except OSError as error:
        with log.open("a") as file:
            print(json.dumps(f"this host allows no tracing ({error.strerror})"), file=file)
        return None
    return tracer


def read_log(log: Path) -> tuple[list[Touch], str]:
    """Return the touches in order, and why there are none, if so."""
    whole_lines = log.read_text().split("\n")[:-1] if log.exists() else []
    entries = [json.loads(line) for line in whole_lines]
    obstacles = [entry for entry in entries if isinstance(entry, str)]
    rows = [entry for entry in entries if isinstance(entry, list)]
    return [Touch(path, use, stamp and Stamp(*stamp)) for path, use, stamp in rows], "".join(obstacles[:1])


def use_of_open(path: str, flags: int) -> Use:
    if flags & os.O_ACCMODE == os.O_WRONLY or flags & (os.O_TRUNC | os.O_EXCL | os.O_APPEND):
        return "write"
    if flags & os.O_PATH:
        return "look"
    # Fortran and SQLite open for writing what they only read.
    return "list" if os.path.isdir(path) else "read"  # noqa: PTH112 (it raises nothing)


def _call(function: str, *arguments: int) -> None:
    if getattr(_libc, function)(*map(ctypes.c_long, arguments)) == -1:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")


def _attach_tracer(log: Path, calls: dict[int, _Call]) -> int:
    """Start the tracer as a grandchild, so that the traced process has no child that it does not know of."""
    thread = threading.get_native_id()
    answers, answering = os.pipe()
    waiting, going = os.pipe()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # it takes no lock of our threads
        child = os.fork()
    if child == 0:
        try:
            if os.fork() == 0:
                _be_the_tracer(thread, waiting, answering, log, calls)
        finally:
            os._exit(0)
    os.close(answering)
    os.waitpid(child, 0)
    with open(answers) as lines:  # noqa: PTH123
        tracer = int(lines.readline() or 0)
        with suppress(OSError):  # only Yama has this call, and asks for it
            _call("prctl", _PR_SET_PTRACER, tracer, 0, 0, 0)
        os.write(going, b"\n")
        answer = lines.readline().strip()
    os.close(waiting)
    os.close(going)
    if answer != "attached":
        raise OSError(0, answer or "the tracer did not start")
    return tracer


def _be_the_tracer(thread: int, waiting: int, answering: int, log: Path, calls: dict[int, _Call]) -> None:
    gc.disable()  # the traced process's garbage could close descriptors and remove folders
    # Without a tracer, every call that the filter stops would fail. So it outlasts any request to end.
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    os.write(answering, b"%d\n" % os.getpid())
    os.read(waiting, 1)
    try:
        _call("ptrace", _PTRACE_SEIZE, thread, 0, _TRACE_CHILDREN_EXEC_AND_SECCOMP)
    except OSError as error:
        os.write(answering, f"{error.strerror}\n".encode())
        return
    os.write(answering, b"attached\n")
    os.closerange(0, max(map(int, os.listdir("/proc/self/fd"))) + 1)  # noqa: PTH208
    with log.open("a", buffering=1) as file, suppress(ChildProcessError):
        _trace(calls, file)


def _stop_at(architecture: int, numbers: list[int]) -> None:
    load, jump_if_equal, give = 0x20, 0x15, 0x06
    trace, allow = 0x7FF00000, 0x7FFF0000
    steps = [
        (load, 0, 0, 4),  # the architecture
        (jump_if_equal, 0, len(numbers) + 1, architecture),
        (load, 0, 0, 0),  # the call's number
        *((jump_if_equal, len(numbers) - index, 0, number) for index, number in enumerate(numbers)),
        (give, 0, 0, allow),
        (give, 0, 0, trace),
    ]
    program = _Filter(len(steps), b"".join(struct.pack("HBBI", *step) for step in steps))
    _call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call("prctl", _PR_SET_SECCOMP, _FILTER_MODE, ctypes.addressof(program), 0, 0)


def _trace(calls: dict[int, _Call], log: IO[str]) -> None:
    seen: set[tuple[str, Use]] = set()
    while True:
        thread, status = os.waitpid(-1, _WAIT_FOR_THREADS_TOO)
        if not os.WIFSTOPPED(status):
            continue
        event = status >> 16
        with suppress(OSError, ValueError, KeyError, OverflowError):  # it was killed, or gave a bad address
            touch = _touch_at(thread, event, calls)
            if touch and touch not in seen:
                seen.add(touch)
                print(json.dumps([*touch, stamp_of(Path(touch[0]))]), file=log)
        with suppress(OSError):
            if event == _EVENT_STOP and os.WSTOPSIG(status) != signal.SIGTRAP:  # stopped, as by Ctrl-Z
                _call("ptrace", _PTRACE_LISTEN, thread, 0, 0)
            else:
                _call("ptrace", _PTRACE_CONT, thread, 0, 0 if event else os.WSTOPSIG(status))


def _touch_at(thread: int, event: int, calls: dict[int, _Call]) -> tuple[str, Use] | None:
    process = Path("/proc", str(thread))
    if event == _EVENT_EXEC:  # the kernel itself opens a script's interpreter
        return str((process / "exe").readlink()), "read"
    if event != _EVENT_SECCOMP:
        return None
    number, *arguments = (int(word, 0) for word in (process / "syscall").read_text().split())
    call = calls[number]
    with (process / "mem").open("rb", buffering=0) as memory:
        path = os.fsdecode(os.pread(memory.fileno(), _LONGEST_PATH, arguments[call.path]).partition(b"\0")[0])
    if not path:
        return None
    if not path.startswith("/"):
        folder = _WORKING_FOLDER if call.folder is None else ctypes.c_int(arguments[call.folder]).value
        path = f"{(process / ('cwd' if folder == _WORKING_FOLDER else f'fd/{folder}')).readlink()}/{path}"
    if call.use != "read":
        return path, call.use
    return path, use_of_open(path, 0 if call.flags is None else arguments[call.flags])

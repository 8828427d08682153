"""The compiler and valgrind."""

import hashlib
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host.processes import PLAIN_LOCALE, run, started

SOURCES = Path(__file__).parent / "c"
FLAGS = ["-O2", "-std=gnu11"]


def compiler() -> str | None:
    return next(filter(None, map(shutil.which, [os.environ.get("CC", "cc"), "gcc", "clang"])), None)


def version(program: str | None) -> str | None:
    if program is None or not shutil.which(program):
        return None
    return run([program, "--version"], 30).stdout.partition("\n")[0] or None


def versions() -> dict[str, str | None]:
    return {"perf": version("perf"), "valgrind": version("valgrind"), "compiler": version(compiler())}


def sources_digest() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(SOURCES.glob("*.[ch]")))).hexdigest()[:16]


def build(name: str, folder: Path, shared: bool = False) -> Path:
    """Compile `c/<name>.c` into `folder`."""
    program = compiler()
    target = folder / name
    if program is None:
        raise HostError("no C compiler: install gcc or clang")
    # A copy, since the user who compiles may not be able to read the installation.
    sources = shutil.copytree(SOURCES, folder / f"{name}-sources")
    options = [*FLAGS, "-shared", "-fPIC"] if shared else FLAGS
    done = run([program, *options, "-o", str(target), str(sources / f"{name}.c"), "-lm"], 120)
    if done.status != 0:
        raise HostError(f"the C compiler {program} failed, so install a working gcc or clang: {done.stderr[-400:]}")
    return target


def count_instructions(commands: Sequence[Sequence[str]], folder: Path, timeout_s: float) -> list[int]:
    """Count each command's user-mode instructions in the functions named kernel_*, with valgrind, all at once.

    They call nothing, so cachegrind's count for each function will do. callgrind takes up to three times as long.
    """
    valgrind = ["valgrind", "--tool=cachegrind", "--cache-sim=no"]
    profiles = [folder / f"cachegrind-{number}.out" for number in range(len(commands))]
    with ExitStack() as stack:
        processes = [
            stack.enter_context(started([*valgrind, f"--cachegrind-out-file={profile}", *command], PLAIN_LOCALE))
            for command, profile in zip(commands, profiles, strict=True)
        ]
        endings = [process.finish(timeout_s) for process in processes]
    counts = []
    for command, profile, done in zip(commands, profiles, endings, strict=True):
        counts.append(_in_kernels(profile.read_text(errors="replace")) if done.status == 0 else 0)
        if not counts[-1]:
            raise HostError(f"valgrind could not count {command[1]}: {done.stderr[-400:] or 'it timed out'}")
    return counts


def _in_kernels(profile: str) -> int:
    """Add up the lines "LINE COUNT" that follow "fn=kernel_..."."""
    instructions = 0
    function = ""
    for line in profile.splitlines():
        if line.startswith("fn="):
            function = line.removeprefix("fn=")
        elif line[:1].isdigit() and function.startswith("kernel_"):
            instructions += int(line.split()[1])
    return instructions

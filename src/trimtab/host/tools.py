"""The compiler and valgrind."""

import hashlib
import os
import shutil
from pathlib import Path

from trimtab.errors import HostError
from trimtab.host.processes import run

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


def count_instructions(command: list[str], folder: Path, timeout_s: float) -> int:
    """Count the user-mode instructions of the functions named kernel_*, with valgrind.

    They call nothing, so cachegrind's count for each function will do. callgrind takes up to three times as long.
    """
    profile = folder / "cachegrind.out"
    options = ["--tool=cachegrind", "--cache-sim=no", f"--cachegrind-out-file={profile}"]
    done = run(["valgrind", *options, *command], timeout_s)
    instructions = _in_kernels(profile.read_text(errors="replace")) if done.status == 0 else 0
    if not instructions:
        raise HostError(f"valgrind could not count {command[1]}: {done.stderr[-400:] or 'it timed out'}")
    return instructions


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

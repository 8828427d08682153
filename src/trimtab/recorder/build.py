"""Building the recorder with each of the user's MPI compilers, and keeping the build."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trimtab.errors import HostError, InputError
from trimtab.host import tools
from trimtab.recorder import sources
from trimtab.recorder.calls import WrappedCall, wrapped_calls

PRELOAD = "libtrimtab.so"
AGENT = "agent"
_RECORDER = "libtrimtab-recorder.so"
_C = Path(__file__).parent / "c"
_FLAGS = ["-O2", "-std=gnu11", "-shared", "-fPIC", "-pthread"]
_COMPILERS = ["mpicc", "mpicc.openmpi", "mpicc.mpich", "mpiicx", "mpiicc"]
"""Debian keeps each MPI's under a suffix, and Intel's have names of their own."""
_AGENT = f"""#!/bin/sh
# Open MPI starts each rank through this, since it passes only variables named OMPI_ to other nodes.
preload=${{0%/*}}/{PRELOAD}
: "${{LD_PRELOAD:=$OMPI_TRIMTAB_PRELOAD}}"
case ":$LD_PRELOAD:" in *":$preload:"*) ;; *) LD_PRELOAD=${{LD_PRELOAD:+$LD_PRELOAD:}}$preload ;; esac
export LD_PRELOAD TRIMTAB_RECORDING="${{OMPI_TRIMTAB_RECORDING}}"
exec "$@"
"""
NO_COMPILER = (
    "no mpicc was found, and the recorder is built with the program's own MPI. Install its development package, "
    "such as libopenmpi-dev or libmpich-dev, load its module, or name it with --mpicc"
)


@dataclass(frozen=True)
class Build:
    folder: Path
    failures: dict[str, str]
    """By the compilers that could not build it. They matter only if the program uses their MPI."""


def compilers(command: Sequence[str] = (), named: str | None = None) -> list[str]:
    """Return the named compiler, or else all that there are: first the one beside the command's launcher."""
    if named := named or os.environ.get("MPICC"):
        if not (path := shutil.which(named)):
            raise InputError(f"the MPI compiler {named} does not exist")
        return [os.path.abspath(path)]  # noqa: PTH100 (a wrapper knows itself by the name that it is called by)
    launcher = shutil.which(command[0]) if command else None
    beside = [str(Path(launcher).absolute().with_name("mpicc"))] if launcher else []
    on_the_path = [os.path.join(folder, name) for folder in os.get_exec_path() for name in _COMPILERS]  # noqa: PTH118
    found: dict[Path, str] = {}
    for path in filter(shutil.which, [*beside, *on_the_path]):
        found.setdefault(Path(path).resolve(), str(Path(path).absolute()))
    return list(found.values())


def built(mpi_compilers: Sequence[str]) -> Build:
    if not mpi_compilers:
        raise HostError(NO_COMPILER)
    if missing := [tool for tool in ("readelf", "nm", "addr2line", "c++filt") if not shutil.which(tool)]:
        raise HostError(f"recording needs {', '.join(missing)}: install binutils")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "trimtab"
    if re.search(r"[\s:]", str(cache)):
        raise HostError(f"{cache}: LD_PRELOAD cannot name a path with a space or colon; set XDG_CACHE_HOME to another")
    libraries = {}
    wrapped: dict[WrappedCall, None] = {}
    failures = {}
    for compiler in mpi_compilers:
        try:
            file, calls = _recorder(compiler, cache)
        except HostError as error:
            failures[compiler] = str(error)
            continue
        needed = _output(["readelf", "--dynamic", str(file)])
        libraries[f"../{file.relative_to(cache)}"] = re.findall(r"NEEDED.*\[(.*mpi.*)\]", needed)
        wrapped |= dict.fromkeys(calls)
    if not libraries:
        raise HostError(
            f"the recorder cannot be built: {failures[mpi_compilers[0]]}. It needs MPI's development package"
        )
    generated = {"entry_points.h": sources.entry_points(list(wrapped), libraries), AGENT: _AGENT}
    command = [tools.compiler() or "cc", *_FLAGS, "-o", PRELOAD, "preload.c", "-ldl"]
    return Build(_cached(cache, "preload", generated, command), failures)


def _recorder(compiler: str, cache: Path) -> tuple[Path, list[WrappedCall]]:
    """Return the recorder for this compiler's MPI, and the calls that this MPI has."""
    header = _output([compiler, "-E", "-x", "c", "-"], source="#include <mpi.h>\n")
    declared = set(re.findall(r"\bPMPI_(\w+) *\(", header))
    calls = [call for call in wrapped_calls() if call.name in declared]
    generated = {
        "format.h": sources.format_header(),
        "writers.h": sources.writers(),
        "wrappers.h": sources.wrappers(calls),
        "mpi.i": header,  # only so that another MPI gets another build
    }
    command = [compiler, *_FLAGS, "-fvisibility=hidden", "-fexceptions", "-o", _RECORDER, "recorder.c", "-ldl", "-lrt"]
    return _cached(cache, "recorder", generated, command) / _RECORDER, calls


def _cached(cache: Path, name: str, generated: dict[str, str], command: list[str]) -> Path:
    """Return the folder in which `command` has compiled these files. Each kind of host gets its own."""
    files = {path.name: path.read_text() for path in sorted(_C.iterdir())} | generated
    key = repr((files, command[1:], platform.machine(), platform.libc_ver()))
    folder = cache / f"{name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
    if folder.exists():
        return folder
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=cache) as scratch:
        stage = Path(scratch, name)
        stage.mkdir()
        for file, text in files.items():
            (stage / file).write_text(text)
            (stage / file).chmod(0o755 if file == AGENT else 0o644)
        _output(command, stage)
        with suppress(OSError):  # another command was quicker
            stage.rename(folder)
    return folder


def _output(command: list[str], folder: Path | None = None, source: str = "") -> str:
    environment = os.environ | {"LC_ALL": "C"}
    try:
        done = subprocess.run(
            command, input=source, capture_output=True, text=True, errors="replace", cwd=folder, env=environment
        )
    except OSError as error:
        raise HostError(f"{command[0]} cannot be run ({error.strerror})") from None
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line] or [" ".join(done.stderr.split())]
        raise HostError(f"{command[0]} failed ({errors[0].strip()[:300]})")
    return done.stdout

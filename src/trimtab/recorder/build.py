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
    failures: list[str]
    """Of compilers that could not build it. They matter only if the program uses their MPI."""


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
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "trimtab"
    if re.search(r"[\s:]", str(cache)):
        raise HostError(f"{cache}: LD_PRELOAD cannot name a path with a space or colon; set XDG_CACHE_HOME to another")
    headers = {}
    failures = []
    for compiler in mpi_compilers:
        try:
            headers[compiler] = _output([compiler, "-E", "-x", "c", "-"], source="#include <mpi.h>\n")
        except HostError as error:
            failures.append(str(error))
    if not headers:
        raise HostError(f"the recorder cannot be built: {failures[0]}. Install MPI's development package")
    folder = cache / f"recorder-{_digest(headers)}"
    if not (folder / PRELOAD).exists():
        cache.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=cache) as scratch:
            stage = Path(shutil.copytree(_C, Path(scratch, "build")))
            failures += _compile(headers, stage)
            with suppress(OSError):  # another command was quicker
                stage.rename(folder)
    return Build(folder, failures)


def _digest(headers: dict[str, str]) -> str:
    """It covers all that a build rests on, so a cache that several kinds of host share holds one for each."""
    own = [*sorted(_C.iterdir()), *sorted(_C.parent.glob("*.py"))]
    texts = [repr((headers, platform.machine(), platform.libc_ver())), sources.format_header(), sources.writers()]
    return hashlib.sha256("".join([*texts, *(path.read_text() for path in own)]).encode()).hexdigest()[:16]


def _compile(headers: dict[str, str], folder: Path) -> list[str]:
    """Return the failures, if any compiler succeeds."""
    (folder / "format.h").write_text(sources.format_header())
    (folder / "writers.h").write_text(sources.writers())
    libraries = {}
    wrapped: dict[WrappedCall, None] = {}
    failures = []
    for number, (compiler, header) in enumerate(headers.items()):
        declared = set(re.findall(r"\bPMPI_(\w+) *\(", header))
        calls = [call for call in wrapped_calls() if call.name in declared]
        (folder / "wrappers.h").write_text(sources.wrappers(calls))
        file = f"libtrimtab-{number}.so"
        try:
            _output([compiler, *_FLAGS, "-fvisibility=hidden", "-o", file, "recorder.c", "-ldl", "-lrt"], folder)
        except HostError as error:
            failures.append(str(error))
            continue
        libraries[file] = re.findall(r"NEEDED.*\[(.*mpi.*)\]", _output(["readelf", "--dynamic", file], folder))
        wrapped |= dict.fromkeys(calls)
    if not libraries:
        raise HostError(f"the recorder cannot be built: {failures[0]}")
    (folder / "entry_points.h").write_text(sources.entry_points(list(wrapped), libraries))
    _output([tools.compiler() or "cc", *_FLAGS, "-o", PRELOAD, "preload.c", "-ldl"], folder)
    (folder / AGENT).write_text(_AGENT)
    (folder / AGENT).chmod(0o755)
    return failures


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

"""Building and recording real MPI programs."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from support import ROOT

from trimtab.record import record

PROGRAMS = ROOT / "tests/recorder/programs"
ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMP_NUM_THREADS": "1",
}
_BUILT = TemporaryDirectory(prefix="trimtab-tests-")


def tool(name):
    if not shutil.which(name):
        pytest.skip(f"not installed: {name}")
    return shutil.which(name)


@cache
def compiled(compiler, source, *flags):
    target = Path(_BUILT.name) / f"{Path(source).stem}-{len(os.listdir(_BUILT.name))}"  # noqa: PTH208
    command = [tool(compiler), "-O2", *flags, PROGRAMS / source, "-o", target]
    subprocess.run(command, check=True, capture_output=True, cwd=_BUILT.name)
    return str(target)


def users_preload():
    return compiled("cc", ROOT / "tests/standins/mpi_preload.c", "-shared", "-fPIC")


@dataclass(frozen=True)
class Mpi:
    """Debian's, whose commands have the MPI's name as a suffix."""

    name: str

    def program(self, source, *flags):
        return compiled(f"{'mpif90' if source.endswith('F90') else 'mpicc'}.{self.name}", source, *flags)

    def launcher(self, ranks):
        yielding = ["-genv", "LD_PRELOAD", users_preload()] if self.name == "mpich" else []
        return [tool(f"mpirun.{self.name}"), "-n", str(ranks), *yielding]

    def steps(self, *arguments, ranks=2):
        return [*self.launcher(ranks), self.program("steps.c", "-pthread"), *map(str, arguments)]


OPEN_MPI = Mpi("openmpi")
MPICH = Mpi("mpich")
under_both = pytest.mark.parametrize("mpi", [OPEN_MPI, MPICH], ids=lambda mpi: mpi.name)


def recorded(command, out="run", stretch=None, repeats=0):
    done = record(command, Path(out), None, stretch or {}, repeats)
    assert done.exit_status == 0
    return done.result


def on_a_noisy_host(check, attempts=3):
    """A virtual machine may lose its CPUs for a tenth of a second, and then the run really has another cause."""
    for _ in range(attempts - 1):
        try:
            return check()
        except AssertionError:
            continue
    return check()

"""What starts a program's ranks: srun in a Slurm job, and elsewhere the mpirun of the program's own MPI.

Another MPI's launcher would start each rank as a program by itself, and nothing would say so.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Literal

from trimtab.errors import HostError

Family = Literal["Open MPI", "MPICH"]
_LIBRARIES: dict[Family, str] = {"Open MPI": r"libmpi\.so\.[248]0\b", "MPICH": r"lib(mpich\.so|mpi\.so\.12\b)"}
_BANNERS: dict[Family, str] = {"Open MPI": r"Open ?(MPI|RTE)", "MPICH": r"HYDRA|Intel\(R\) MPI"}
_NAMES = ("mpirun", "mpirun.openmpi", "mpirun.mpich", "mpiexec")
_SLURM_PLUG_INS: dict[Family | None, str] = {"Open MPI": "pmix", "MPICH": "pmi2", None: "pmix"}


def is_in_a_slurm_job() -> bool:
    return "SLURM_JOB_ID" in os.environ and bool(shutil.which("srun"))


def nodes_of_the_job() -> str:
    if not is_in_a_slurm_job():
        return ""
    return _output("squeue", "--noheader", "--format=%N", f"--jobs={os.environ['SLURM_JOB_ID']}").strip()


def launcher_of(programs: Sequence[str], ranks: int, nodes: int | None, threads: int) -> list[str]:
    """Return the words that go before a command. `programs` are those of its words that can be run."""
    libraries = "".join(_output("ldd", program) for program in programs)
    if is_in_a_slurm_job():
        first = next(iter(_mpiruns("")), None)
        spread = [f"--nodes={nodes}"] if nodes else []
        plug_in = _slurm_plug_in(family_of_libraries([libraries]) or (family_of_launcher(first) if first else None))
        size = [f"--ntasks={ranks}", *spread, f"--cpus-per-task={threads}"]
        return ["srun", *size, *plug_in, "--export=ALL", "--kill-on-bad-exit"]
    if nodes and nodes > 1:
        raise HostError(f"{nodes} nodes need Slurm (--profile profiles/slurm), or a `launcher` that knows them")
    mpirun = _mpirun_for(libraries)
    if family_of_launcher(mpirun) != "Open MPI":
        return [mpirun, "-n", str(ranks)]
    # It binds a rank to one core, where that rank's threads would take turns.
    unbound = ["--bind-to", "none"] if threads > 1 else []
    return [mpirun, "--oversubscribe", "--allow-run-as-root", *unbound, "-n", str(ranks)]


def instead_of(launcher: Sequence[str], used: Family) -> str | None:
    """Return what to do, if a launcher that `launcher_of` chose cannot start the ranks of the `used` MPI."""
    if launcher[0] == "srun":
        own = f"--mpi={_SLURM_PLUG_INS[used]}"
        is_wrong = any(word.startswith("--mpi=") and word != own for word in launcher)
        return f"Set SLURM_MPI_TYPE={_SLURM_PLUG_INS[used]}, or give a launcher with {own}" if is_wrong else None
    is_wrong = family_of_launcher(launcher[0]) not in (None, used)
    return 'Give its own as the launcher, such as [mpirun.openmpi, -n, "{ranks}"]' if is_wrong else None


def family_of_libraries(names: Iterable[str]) -> Family | None:
    text = "\n".join(names)
    return next((family for family, library in _LIBRARIES.items() if re.search(library, text)), None)


def family_of_launcher(mpirun: str) -> Family | None:
    return next(
        (family for family, banner in _BANNERS.items() if re.search(banner, _output(mpirun, "--version"))), None
    )


def _mpiruns(libraries: str) -> list[str]:
    """Return those that are installed: first beside the program's MPI library, and then along the PATH."""
    beside = [Path(path).parent.with_name("bin") for path in re.findall(r"=> (/\S+/libmpi(?:ch)?\.so\S*)", libraries)]
    folders = [*beside, *map(Path, os.get_exec_path())]
    return [path for folder in folders for name in _NAMES if (path := shutil.which(str(folder.absolute() / name)))]


def _mpirun_for(libraries: str) -> str:
    family = family_of_libraries([libraries])
    for mpirun in _mpiruns(libraries):
        if family is None or family_of_launcher(mpirun) == family:
            return mpirun
    raise HostError(f"there is no mpirun of {family or 'any MPI'} to start the ranks; install it, or give a `launcher`")


def _slurm_plug_in(family: Family | None) -> list[str]:
    has_a_default = re.search(r"^MpiDefault *= (?!none|\(null\))", _output("scontrol", "show", "config"), re.MULTILINE)
    if has_a_default or "SLURM_MPI_TYPE" in os.environ:
        return []
    name = _SLURM_PLUG_INS[family]
    return [f"--mpi={name}"] if name in _output("srun", "--mpi=list") else []


@cache
def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    return done.stdout + done.stderr

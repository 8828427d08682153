"""Measuring the host's clocks into a raw record."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trimtab.config.base import slug
from trimtab.config.measuring import Clocks
from trimtab.errors import HostError
from trimtab.host import machine, ranks, tools
from trimtab.host.guard import exclusive_host
from trimtab.host.processes import run, scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.pinning import Pinner
from trimtab.measure.store import Record, Shelf, missing_records

RECORD = "clocks"


def stored_clocks(study: Shelf, settings: Clocks, may_measure: bool = True) -> tuple[Shelf | None, list[str]]:
    """The shelf with the record for these settings, measured now if the store lacks one; or why there is none."""
    shelf = next((shelf for shelf in study.shelves() if shelf.has(RECORD)), None)
    if shelf is None:
        if not may_measure:
            raise missing_records(study)
        if tools.compiler() is None:
            return None, ["The clocks are measured in compiled code, and there is no C compiler: install gcc or clang."]
        shelf, record = Shelf(study.path / slug(machine.host_name())), measure_clocks(settings)
        if not shelf.has(RECORD):
            shelf.write(RECORD, record)
    return shelf, []


def measure_clocks(settings: Clocks, rank_rows: list[dict[str, Any]] | None = None) -> Record:
    sysfs, notes = Sysfs.of_host(settings.write_command), []
    with exclusive_host(sysfs), scratch_folder() as folder:
        cpu = machine.choose_cpu(sysfs, settings.cpu)
        host, pinner = machine.describe(sysfs, cpu), Pinner(sysfs, cpu, settings)
        probe = [
            sys.executable,
            "-m",
            "trimtab.host.clock_probe",
            str(tools.build("clocks", folder, shared=True)),
            str(cpu),
        ]
        clocks = _output([*probe, "all"])
        if find_spec("mpi4py"):
            try:
                clocks |= _output([*_outside_any_job(), *probe, "wtime"])
            except HostError as error:
                notes.append(f"MPI_Wtime was not measured: {error}")
        else:
            notes.append("MPI_Wtime was not measured: install the mpi extra.")
        with pinner.active():
            rates = [
                {"level": level, "clocks": _output([*pinner.hold(level), *probe, "rates"])} for level in pinner.levels()
            ]
        notes += [] if pinner.method else [f"Tick rates were not compared across frequencies: {pinner.obstacle}."]
        rank_rows = rank_rows or (_launch_ranks(settings.ranks, folder) if settings.ranks else [])
    return {
        "settings": settings.model_dump(mode="json"),
        "host": host,
        "clocks": clocks,
        "rates": rates,
        "ranks": rank_rows,
        "notes": notes,
    }


def _outside_any_job() -> list[str]:
    """A child that saw its parent's launcher would try to join that job."""
    return ["env", *(f"--unset={name}" for name in os.environ if name.startswith(ranks.LAUNCHER_VARIABLES))]


def _checked(command: Sequence[str]) -> str:
    done = run(command, 300)
    if done.status != 0:
        raise HostError(f"the clock probe failed ({''.join(done.stderr.strip().splitlines()[-1:]) or 'no message'})")
    return done.stdout


def _output(command: Sequence[str]) -> Any:
    return json.loads(_checked(command).splitlines()[-1])


def _launch_ranks(count: int, folder: Path) -> Any:
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if mpiexec is None:
        raise HostError("ranks needs mpiexec: install an MPI library and the mpi extra")
    _checked([mpiexec, "-n", str(count), sys.executable, "-m", "trimtab.host.ranks", str(folder / "ranks.json")])
    return json.loads((folder / "ranks.json").read_text())

"""Measuring the host's clocks into a raw record."""

import json
import os
import shutil
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trimtab import clock
from trimtab.errors import HostError
from trimtab.host import machine, ranks, tools
from trimtab.host.guard import exclusive_host
from trimtab.host.processes import last_line, run, scratch_folder
from trimtab.host.sysfs import Sysfs
from trimtab.measure.running.levels import choose_levels
from trimtab.measure.running.pinning import Pinner
from trimtab.measure.running.probe import probe_host
from trimtab.measure.settings.options import Clocks
from trimtab.measure.store.folder import RecordFolder
from trimtab.model.clocks import RECORD, ClockRecord, RatesAtLevel
from trimtab.support.options import slug

_PROBE_TIMEOUT_S = 300


def stored_clocks(study: RecordFolder) -> RecordFolder | None:
    return next((folder for folder in study.subfolders() if folder.has(RECORD)), None)


def measure_clocks_once(study: RecordFolder, settings: Clocks) -> list[str]:
    """Measure, unless the store has a record. Return why nothing can be measured, if so."""
    if stored_clocks(study):
        return []
    if tools.compiler() is None:
        return ["The clocks are measured in compiled code, and there is no C compiler: install gcc or clang."]
    record = measure_clocks(settings)
    folder = RecordFolder(study.path / slug(machine.host_name()))
    if not folder.has(RECORD):  # another run may have measured while this one waited for the host
        folder.write(RECORD, record)
    return []


def measure_clocks(settings: Clocks) -> ClockRecord:
    """Measure the clocks. Under mpiexec every rank calls this; they compare clocks, and all but rank 0 exit."""
    rank_rows = ranks.compare_ranks() if ranks.under_mpiexec() else []
    if rank_rows is None:
        raise SystemExit(0)
    sysfs = Sysfs.of_host(settings.write_command)
    notes = []
    with exclusive_host(sysfs), scratch_folder() as folder:
        cpu = machine.choose_cpu(sysfs, settings.cpu)
        host = machine.describe(sysfs, cpu)
        library = tools.build("clocks", folder, shared=True)
        reader = [sys.executable, "-m", "trimtab.host.clock_probe", str(library), str(cpu)]
        pinner = Pinner(sysfs, probe_host(sysfs, cpu, folder), settings)
        clocks = _probe_json([*reader, "all"])
        try:
            clocks |= _mpi_wtime(reader)
        except HostError as error:
            notes.append(f"MPI_Wtime was not measured: {error}")
        levels = choose_levels(pinner)
        with pinner.active():
            rates = [
                RatesAtLevel(level=level, clocks=_probe_json([*pinner.hold(level), *reader, "rates"]))
                for level in levels.held
            ]
        if not pinner.method:
            notes.append(f"Tick rates were not compared across frequencies: {pinner.obstacle}.")
        if settings.ranks and not rank_rows:
            rank_rows = _launch_ranks(settings.ranks, folder)
    return ClockRecord(
        clock_domain=clock.domain(),
        clock_ticks=clock.ticks(),
        settings=settings.model_dump(mode="json"),
        host=host,
        clocks=clocks,
        rates=rates,
        ranks=list(rank_rows),
        notes=notes + levels.notes,
    )


def _mpi_wtime(reader: Sequence[str]) -> Any:
    if not find_spec("mpi4py"):
        raise HostError("install the mpi extra.")
    # With the launcher's variables, the child would try to join that job.
    unset = [f"--unset={name}" for name in os.environ if name.startswith(ranks.LAUNCHER_VARIABLES)]
    return _probe_json(["env", *unset, *reader, "wtime"])


def _run_probe(command: Sequence[str]) -> str:
    done = run(command, _PROBE_TIMEOUT_S)
    if done.status != 0:
        raise HostError(f"the clock probe failed ({last_line(done.stderr) or 'no message'})")
    return done.stdout


def _probe_json(command: Sequence[str]) -> Any:
    return json.loads(last_line(_run_probe(command)))


def _launch_ranks(count: int, folder: Path) -> Any:
    mpiexec = shutil.which("mpiexec", path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))
    if mpiexec is None:
        raise HostError("ranks needs mpiexec: install an MPI library and the mpi extra")
    _run_probe([mpiexec, "-n", str(count), sys.executable, "-m", "trimtab.host.ranks", str(folder / "ranks.json")])
    return json.loads((folder / "ranks.json").read_text())

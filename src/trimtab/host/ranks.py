"""The clocks of MPI ranks against rank 0's. `python -m trimtab.host.ranks FILE` writes them as JSON."""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from trimtab import clock
from trimtab.errors import HostError
from trimtab.host.machine import host_name
from trimtab.model.host import Rank

EXCHANGES = 200
LAUNCHER_VARIABLES = ("PMI_", "PMIX_", "OMPI_", "HYDRA_", "SLURM_")


def under_mpiexec() -> bool:
    sizes = (os.environ.get(name, "1") for name in ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE"))
    return any(size != "1" for size in sizes) or ("PMIX_RANK" in os.environ and "SLURM_STEP_ID" not in os.environ)


def compare_ranks() -> list[Rank] | None:
    """Measure each rank's clock against rank 0's.

    Every rank calls this, and MPI ends with it. Rank 0 gets a row for each rank, and the others None.
    """
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as cause:
        raise HostError(f"comparing ranks needs the mpi extra and an MPI library ({cause})") from None
    world: Any = MPI.COMM_WORLD
    origin = world.bcast(MPI.Wtime())
    own = {"rank": world.rank, "host": host_name(), "domain": clock.domain()}
    rows = world.gather(own | {"wtime_is_global": bool(world.Get_attr(MPI.WTIME_IS_GLOBAL))})
    timers = {"ticks": clock.ticks, "wtime": lambda: round((MPI.Wtime() - origin) * 1e9)}
    for name, read in timers.items():
        if world.rank:
            for _ in range(EXCHANGES):
                world.recv(source=0)
                world.send(read(), dest=0)
        else:
            for row in rows:
                row[f"{name}_error_ns"], row[f"{name}_offset_ns"] = _best_exchange(world, row["rank"], read)
    MPI.Finalize()
    return None if rows is None else [Rank(**row) for row in rows]


def _best_exchange(world: Any, rank: int, read: Callable[[], int]) -> tuple[int, int]:
    """Return the least error, and the offset that came with it."""
    if rank == 0:
        return 0, 0
    return min(_exchange(world, rank, read) for _ in range(EXCHANGES))


def _exchange(world: Any, rank: int, read: Callable[[], int]) -> tuple[int, int]:
    """Return the error and the offset of one exchange.

    The other rank read its clock between our two readings: half their distance bounds the error.
    """
    before = read()
    world.send(None, dest=rank)
    theirs = world.recv(source=rank)
    after = read()
    return (after - before + 1) // 2, theirs - (before + after) // 2


if __name__ == "__main__" and (gathered := compare_ranks()):
    Path(sys.argv[1]).write_text(json.dumps([asdict(rank) for rank in gathered]))

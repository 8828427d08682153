"""Cells of particles on MPI ranks, most of them in the first cells. A cell sleeps for as long as it has particles.

mpirun -n 4 python particles.py STRATEGY [OUT]
"""

import json
import sys
import time

import numpy as np
from mpi4py import MPI

from trimtab.live.mpi import Objects

CELLS = 32
STEPS = 10

comm = MPI.COMM_WORLD
mine = np.array_split(range(CELLS), comm.size)[comm.rank]
cells = Objects(comm, {int(cell): np.zeros(6000 // (cell + 2)) for cell in mine}, *sys.argv[1:3])
began = time.perf_counter()
moves = 0
for _ in range(STEPS):
    for _, positions in cells.timed():
        time.sleep(1e-5 * len(positions))
        positions += 1
    moves += len(cells.balance())
total_s = time.perf_counter() - began
steps_taken = comm.reduce(sum(positions.sum() for positions in cells.own.values()))
if comm.rank == 0:
    print(json.dumps({"total_s": total_s, "moves": moves, "steps_taken": steps_taken}))

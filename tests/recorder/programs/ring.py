"""A ring on which rank 1 takes three times as long, with pickled objects and with buffers."""

import time
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
right, left = (world.rank + 1) % world.size, (world.rank - 1) % world.size
total = array("i", [0])
for _ in range(10):
    time.sleep(0.03 if world.rank == 1 else 0.01)
    request = world.isend({"from": world.rank}, right)
    got = world.recv(source=left)
    request.wait()
    world.Allreduce(array("i", [got["from"]]), total)
if world.rank == 0:
    print("sum", total[0])

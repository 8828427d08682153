"""Record a tiled Cholesky factorisation on worker threads of two kinds, as a Tasks table.

usage: OPENBLAS_NUM_THREADS=1 .venv/bin/python scripts/record_cholesky.py OUT.csv
"""

import csv
import queue
import sys
import threading
from graphlib import TopologicalSorter
from pathlib import Path

import numba
import numpy as np

from trimtab import clock

TILES, SIZE = 24, 160
WORKERS = {"BLAS0": "BLAS", "BLAS1": "BLAS", "LOOP0": "LOOP", "LOOP1": "LOOP"}


@numba.njit(nogil=True)
def update_by_loops(target, left, right):
    for i in range(SIZE):
        for j in range(SIZE):
            target[i, j] -= sum_of_products(left[i], right[j], SIZE)


@numba.njit(nogil=True)
def solve_by_loops(target, factor):
    for i in range(SIZE):
        for j in range(SIZE):
            target[i, j] = (target[i, j] - sum_of_products(target[i], factor[j], j)) / factor[j, j]


@numba.njit(nogil=True)
def factor_by_loops(tile):
    for i in range(SIZE):
        for j in range(i + 1):
            rest = tile[i, j] - sum_of_products(tile[i], tile[j], j)
            tile[i, j] = np.sqrt(rest) if i == j else rest / tile[j, j]
        tile[i, i + 1 :] = 0


@numba.njit(nogil=True)
def sum_of_products(left, right, count):
    total = 0.0
    for k in range(count):
        total += left[k] * right[k]
    return total


KERNELS = {
    "LOOP": {"potrf": factor_by_loops, "trsm": solve_by_loops, "update": update_by_loops},
    "BLAS": {
        "potrf": lambda tile: np.copyto(tile, np.linalg.cholesky(tile)),
        "trsm": lambda target, factor: np.copyto(target, np.linalg.solve(factor, target.T).T),
        "update": lambda target, left, right: np.subtract(target, left @ right.T, out=target),
    },
}


def task_graph():
    """A task is a kind, the tile that it writes and those that it reads; it waits for their last writers."""
    graph, writer = {}, {}

    def add(kind, *tiles):
        graph[kind, tiles] = {writer[tile] for tile in tiles if tile in writer}
        writer[tiles[0]] = kind, tiles

    for k in range(TILES):
        add("potrf", (k, k))
        for i in range(k + 1, TILES):
            add("trsm", (i, k), (k, k))
        for j in range(k + 1, TILES):
            for i in range(j, TILES):
                add("syrk" if i == j else "gemm", (i, j), (i, k), (j, k))
    return TopologicalSorter(graph)


def factorise(tiles):
    graph, ready, finished, rows = task_graph(), queue.Queue(), queue.Queue(), []

    def work(name, kernels):
        while task := ready.get():
            began = clock.ticks()
            kernels.get(task[0], kernels["update"])(*(tiles[at] for at in task[1]))
            rows.append((name, began, clock.ticks(), task[0], WORKERS[name]))
            finished.put(task)

    for name, worker_type in WORKERS.items():
        threading.Thread(target=work, args=(name, KERNELS[worker_type]), daemon=True).start()
    graph.prepare()
    while graph.is_active():
        for task in graph.get_ready():
            ready.put(task)
        graph.done(finished.get())
    return sorted(rows, key=lambda row: row[1])


def main(out):
    factor_by_loops(np.eye(SIZE)), solve_by_loops(np.eye(SIZE), np.eye(SIZE))  # compile before timing
    update_by_loops(np.eye(SIZE), np.eye(SIZE), np.eye(SIZE))
    noise = np.random.default_rng(0).random((TILES * SIZE,) * 2)
    matrix = noise + noise.T + 2 * len(noise) * np.eye(len(noise))
    blocks = matrix.reshape(TILES, SIZE, TILES, SIZE).swapaxes(1, 2).copy()
    rows = factorise(blocks)
    lower = np.tril(blocks.swapaxes(1, 2).reshape(matrix.shape))
    np.testing.assert_allclose(lower @ lower.T, matrix, atol=1e-8)
    with out.open("w") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["resource", "start_ms", "end_ms", "kind", "resource_type"])
        for name, *times, kind, worker_type in rows:
            milliseconds = (1000 * (time - rows[0][1]) / clock.ticks_per_second for time in times)
            table.writerow([name, *(f"{time:.4f}" for time in milliseconds), kind, worker_type])


if __name__ == "__main__":
    main(Path(sys.argv[1]))

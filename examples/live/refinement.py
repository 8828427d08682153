"""Patches of a mesh refine and coarsen at random, which changes their load and their size. They sleep for their load.

./launch refinement.py BALANCER KILOBYTES CHANGES OUT

CHANGES is how many of the patches change their level in a phase, on average.
"""

import json
import random
import time
from functools import cache

from charm4py import Array, charm

from trimtab.live.charm import Balanced, Phases

PATCHES = 96
PHASES = 12
CELLS = [1, 4, 16]
zeros = cache(bytes)  # fresh megabytes would add page faults to a load that is meant to be known


class Patch(Balanced):
    def __init__(self, kilobytes, changes):
        self.random = random.Random(self.thisIndex[0])
        self.kilobytes, self.changes = kilobytes, changes
        self.remesh()

    def remesh(self):
        near_the_wall = self.thisIndex[0] < PATCHES / 4
        [self.cells] = self.random.choices(CELLS, [2, 3, 5] if near_the_wall else [14, 5, 1])
        self.state = zeros(1024 * self.kilobytes * self.cells // 4)

    def state_bytes(self):
        return len(self.state)

    def work(self):
        if self.random.random() < self.changes / PATCHES:
            self.remesh()
        time.sleep(0.004 * self.cells * self.random.uniform(0.8, 1.2))


def main(arguments):
    strategy, kilobytes, changes, out = arguments[1:5]
    patches = Array(Patch, PATCHES, args=[int(kilobytes), float(changes)], useAtSync=True)
    charm.awaitCreation(patches)
    phases = Phases(patches, strategy, out)
    for _ in range(PHASES):
        phases.run("work")
    print(json.dumps({"total_s": sum(phases.wall_s), "moves": phases.migrations}))
    charm.exit()


charm.start(main)

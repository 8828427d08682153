"""A hot spot drifts over the blocks of a Charm4py array. Blocks sleep for their load, so 8 PEs fit on 2 cores.

./launch hotspot.py BALANCER KILOBYTES DRIFT OUT
"""

import json
import math
import time

from charm4py import Array, charm

from trimtab.live.charm import Balanced, Phases

BLOCKS = 64
PHASES = 10


class Block(Balanced):
    def __init__(self, kilobytes, drift):
        self.state = bytes(1024 * kilobytes)
        self.drift = drift  # in blocks for each phase

    def work(self, phase):
        distance = (self.thisIndex[0] - BLOCKS / 8 - self.drift * phase) / (BLOCKS / 10)
        time.sleep(0.008 + 0.06 * math.exp(-distance * distance))


def main(arguments):
    strategy, kilobytes, drift, out = arguments[1:5]
    blocks = Array(Block, BLOCKS, args=[int(kilobytes), float(drift)], useAtSync=True)
    charm.awaitCreation(blocks)
    phases = Phases(blocks, strategy, out)
    for phase in range(PHASES):
        phases.run("work", phase)
    print(json.dumps({"total_s": sum(phases.wall_s), "moves": phases.migrations}))
    charm.exit()


charm.start(main)

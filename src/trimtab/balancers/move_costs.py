"""What a balancing costs, and the most that a move plausibly does."""

from dataclasses import dataclass

import numpy as np

from trimtab.model.arrays import Floats

# Measured under Charm++ on 8 PEs that share 2 cores, which is about as slow as moving gets.
DEAREST_MOVE_S = 0.3
"""For an object of unknown size. One of 4 MB took this long."""
DEAREST_EMPTY_MOVE_S = 0.002
DEAREST_BYTE_S = 1e-7
PES_MEASURED = 8
"""More PEs move more objects at once, so each move adds less to the run."""


@dataclass(frozen=True)
class MoveCosts:
    """Times in the trace's unit."""

    step: float = 0.0  # for each balancing
    move: float = 0.0
    byte: float = 0.0

    def of(self, balancings: Floats | float, moves: Floats | float, size_bytes: Floats | float) -> Floats:
        return self.step * balancings + self.move * moves + self.byte * np.nan_to_num(size_bytes)


FREE = MoveCosts()


def dearest(pes: int, knows_sizes: bool) -> MoveCosts:
    """Return the highest plausible costs, in seconds."""
    share = share_of_a_move(pes)
    if knows_sizes:
        return MoveCosts(move=DEAREST_EMPTY_MOVE_S * share, byte=DEAREST_BYTE_S * share)
    return MoveCosts(move=DEAREST_MOVE_S * share)


def share_of_a_move(pes: int) -> float:
    return min(1.0, PES_MEASURED / pes)

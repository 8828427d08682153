"""The options of balancing with known loads."""

from typing import Annotated

from pydantic import NonNegativeFloat, PositiveInt

from trimtab.analysis.cluster.selection import WindowedSelection
from trimtab.analysis.placements.cost_options import CostOptions
from trimtab.balancers.limits import ALL_CANDIDATES, UNLIMITED
from trimtab.balancers.names import Budget, Strategy
from trimtab.support.options import Flag, Section, Traced


class Balancing(Section):
    strategy: Annotated[Strategy, Flag(metavar="NAME")]
    """The balancer: none, greedy, refine, greedy-refine, greedy-refine-v8, trim, or your own as `FILE.py:FUNCTION`."""
    phase: int | None = None
    """Only the phase (time step) with this id."""
    max_moves: Annotated[Budget, Flag(metavar="N|P%")] = UNLIMITED
    """The budget: how many objects may move in each phase, as a count or a share of all objects."""
    max_load: NonNegativeFloat | None = None
    """For `trim`: bring the busiest processor down to this load, with the fewest moves."""
    write_vt: bool = False
    """Also write a vt trace's new placement as vt files, in the folder `vt`."""
    candidates: Annotated[PositiveInt, Flag(metavar="P")] = ALL_CANDIDATES
    """`greedy-refine` tries only its first P placements, as it does in a real job on P processors."""


class Balance(WindowedSelection, CostOptions, Balancing, Traced):
    pass

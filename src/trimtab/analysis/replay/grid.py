"""The settings that a replay compares."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from trimtab.analysis.placements.cost_options import CostOptions
from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.names import Budget, Strategy
from trimtab.support.options import Flag, OneOrMore

_SOME = Field(min_length=1)


class Grid(CostOptions):
    strategies: Annotated[list[Strategy], OneOrMore, _SOME, Flag("strategy", "NAME")] = [
        "none",
        "greedy",
        "greedy-refine",
        "trim",
        "auto",
    ]
    """The balancers to replay: any that `balance` takes, `auto`, or `recorded` for the trace's own placements."""
    periods: Annotated[list[PositiveInt], OneOrMore, _SOME, Flag("period", "K")] = [1]
    """Balance after every K-th phase (time step). `auto` decides that for itself."""
    budgets: Annotated[list[Budget], OneOrMore, _SOME, Flag("max-moves", "N|P%")] = [UNLIMITED]
    """Budgets: how many objects may move at each balancing, as counts, shares of all objects, or `unlimited`."""
    migration_cost: NonNegativeFloat | None = None
    """The time that moving one object takes, in the trace's unit. If no cost is given, costs are fitted to a trace
    with wall times and moves; otherwise the advice allows for any plausible cost."""
    migration_byte_cost: NonNegativeFloat | None = None
    """The time for each byte of an object that moves. By default it is the byte cost."""
    step_cost: NonNegativeFloat | None = None
    """The time that each balancing takes, whatever it moves."""
    candidates: Annotated[PositiveInt | None, Flag(metavar="P")] = None
    """`greedy-refine` tries its first P placements, of 225. By default P is the processors, as in a real job."""

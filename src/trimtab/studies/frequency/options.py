"""The options of a frequency-aware replay."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from trimtab.balancers.limits import UNLIMITED
from trimtab.balancers.names import Budget
from trimtab.support.options import Flag, OneOrMore, Section, TextOrInMemory, Traced

Share = Annotated[float, Field(ge=0, le=1)]
Spread = Annotated[float, Field(gt=0, lt=1)]


class FrequencyRule(Section):
    ghz: PositiveFloat
    """The frequency."""
    pes: Annotated[list[NonNegativeInt], OneOrMore] | None = None
    """The processors (PEs) that run at it; all if not given."""
    from_phase: int = 0
    """The id of the first phase (time step) to which it applies."""
    to_phase: int | None = None
    """The last one; the end of the trace if not given."""


class FittedShare(Section):
    cpi: TextOrInMemory
    """The name of a `cpi` study; for the command, the folder of its result."""
    workload: str
    """The workload whose slope, clipped to 0..1, is the share."""
    where: dict[str, str] = {}
    """Further labels, such as `threads: 18`, where the workload has several slopes."""


class FrequencyReplay(Traced):
    reference_ghz: PositiveFloat
    """The frequency at which the loads and shares hold, and speed is 1."""
    frequencies: Annotated[list[FrequencyRule], OneOrMore, Flag("frequency", "{ghz: X, pes: [N]}")] = []
    """Rules for processors (PEs) that run at another frequency; a later rule overrides an earlier one."""
    stall_share: Share | Literal["trace"] | FittedShare
    """The share of a load that a faster clock cannot shorten: a number, `trace` for its column, or a fitted slope."""
    period: PositiveInt = 1
    """In the replay, balance after every this many phases (time steps)."""
    budget: Annotated[Budget, Flag("max-moves", "N|P%")] = UNLIMITED
    """How many objects may move at each balancing: a count, a share of all objects, or `unlimited`."""
    spreads: Annotated[list[Spread], OneOrMore, Field(min_length=1), Flag("spread", "X")] = [0.1, 0.3, 0.5]
    """For the figure: how far the slowest processor lies below the reference, as a share of it."""

"""Which clocks held their rate, from a clock check's tables."""

from dataclasses import dataclass

from trimtab.model.result import Result
from trimtab.studies.clocks.rows import STEADY_RATE

MIN_CORE_FACTOR = 1.1
"""Unless the core's clock changed by this factor, a rate that holds proves nothing."""


@dataclass(frozen=True)
class ClockRates:
    """Which clocks kept their rate while the core's clock changed."""

    held: list[str]
    did_not_hold: list[str]
    core_factor: float  # fastest over slowest, on the node type where that is least
    core_is_counted: bool
    core_moved: bool


def steady_clocks(result: Result) -> ClockRates | None:
    """Sort the clocks by whether their rate held on every node type. Return None if none ran at several levels."""
    clocks = result.tables["clocks"].dropna(subset="rate_spread")
    if clocks.empty:
        return None
    rates = result.tables["rates"]
    holds = clocks.groupby("clock", sort=False)["rate_spread"].max() <= STEADY_RATE
    # A node type that could not pin has one level, and took no part.
    core = rates[(rates["clock"] == "core_cycles") & rates["machine"].isin(clocks["machine"])]
    by_machine = core.groupby("machine")["ticks_per_s"]
    factor = float((by_machine.max() / by_machine.min()).min())
    return ClockRates(
        held=holds.index[holds].to_list(),
        did_not_hold=holds.index[~holds].to_list(),
        core_factor=factor,
        core_is_counted=bool((core["basis"] == "counted").all()),
        core_moved=factor >= MIN_CORE_FACTOR,
    )

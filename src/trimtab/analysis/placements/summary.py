"""What summary.json holds for a balance study."""

from typing import NotRequired, cast

from typing_extensions import TypedDict

from trimtab.model.result import Result


class BalanceSummary(TypedDict):
    strategy: str
    budget: str
    unit: str
    memory_unit: str
    byte_cost: float
    homing_cost: float
    detail_phase: NotRequired[int]  # the phase of pe_loads.csv
    break_even_byte_cost: float | None  # above it, placements made with free messages are slower than the recorded
    needs_moves: bool | None  # the recorded placement breaks a memory limit, or has objects on no available PE


def summary_of(result: Result) -> BalanceSummary:
    return cast(BalanceSummary, result.summary)

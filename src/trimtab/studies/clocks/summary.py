"""What summary.json holds for a clock check."""

from typing import NotRequired, TypedDict, cast

from trimtab.model.result import Result


class Recommended(TypedDict):
    """The clock to use on one node type. Where no clock is sound, it is None and has no numbers."""

    clock: str | None
    shortest_interval_ns: NotRequired[float]
    cost_ns: NotRequired[float]
    resolution_ns: NotRequired[float]
    host: str
    machine: str


class ClocksSummary(TypedDict):
    recommended: list[Recommended]
    hosts: list[dict[str, object]]  # the fields of each Host


def summary_of(result: Result) -> ClocksSummary:
    """Only for a result that has tables."""
    return cast(ClocksSummary, result.summary)

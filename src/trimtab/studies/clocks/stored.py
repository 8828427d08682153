"""What summary.json holds for a clock check, and how a result of format 1 becomes one of today's."""

import math
from dataclasses import replace
from typing import cast

from typing_extensions import TypedDict

from trimtab.model.result import Result


class Recommended(TypedDict):
    """The clock to use on one node type. Where no clock is sound, it is None and its numbers are NaN."""

    clock: str | None
    shortest_interval_ns: float
    cost_ns: float
    resolution_ns: float
    host: str
    machine: str


class ClocksSummary(TypedDict):
    recommended: list[Recommended]
    hosts: list[dict[str, object]]  # the fields of each Host


SUMMARY = ClocksSummary


def summary_of(result: Result) -> ClocksSummary:
    return cast(ClocksSummary, result.summary)


def no_sound_clock(host: str, machine: str) -> Recommended:
    return Recommended(
        clock=None, shortest_interval_ns=math.nan, cost_ns=math.nan, resolution_ns=math.nan, host=host, machine=machine
    )


def from_format_1(result: Result) -> Result:
    """Add the keys that format 1 left out where nothing was measured, or no clock was sound."""
    recommended = [
        choice if choice["clock"] else no_sound_clock(choice["host"], choice["machine"])
        for choice in result.summary.get("recommended", [])
    ]
    summary = ClocksSummary(recommended=recommended, hosts=result.summary.get("hosts", []))
    return replace(result, summary=dict(summary))

"""What summary.json holds for a comparison, and how a result of format 1 becomes one of today's."""

import math
from typing import Literal, cast

from typing_extensions import TypedDict

from trimtab.model.result import Result


class Difference(TypedDict):
    """A label, such as the workload's name or the frequency, that has one value before and another after."""

    result: str
    label: str
    before: str
    after: str


class ProgramsSummary(TypedDict):
    """The summary of a comparison of CPI results."""

    before: str  # the result, or the group of results, that the others are compared with
    labels: list[str]  # the columns that tell one workload's rows apart
    differences: list[Difference]
    repeats_are_results: bool


class Scaling(TypedDict):
    """The summary of a comparison of traces by their size."""

    weak_scaling: bool
    size_unit: Literal["rank", "resource"]  # what the column `ranks` counts


class NoScaling(TypedDict):
    """The summary of any other comparison of traces."""

    size_unit: None


SUMMARY = ProgramsSummary | Scaling | NoScaling


def programs_of(result: Result) -> ProgramsSummary | None:
    return cast(ProgramsSummary, result.summary) if "changes" in result.tables else None


def scaling_of(result: Result) -> Scaling | None:
    return cast(Scaling, result.summary) if "scaling" in result.tables else None


def from_format_1(result: Result) -> Result:
    """Add what releases 1 and 2 did not write."""
    if programs_of(result) or scaling_of(result):
        return result
    runs = dict.fromkeys(["ranks", "serialisation_efficiency", "transfer_efficiency"], math.nan)
    return result.filled_in(NoScaling(size_unit=None), runs=runs, kinds={"lost_in_steps_ms": math.nan})

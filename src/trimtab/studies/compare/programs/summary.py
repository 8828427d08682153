"""What summary.json holds for a comparison of CPI results."""

from typing import TypedDict, cast

from trimtab.model.result import Result


class Difference(TypedDict):
    """A label, such as the workload's name or the frequency, that has one value before and another after."""

    result: str
    label: str
    before: str
    after: str


class ProgramsSummary(TypedDict):
    before: str  # the result, or the group of results, that the others are compared with
    labels: list[str]  # the columns that tell one workload's rows apart
    differences: list[Difference]
    repeats_are_results: bool


def summary_of(result: Result) -> ProgramsSummary | None:
    return cast(ProgramsSummary, result.summary) if "changes" in result.tables else None

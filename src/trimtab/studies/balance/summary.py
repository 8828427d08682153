"""What summary.json holds for a balance study."""

from typing import TypedDict, cast

from trimtab.model.result import Result


class Summary(TypedDict):
    strategy: str
    budget: str
    unit: str


def summary_of(result: Result) -> Summary:
    return cast(Summary, result.summary)

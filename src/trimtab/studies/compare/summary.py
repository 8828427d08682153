"""What summary.json holds for runs of several sizes."""

from typing import TypedDict, cast

from trimtab.model.result import Result


class Scaling(TypedDict):
    weak_scaling: bool
    size_unit: str  # what the column `ranks` counts: rank or resource


def scaling_of(result: Result) -> Scaling | None:
    return cast(Scaling, result.summary) if "scaling" in result.tables else None

"""What the figures of a replay share."""

from trimtab.balancers.limits import UNLIMITED
from trimtab.model.result import Result


def with_budget(label: str, budget: str) -> str:
    return label if budget == UNLIMITED else f"{label}, {budget}"


def detail_title(result: Result) -> str:
    return f"Phase {result.summary['detail_phase']}"

"""What the figures of a replay share."""

from trimtab.balancers.limits import UNLIMITED


def with_budget(label: str, budget: str) -> str:
    return label if budget == UNLIMITED else f"{label}, {budget}"

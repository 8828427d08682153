"""Notes on the ways in which a balancer's results are not what was asked for."""

import pandas as pd

from trimtab.balancers.bounds import ROUNDING


def flaws(strategy: str, phases: pd.DataFrame) -> list[str]:
    """Say in how many of the `phases` a strategy failed each check. A replay lacks the columns of some checks."""
    failed = {"broke its budget of moves": ~phases["within_budget"]}
    if "reached_load" in phases:
        failed["did not reach the load asked for"] = ~phases["reached_load"]
    failed["left objects on an unavailable processor, or on none,"] = phases["stranded"] > 0
    if "pinned_moved" in phases:
        failed["moved objects that may not move"] = phases["pinned_moved"] > 0
    return [
        f"{strategy} {what} in {in_phase.sum()} of {len(phases)} phases."
        for what, in_phase in failed.items()
        if in_phase.any()
    ]


def coverage_note(phases: pd.DataFrame) -> list[str]:
    coverage = phases["coverage"]
    if coverage.min() > 1 - ROUNDING:
        return []
    return [
        f"The trace gives a load for {coverage.mean():.1%} of the time that its objects and containers ran "
        f"({coverage.min():.1%} in the worst phase). The rest is left out, so true loads are higher."
    ]

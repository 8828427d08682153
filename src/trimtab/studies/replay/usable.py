"""Which settings of a replay may be advised."""

import pandas as pd

from trimtab.balancers.names import NONE, RECORDED


def balancing(totals: pd.DataFrame) -> pd.DataFrame:
    return totals[~totals["strategy"].isin([NONE, RECORDED])]


def sound(totals: pd.DataFrame) -> pd.DataFrame:
    """The balancers that leave no object on an unavailable PE, and fit in memory."""
    balancers = balancing(totals)
    fits = balancers.get("within_memory", True)  # release 1 wrote none
    return balancers[(balancers["stranded"] == 0) & fits]


def sound_and_in_budget(totals: pd.DataFrame) -> pd.DataFrame:
    balancers = sound(totals)
    return balancers[balancers["within_budget"]]

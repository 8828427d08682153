"""Which setting to recommend."""

import pandas as pd

from trimtab.balancers.names import NONE, RECORDED
from trimtab.studies.replay.summary import Total

AS_GOOD = 1.001
"""A total within 0.1% of the least is as good as it, and then fewer migrations decide."""


def recommended(totals: pd.DataFrame) -> Total | None:
    """A setting that broke its budget counts only if no balancer kept its own."""
    sound = totals[(totals["strategy"] != RECORDED) & (totals["stranded"] == 0)]
    balancers = sound[sound["strategy"] != NONE]
    if balancers["within_budget"].any():
        sound = sound[sound["within_budget"]]
    as_good = sound[sound["total_time"] <= sound["total_time"].min() * AS_GOOD]
    if as_good.empty:
        return None
    ranked = as_good.sort_values(["migrations", "total_time"], kind="stable")
    return ranked.to_dict("records")[0]

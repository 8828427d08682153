"""The byte costs at which a recommendation that took messages as free stops holding."""

from collections.abc import Mapping

import pandas as pd

from trimtab.balancers.names import NONE, RECORDED
from trimtab.studies.balance.traffic import TimeByByteCost
from trimtab.studies.replay.summary import SETTING, Labels, Overtaking, Total, labels_of


def overtaking(
    best: Total, totals: pd.DataFrame, times: Mapping[Labels, TimeByByteCost], unbalanced: Labels
) -> list[Overtaking]:
    """The settings that beat `best` as bytes get dearer, the first to do so first."""
    is_sound = totals["within_budget"] & (totals["stranded"] == 0) & ~(totals["over_capacity"] > 0)
    rivals = totals[is_sound & ~totals["strategy"].isin([NONE, RECORDED])]
    own = times[labels_of(best)]
    found = []
    for strategy, period, budget in [unbalanced, *rivals[SETTING].itertuples(index=False)]:
        cost = own.overtaken_at(times[strategy, period, budget])
        if cost is not None:
            found.append(Overtaking(strategy=strategy, period=period, budget=budget, byte_cost=cost))
    return sorted(found, key=lambda rival: rival["byte_cost"])

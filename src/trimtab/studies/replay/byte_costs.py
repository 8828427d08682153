"""The byte costs at which a recommendation that took messages as free stops holding."""

from collections.abc import Mapping

import pandas as pd

from trimtab.analysis.placements.traffic import TimeByByteCost
from trimtab.balancers.names import NONE
from trimtab.studies.replay.summary import SETTING, Labels, Overtaking, Total, labels_of
from trimtab.studies.replay.usable import sound_and_in_budget


def overtaking(best: Total, totals: pd.DataFrame, times: Mapping[Labels, TimeByByteCost]) -> list[Overtaking]:
    """The settings that beat `best` as bytes get dearer, the first to do so first. `totals` includes no balancing."""
    unbalanced = totals[(totals["strategy"] == NONE) & totals["within_memory"]]
    rivals = pd.concat([unbalanced, sound_and_in_budget(totals)])
    own = times[labels_of(best)]
    found = []
    for strategy, period, budget in rivals[SETTING].itertuples(index=False):
        cost = own.overtaken_at(times[strategy, period, budget])
        if cost is not None:
            found.append(Overtaking(strategy=strategy, period=period, budget=budget, byte_cost=cost))
    return sorted(found, key=lambda rival: rival["byte_cost"])

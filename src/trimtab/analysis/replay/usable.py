"""Which settings of a replay may be advised, and at which byte costs one overtakes another."""

from collections.abc import Mapping

import pandas as pd

from trimtab.analysis.placements.traffic import TimeByByteCost
from trimtab.analysis.replay.causal import Labels
from trimtab.analysis.replay.summary import SETTING, Overtaking, Total, labels_of
from trimtab.balancers.names import NONE, RECORDED


def balancing(totals: pd.DataFrame) -> pd.DataFrame:
    return totals[~totals["strategy"].isin([NONE, RECORDED])]


def sound(totals: pd.DataFrame) -> pd.DataFrame:
    """Return the balancers that leave no object on an unavailable PE, and fit in memory."""
    balancers = balancing(totals)
    return balancers[(balancers["stranded"] == 0) & balancers["within_memory"]]


def sound_and_in_budget(totals: pd.DataFrame) -> pd.DataFrame:
    balancers = sound(totals)
    return balancers[balancers["within_budget"]]


def overtaking(best: Total, totals: pd.DataFrame, times: Mapping[Labels, TimeByByteCost]) -> list[Overtaking]:
    """Return the settings, no balancing among them, that beat `best` as bytes get dearer, the soonest first."""
    unbalanced = totals[(totals["strategy"] == NONE) & totals["within_memory"]]
    rivals = pd.concat([unbalanced, sound_and_in_budget(totals)])
    own = times[labels_of(best)]
    found = []
    for strategy, period, budget in rivals[SETTING].itertuples(index=False):
        cost = own.overtaken_at(times[strategy, period, budget])
        if cost is not None:
            found.append(Overtaking(strategy=strategy, period=period, budget=budget, byte_cost=cost))
    return sorted(found, key=lambda rival: rival["byte_cost"])

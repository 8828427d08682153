"""Which settings of a replay may be advised, which one to recommend, and which would overtake it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trimtab.analysis.placements.known_totals import AS_GOOD
from trimtab.analysis.placements.traffic import TimeByByteCost
from trimtab.analysis.replay.causal import Labels
from trimtab.analysis.replay.held_out import Unrest, held_out_saving
from trimtab.analysis.replay.summary import SETTING, Evidence, Overtaking, Total, labels_of
from trimtab.balancers.names import NONE, RECORDED
from trimtab.model.arrays import Floats

MOST_LOSS = 0.03
"""No setting is recommended that may make the run longer by more than this share."""
_SHARES_OF_THE_RANGE = np.append(0, np.geomspace(0.001, 1, 10))


@dataclass(frozen=True)
class SettingChoice:
    recommended: Total
    evidence: Evidence | None  # None where no balancer is ahead even on the phases that would choose it


def choose(totals: pd.DataFrame, times: Floats, unrest: Unrest) -> SettingChoice:
    """Choose the setting to recommend.

    `totals` includes no balancing. Its index gives each setting's row in `times`, which has a column a phase.
    """
    unbalanced = totals[totals["strategy"] == NONE].iloc[:1]
    stay = _best(unbalanced)
    balancers = _usable_balancers(totals)
    if balancers.empty:
        return SettingChoice(stay, None)
    if tolerant := most_tolerant(balancers, stay["total_time"]):
        stay["break_even_s"] = tolerant["break_even_s"]  # below it, balancing would pay after all
    if stay["within_memory"]:
        best = _best(pd.concat([unbalanced, balancers]), (1 + MOST_LOSS) * stay["total_time"])
    else:
        best = _best(balancers)
    if best["strategy"] == NONE:
        return SettingChoice(stay, None)
    # A rival that risks more must not vouch for it.
    risk = balancers["total_time_high"] - balancers["total_time"]
    balancers = balancers[risk <= best["total_time_high"] - best["total_time"]]
    evidence = _evidence(best, balancers, times[unbalanced.index[0]], times[balancers.index], unrest)
    is_needed = not stay["within_memory"]
    return SettingChoice(best if evidence["is_shown"] or is_needed else stay, evidence)


def most_tolerant(balancers: pd.DataFrame, unbalanced_total: float) -> Total | None:
    """Return the one that pays up to the highest cost of a move, of those that gain."""
    gaining = balancers[balancers["total_time"] * AS_GOOD < unbalanced_total].dropna(subset="break_even_s")
    return None if gaining.empty else gaining.loc[gaining["break_even_s"].idxmax()].to_dict()


def _usable_balancers(totals: pd.DataFrame) -> pd.DataFrame:
    """Return the settings to choose among. A setting that broke its budget counts only if no balancer kept its own."""
    in_budget = sound_and_in_budget(totals)
    return sound(totals) if in_budget.empty else in_budget


def _best(totals: pd.DataFrame, longest: float = np.inf) -> Total:
    """Return the setting that is least far behind the best at any cost, of those that never take over `longest`."""
    low, high = (totals[name].to_numpy()[:, None] for name in ("total_time_low", "total_time_high"))
    at_each_cost = low + (high - low) * _SHARES_OF_THE_RANGE
    least = at_each_cost.min(axis=0)
    regret = np.divide(at_each_cost, least, out=np.ones_like(at_each_cost), where=least > 0).max(axis=1)
    regret[totals["total_time_high"] > longest] = np.inf
    as_good = totals[regret <= regret.min() * AS_GOOD]
    return as_good.sort_values(["migrations", "total_time"], kind="stable").to_dict("records")[0]


def _evidence(best: Total, balancers: pd.DataFrame, unbalanced: Floats, times: Floats, unrest: Unrest) -> Evidence:
    paid = (balancers["total_time"] - balancers["total_max_time"]).to_numpy()
    saving = held_out_saving(unbalanced - times, paid, unrest)
    total = float(unbalanced.sum())
    least_total = float(max(balancers["total_bound"].min(), unbalanced[0]))  # no setting changes the first phase

    def speedup(saved: float) -> float:
        remaining = max(total - saved, least_total)
        return total / remaining if remaining > 0 else np.nan

    return Evidence(
        best=best,
        speedup=speedup(saving.estimate),
        speedup_low=speedup(saving.estimate - saving.margin),
        speedup_high=speedup(saving.estimate + saving.margin),
        phases=saving.phases,
        is_shown=saving.estimate > saving.margin,
    )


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

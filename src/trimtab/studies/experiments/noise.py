"""What may have disturbed the runs: other work, a cold start, or too few CPUs."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr

from trimtab.analysis.stats.estimates import stand_out
from trimtab.model.arrays import Floats
from trimtab.studies.experiments.columns import NAME, ORDER, TIME
from trimtab.studies.experiments.design import is_count
from trimtab.studies.experiments.stored import BusyHost, CampaignFacts, Crowding, FirstRun, cpus_of

BUSY_CPUS = 0.5
NOTABLE_FIRST_RUN = 0.05
_TICK_S = 0.01
_TICKS_OF_DOUBT = 3


def busy_hosts(valid: pd.DataFrame) -> list[BusyHost]:
    if "others_cpus" not in valid:
        return []
    # An antagonist is other work too, but it was asked for.
    is_alone = valid["antagonist"] != "true" if "antagonist" in valid else True
    found = []
    for host, own in valid[is_alone & valid["others_cpus"].notna() & (valid[TIME] > 0)].groupby("host"):
        busy_s = (own["others_cpus"] * own[TIME]).sum()
        doubt_s = _TICKS_OF_DOUBT * _TICK_S * math.sqrt(len(own))
        if busy_s >= max(BUSY_CPUS * own[TIME].sum(), doubt_s):
            found.append(BusyHost(host=str(host), others_cpus=float(busy_s / own[TIME].sum())))
    return found


def first_runs(valid: pd.DataFrame) -> list[FirstRun]:
    """Return the variants whose first run lies outside what their later runs predict, by Holm's rule."""
    timed = valid[valid[TIME] > 0].sort_values(ORDER)
    logs = np.log(timed[TIME].to_numpy())
    tested = {name: _first_run(logs[at]) for name, at in timed.groupby(NAME).indices.items() if len(at) > 2}
    is_shown = stand_out(pd.Series({name: p_value for name, (_, p_value) in tested.items()}, dtype=float))
    gaps = {name: tested[name][0] for name in is_shown.index[is_shown]}
    notable = [name for name, gap in gaps.items() if abs(gap) >= math.log1p(NOTABLE_FIRST_RUN)]
    notable.sort(key=lambda name: -abs(gaps[name]))
    return [FirstRun(variant=str(name), times_the_others=math.exp(gaps[name])) for name in notable]


def _first_run(logs: Floats) -> tuple[float, float]:
    later = logs[1:]
    gap = float(logs[0] - later.mean())
    error = max(later.std(ddof=1) * math.sqrt(1 + 1 / len(later)), np.finfo(float).eps)
    return gap, float(2 * stdtr(len(later) - 1, -abs(gap) / error))


def crowded(valid: pd.DataFrame, campaigns: Sequence[CampaignFacts]) -> list[Crowding]:
    """Return the variants with more ranks and threads than any campaign had CPUs on their host."""
    cpus: dict[str, int] = {}
    for campaign in campaigns:
        host = campaign["host"]["name"]
        cpus[host] = max(cpus.get(host, 0), len(cpus_of(campaign)))
    if "others_cpus" not in valid:
        return []
    # That is known only where the ranks ran on this host. Elsewhere, its CPUs are not theirs.
    variants = valid[valid["others_cpus"].notna()].drop_duplicates(NAME)
    ranks, threads = (
        variants[size].to_numpy() if is_count(variants, size) else np.ones(len(variants), int)
        for size in ("ranks", "threads")
    )
    return [
        Crowding(variant=name, tasks=int(tasks), cpus=cpus[host])
        for name, host, tasks in zip(variants[NAME], variants["host"], ranks * threads, strict=True)
        if tasks > cpus.get(host, math.inf)
    ]

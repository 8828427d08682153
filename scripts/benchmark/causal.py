"""`auto` against the best setting that hindsight can pick for its peers, and how often noise gets a balancer."""

from pathlib import Path

import changing_loads
import numpy as np

from trimtab.analysis.replay.causal import Setting
from trimtab.analysis.replay.pricing import Pricing
from trimtab.analysis.replay.totals import grid, replay
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.balancers.move_costs import MoveCosts
from trimtab.model.loads import Loads
from trimtab.readers.traces import read_loads

EXAMPLE = Path(__file__).parents[2] / "resources/stencil3d"
VT_SETS = ("nolb-8color-16nodes-11firstphases", "nolb-8color-16nodes-every50phases")
COST_SHARES = (0.005, 0.02, 0.1)
"""Of the typical object's load."""
MEAN_TARGET = 100.5
"""A ratio of 1.00, to two decimals."""
WORST_TARGET = 104
SEEDS = (10, 11)
NOISE_TRACES = 40
PERIODS = [1, 2, 4]


def rows(_, data):
    if all((data / name).exists() for name in VT_SETS):
        recorded = [read_loads(path) for path in (EXAMPLE, *(data / name for name in VT_SETS))]
        yield from _against_hindsight("recorded traces", recorded, MEAN_TARGET, WORST_TARGET)
    else:
        print(f"skipped: {data} lacks the nolb-8color sets")
    for kind in changing_loads.KINDS:
        yield from _against_hindsight(kind.__name__, [changing_loads.trace(kind, seed) for seed in SEEDS])
    yield "traces of noise that get a balancer", 100 * _share_of_noise_with_a_balancer(), 10, "%"


def _against_hindsight(name, traces, mean_target=None, worst_target=None):
    ratios = np.concatenate([_ratios(trace) for trace in traces])
    yield f"auto, {name}, geometric mean", 100 * np.exp(np.log(ratios).mean()), mean_target, "% of best"
    yield "  the worst", 100 * ratios.max(), worst_target, "% of best"


def _ratios(trace):
    """The peers do not know the migration cost, so one replay of them serves for each."""
    loads = Loads.of(list(trace))
    typical = np.median([phase.load[phase.migratable].mean() for phase in loads])
    peers = [built_in(name) for name in ("none", "refine", "greedy", "greedy-refine")]
    budgets = [Limits(budget) for budget in ("2%", "5%", "20%", "unlimited")]
    theirs = replay(loads, grid(peers, PERIODS, budgets)).tables["totals"]
    ratios = []
    for cost in typical * np.array(COST_SHARES):
        [ours] = replay(loads, [Setting(built_in("auto"))], Pricing(MoveCosts(move=cost))).tables["totals"][
            "total_time"
        ]
        ratios.append(ours / (theirs["total_time"] + cost * theirs["migrations"]).min())
    return ratios


def _share_of_noise_with_a_balancer():
    balancers = [built_in(name) for name in ("none", "greedy", "greedy-refine", "trim", "auto")]
    settings = grid(balancers, PERIODS, [Limits("5%"), Limits("20%")])
    traces = [changing_loads.trace(changing_loads.noise, seed, 8, 64, 8) for seed in range(NOISE_TRACES)]
    return np.mean([replay(trace, settings).summary["recommended"]["strategy"] != "none" for trace in traces])

from trimtab.analysis.placements.costs import with_costs
from trimtab.analysis.replay.pricing import pricing_of
from trimtab.analysis.replay.totals import known_loads, replay, settings_of, with_thrifty_ones
from trimtab.balancers.balancer import Balancer
from trimtab.balancers.limits import Limits
from trimtab.model.loads import Loads
from trimtab.model.result import Result
from trimtab.studies.replay.frontier import frontier, pe_loads
from trimtab.studies.replay.options import ReplayOptions


def run(options: ReplayOptions, balancers: list[Balancer], trace: Loads, threads: int) -> Result:
    """Return the causal replay, the known-loads results, and a close look at the phase with most to gain."""
    loads = with_costs(trace, options)
    settings = settings_of(options, balancers, threads)
    pricing = pricing_of(loads, options)
    result = replay(loads, with_thrifty_ones(settings, options, pricing), pricing)
    if not options.causal_only:
        result.tables["known_loads"] = known_loads(loads, settings)
        if not loads.is_cluster:  # no one would run GreedyRefine's candidates on a cluster's tasks
            _add_detail(result, loads, balancers, Limits(candidates=options.candidates, threads=threads))
    return result


def _add_detail(result: Result, loads: Loads, balancers: list[Balancer], limits: Limits) -> None:
    known = result.tables["known_loads"]
    to_gain = known["max_time_before"] - known["time_bound"]
    phase = loads.phase(int(known["phase"][to_gain.idxmax()]))
    moving = _distinct([balancer for balancer in balancers if balancer.ever_moves])
    result.summary["detail_phase"] = phase.id
    result.tables["pe_loads"] = pe_loads(phase, moving, limits)
    points = frontier(phase, moving, limits) if moving else None
    if points is not None:
        result.tables["frontier"] = points


def _distinct(balancers: list[Balancer]) -> list[Balancer]:
    """Return one balancer for each function. With known loads auto is trim, and its lines would hide trim's."""
    functions = [balancer.function for balancer in balancers]
    return [balancer for at, balancer in enumerate(balancers) if functions.index(balancer.function) == at]

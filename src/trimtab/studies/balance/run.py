from functools import partial

from trimtab.analysis.placements.costs import with_costs
from trimtab.analysis.placements.known_loads import balance
from trimtab.balancers.balancer import Balancer
from trimtab.balancers.limits import Limits
from trimtab.errors import InputError
from trimtab.model.loads import Loads
from trimtab.model.result import Result
from trimtab.studies.balance.options import Balance


def run(options: Balance, balancers: list[Balancer], trace: Loads, threads: int) -> Result:
    loads = with_costs(trace, options)
    if options.write_vt and loads.write_vt is None:
        raise InputError("the option write-vt applies to vt traces only")
    limits = Limits(options.max_moves, options.max_load, options.candidates, threads)
    result = balance(loads, balancers[0], limits, options.phase)
    if options.write_vt and loads.write_vt:
        phase_ids = result.tables["summary"]["phase"].to_list()
        marks_homes = options.homing_cost > 0
        result.folders["vt"] = partial(loads.write_vt, result.tables["mapping"], phase_ids, marks_homes=marks_homes)
    return result

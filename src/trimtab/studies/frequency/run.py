from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.model.loads import Loads
from trimtab.model.result import Result
from trimtab.studies.cpi.analysis import fitted_share
from trimtab.studies.frequency.options import FittedShare, FrequencyReplay
from trimtab.studies.frequency.views import frequency_replay


def run(options: FrequencyReplay, trace: Loads | Cluster, stall_share: dict[str, Result]) -> Result:
    """`stall_share` holds the CPI study that the option of that name takes its slope from, if it does."""
    if isinstance(trace, Cluster):
        raise InputError("the Alibaba trace has no frequencies; try `trimtab replay`")
    asked = options.stall_share
    if isinstance(asked, FittedShare):
        share, basis = fitted_share(stall_share[asked.cpi], asked.workload, asked.where)
        return frequency_replay(trace, options, share, basis)
    if asked == "trace":
        return frequency_replay(trace, options, None, "from the trace")
    return frequency_replay(trace, options, asked, "assumed")

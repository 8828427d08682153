from trimtab.analysis.counts.stall_share import fitted_share
from trimtab.model.loads import Loads
from trimtab.model.result import Result
from trimtab.studies.frequency.options import FittedShare, FrequencyReplay
from trimtab.studies.frequency.tables import frequency_replay


def run(options: FrequencyReplay, trace: Loads, stall_share: dict[str, Result]) -> Result:
    """Replay the trace at the given frequencies. `stall_share` holds the CPI study that the option names, if any."""
    share, basis = _share_and_basis(options, stall_share)
    return frequency_replay(trace, options, share, basis)


def _share_and_basis(options: FrequencyReplay, cpi_studies: dict[str, Result]) -> tuple[float | None, str]:
    asked = options.stall_share
    if isinstance(asked, FittedShare):
        return fitted_share(cpi_studies[str(asked.cpi)], asked.workload, asked.where)
    if asked == "trace":
        return None, "from the trace"
    return asked, "assumed"

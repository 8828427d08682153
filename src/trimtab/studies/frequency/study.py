from trimtab.studies.frequency.options import FittedShare, FrequencyReplay
from trimtab.studies.needs import LoadsTrace, Need, Results
from trimtab.studies.study import Study


def _needs(options: FrequencyReplay) -> dict[str, Need]:
    fitted = [options.stall_share.cpi] if isinstance(options.stall_share, FittedShare) else []
    return {"trace": LoadsTrace(options.trace, options.format), "stall_share": Results("cpi", fitted)}


STUDY = Study(
    name="frequency",
    options=FrequencyReplay,
    needs=_needs,
    description="Frequency-aware replays, by name.",
    rule="replay_at_frequencies",
    target="replay",
    order=40,
)

"""What scaling needs of one run's result of `imbalance`."""

import math

from trimtab.analysis.imbalance_summary import causes_of, summary_of
from trimtab.model.result import Result


def run_size(result: Result) -> int:
    if causes := causes_of(result):
        return causes["ranks"] + len(causes["missing_ranks"])
    summary = summary_of(result)
    if summary["single_rank"]:
        return 1
    if summary["peer_kind"] is None:
        return summary["resources"]
    return int(result.tables["resources"]["peer_group"].eq(0).sum())  # the efficiencies are theirs


def rank_efficiencies(result: Result) -> dict[str, float]:
    """Return the factors that only a run of ranks has."""
    names = ["serialisation_efficiency", "transfer_efficiency", "thread_efficiency"]
    summary = summary_of(result)
    if causes_of(result):
        return {name: float(result.summary[name]) for name in names}
    if not summary["single_rank"]:
        return dict.fromkeys(names, math.nan)
    # One rank waits for no other, and what is uneven in it is the work of its threads.
    factors = (1.0, summary["communication_efficiency"], summary["load_balance"])
    return dict(zip(names, factors, strict=True)) | {"load_balance": 1.0}

"""How sure a replay's recommendation is, and why it names no balancer where it does not."""

from trimtab.analysis.replay.held_out import CONFIDENCE, MOST_BLOCKS
from trimtab.analysis.replay.notes import name_of
from trimtab.analysis.replay.summary import Evidence

HELD_OUT = (
    f"To check a gain, the phases are cut into up to {MOST_BLOCKS} stretches, and each is scored with the setting "
    "that is best on the others. A balancer is recommended only if the whole interval of that speed-up is above 1."
)
_CHECKED = "on phases that were not used to choose it"


def how_sure(evidence: Evidence | None) -> str:
    if evidence is None:
        return f"That gain was not checked {_CHECKED}; replay the trace again for that."
    if evidence["phases"] == 1:
        return f"Only one phase tests it; going by how much the loads change, the speed-up is {_range(evidence)}."
    return f"Checked {_CHECKED}, the speed-up is {_range(evidence)}."


def no_gain_shown(evidence: Evidence) -> str:
    best = evidence["best"]
    if evidence["phases"] == 1:
        doubt = "only one phase tests it, and the loads change enough for that to be chance:"
    else:
        doubt = f"{_CHECKED}, the speed-up is"
    return (
        "Do not balance on the strength of this trace: no gain is shown. "
        f"Over its phases (time steps), a model gives {name_of(best)} the best speed-up, {best['speedup']:.2f}, "
        f"but {doubt} {_range(evidence)}. A longer trace may narrow that interval."
    )


def _range(evidence: Evidence) -> str:
    low = evidence["speedup_low"]
    digits = 3 if round(low, 2) == 1 else 2  # so that it shows on which side of 1 the interval ends
    return (
        f"{evidence['speedup']:.{digits}f} "
        f"({CONFIDENCE:.0%} interval {low:.{digits}f} to {evidence['speedup_high']:.{digits}f})"
    )

"""Whether the same resources hold up a run of workers throughout. docs/metrics.md lists the patterns.

The lasting share is 1 if one resource is busiest in every step, and 0 if all take equal turns. Its interval is
Student's t for a ratio, and takes the run's parts to be independent. Wider steps hide the loss that rotates, and so
raise the share. The typical resource is the one of median busy time.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.analysis.imbalance_summary import StragglerPattern, Stragglers
from trimtab.model.arrays import Floats
from trimtab.studies.imbalance.steps.slicing import lost_by_step

NEGLIGIBLE_LOSS = 0.01
"""A share of the run."""
MOST = 0.5
PARTS = 20
"""Neighbouring steps are alike, so the uncertainty comes from this many equal parts of the run, whatever the step."""
_STUDENT_95 = 2.093  # for PARTS - 1 degrees of freedom


class Share(NamedTuple):
    value: float
    low: float
    high: float


UNCLEAR = Stragglers(
    straggler_pattern=StragglerPattern.UNCLEAR.value, stragglers=[], lasting_share=None, slow_kind=None
)


def stragglers(names: pd.Index, utilization: Floats, edges: Floats, slow_kind: str | None) -> Stragglers:
    """Name the resources that stay busier than the rest. `utilization` is by step and resource."""
    widths = np.diff(edges)
    negligible_ms = NEGLIGIBLE_LOSS * widths.sum()
    mean = utilization.mean(axis=1)
    lost_ms = lost_by_step(utilization, widths)
    if lost_ms.sum() <= negligible_ms:
        return Stragglers(
            straggler_pattern=StragglerPattern.NONE.value, stragglers=[], lasting_share=None, slow_kind=slow_kind
        )

    busy_ms = np.einsum("i,ij->j", widths, utilization)
    order = np.argsort(-busy_ms, kind="stable")
    busiest = order[0]
    typical = order[len(order) // 2]
    lasting = share_of((utilization[:, busiest] - mean) * widths, lost_ms, edges)
    lead_ms = (utilization[:, busiest] - utilization[:, typical]) * widths

    if lasting.high < MOST:
        pattern = StragglerPattern.ROTATING
    elif lead_ms.sum() <= negligible_ms:
        pattern = StragglerPattern.ROTATING if lasting.value < MOST else StragglerPattern.NONE
    # One idle resource puts all the others above the mean, so the lead over the typical one must be steady too.
    elif lasting.low > MOST and share_of(lead_ms, np.abs(lead_ms), edges).low > MOST:
        pattern = StragglerPattern.PERSISTENT
    else:
        pattern = StragglerPattern.UNCLEAR

    halfway_ms = (busy_ms[busiest] + busy_ms[typical]) / 2
    named = names[order[busy_ms[order] > halfway_ms]].to_list() if pattern == StragglerPattern.PERSISTENT else []
    return Stragglers(
        straggler_pattern=pattern.value, stragglers=named, lasting_share=list(lasting), slow_kind=slow_kind
    )


def share_of(some_ms: Floats, all_ms: Floats, edges: Floats) -> Share:
    """Return the ratio of two sums over the steps, with its 95% interval."""
    value = float(some_ms.sum() / all_ms.sum())
    residual_so_far = np.concatenate([[0], np.cumsum(some_ms - value * all_ms)])
    part_edges = np.linspace(edges[0], edges[-1], PARTS + 1)
    residuals = np.diff(np.interp(part_edges, edges, residual_so_far))
    margin = float(_STUDENT_95 * residuals.std(ddof=1) * np.sqrt(PARTS) / all_ms.sum())
    return Share(*np.clip([value, value - margin, value + margin], 0, 1).tolist())

"""A task trace: what each resource did, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import pandas as pd


class Role(IntEnum):
    """What a task means for busy time."""

    BUSY = 0
    IDLE = 1  # takes its time away from any task that encloses it
    ANNOTATION = 2  # ignored: whatever encloses it keeps the time


@dataclass(frozen=True)
class Tasks:
    """A task trace.

    `rows` has resource and kind (categorical), start_ms, end_ms, role and perhaps duration_ms.
    `resources` is indexed by name, with resource_type and node. Times count from `origin_ms`,
    so that a trace with an epoch origin keeps its precision.
    """

    rows: pd.DataFrame
    resources: pd.DataFrame
    origin_ms: int = 0
    notes: Sequence[str] = ()

"""The mark of a placement's times, which come from a model."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.marks import REPLAYED


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    return [REPLAYED]

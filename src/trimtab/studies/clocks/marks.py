"""The mark of a clock rate that was estimated."""

from collections.abc import Collection

import pandas as pd

from trimtab.model.result import Result
from trimtab.report.marks import ESTIMATED, bases_of


def marks(result: Result, rows: pd.DataFrame, shown: Collection[str]) -> list[str]:
    return [ESTIMATED] if "estimated" in bases_of(rows, result) else []

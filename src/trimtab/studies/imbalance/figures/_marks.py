"""The mark that the figures of a task trace carry."""

import pandas as pd

from trimtab.model.result import Result


def compat_mark(_: pd.DataFrame, result: Result) -> str:
    return "StarVZ's formulas, quirks included" if result.summary["compat"] else ""

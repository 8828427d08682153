"""Each rank's work over the whole run, and what it waited for: the late sender or receiver of a message, the last rank
to reach a collective call such as a barrier, or the root, which sends a broadcast.
"""

import pandas as pd
from matplotlib.figure import Figure

from trimtab.model.result import Result
from trimtab.report.figures.kind import FigureKind
from trimtab.studies.imbalance.figures._answer import culprits_in
from trimtab.studies.imbalance.figures._lanes import STATES, stacked_bars


def _draw(figure: Figure, rows: pd.DataFrame, result: Result) -> None:
    looks = {f"{state}_ms": look for state, look in STATES.items() if f"{state}_ms" in rows}
    stacked_bars(figure, rows, looks, "Time", culprits_in(result))


KIND = FigureKind(lambda result: result.tables.get("ranks"), _draw, order=3, is_measured=True)

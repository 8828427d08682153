"""Known loads, in the same phase: each PE's time, and its memory where that is known.

The lines are the recorded placement, and each strategy's with no budget.
"""

from trimtab.report.figure import FigureKind
from trimtab.studies.balance.figures._by_pe import draw_by_pe, rows_by_pe
from trimtab.studies.balance.figures._shared import replayed_mark

KIND = FigureKind(rows_by_pe, draw_by_pe, order=4, mark=replayed_mark)

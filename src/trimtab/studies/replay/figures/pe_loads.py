"""The time of each processor (PE), and its memory where that is known, in the phase with most to gain.

The lines are the recorded placement, and each balancer's with the loads known in advance and no limit on moves.
"""

from trimtab.report.figure import FigureKind
from trimtab.studies.balance.figures._by_pe import draw_by_pe, rows_by_pe
from trimtab.studies.balance.figures._shared import replayed_mark

KIND = FigureKind(rows_by_pe, draw_by_pe, order=4, mark=replayed_mark)

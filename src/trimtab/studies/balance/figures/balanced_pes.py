"""The time of each processor (PE), and its memory where that is known, as recorded and after balancing.

The phase (time step) is the one that is furthest over a memory limit, or else has most to gain.
"""

from trimtab.report.figure import FigureKind
from trimtab.studies.balance.figures._by_pe import draw_by_pe, rows_by_pe
from trimtab.studies.balance.figures._shared import replayed_mark

KIND = FigureKind(rows_by_pe, draw_by_pe, order=2, mark=replayed_mark)

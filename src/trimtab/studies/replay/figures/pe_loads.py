"""The time of each processor (PE), and its memory where that is known, in the phase with most to gain.

The lines are the recorded placement, and each balancer's with the loads known in advance and no limit on moves.
"""

from trimtab.analysis.placements.figure_parts import draw_by_pe, rows_by_pe
from trimtab.report.figures.kind import FigureKind

KIND = FigureKind(rows_by_pe, draw_by_pe, order=4)

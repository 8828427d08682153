"""The time of each processor (PE), and its memory where that is known, as recorded and after balancing.

The phase (time step) is the one that is furthest over a memory limit, or else has most to gain.
"""

from trimtab.analysis.placements.figure_parts import draw_by_pe, rows_by_pe
from trimtab.report.figures.kind import FigureKind

KIND = FigureKind(rows_by_pe, draw_by_pe, order=2)

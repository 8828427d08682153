"""Each worker's utilisation: the share of each step for which it is busy."""

from trimtab.report.figures.kind import FigureKind, never
from trimtab.studies.imbalance.figures._panels import draw_stack
from trimtab.studies.imbalance.figures._rows import heat_map_rows

KIND = FigureKind(heat_map_rows, draw_stack, order=14, in_report=never)

"""Each worker's utilisation: the share of each step for which it is busy."""

from trimtab.report.figures.kind import FigureKind, never
from trimtab.studies.imbalance.figures._panels import draw_stack
from trimtab.studies.imbalance.figures._rows import heat_map_rows
from trimtab.studies.imbalance.findings import compat_mark

KIND = FigureKind(heat_map_rows, draw_stack, order=14, mark=compat_mark, in_report=never)

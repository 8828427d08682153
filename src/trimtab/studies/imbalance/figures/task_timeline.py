"""The tasks on each resource (worker)."""

from trimtab.report.figures.kind import FigureKind, never
from trimtab.studies.imbalance.figures._panels import draw_stack
from trimtab.studies.imbalance.figures._rows import timeline_rows

KIND = FigureKind(timeline_rows, draw_stack, order=15, in_report=never)

"""Imbalance over time in each family."""

from trimtab.report.figure import FigureKind, never
from trimtab.studies.imbalance.figures._marks import compat_mark
from trimtab.studies.imbalance.figures._panels import draw_stack
from trimtab.studies.imbalance.figures._rows import metric_rows

KIND = FigureKind(metric_rows, draw_stack, order=13, mark=compat_mark, in_report=never)

"""Imbalance over time in each family."""

from trimtab.report.figure import FigureKind
from trimtab.studies.imbalance.figures._panels import _metric_rows, _stack, compat_mark

KIND = FigureKind(_metric_rows, _stack, order=3, mark=compat_mark, in_report=lambda _: False)

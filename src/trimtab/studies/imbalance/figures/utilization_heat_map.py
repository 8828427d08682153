"""Utilisation by resource and step."""

from trimtab.report.figure import FigureKind
from trimtab.studies.imbalance.figures._panels import _heat_rows, _stack, compat_mark

KIND = FigureKind(_heat_rows, _stack, order=4, mark=compat_mark, in_report=lambda _: False)

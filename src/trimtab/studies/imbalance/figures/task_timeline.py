"""The tasks on each resource."""

from trimtab.report.figure import FigureKind
from trimtab.studies.imbalance.figures._panels import _stack, _timeline_rows, compat_mark

KIND = FigureKind(_timeline_rows, _stack, order=5, mark=compat_mark, in_report=lambda _: False)

"""Imbalance over time in each family, utilisation, and the tasks. AVG is mean utilisation, IT how far the busiest
resource lies above it, and IP that as a share of the most possible. Dashes mark the worst interval.
"""

from trimtab.report.figure import FigureKind
from trimtab.studies.imbalance.figures._panels import _stack, _stack_rows, compat_mark

KIND = FigureKind(_stack_rows, _stack, order=1, mark=compat_mark)

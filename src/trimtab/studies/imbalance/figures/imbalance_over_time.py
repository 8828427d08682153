"""Imbalance over time, by each family of metrics. AVG is the mean share of a step for which a worker is busy, IT how
far the busiest worker lies above it, and IP that as a share of the worst case. Red dashes mark the worst interval.
"""

from trimtab.report.figures.kind import FigureKind, never
from trimtab.studies.imbalance.figures._panels import draw_stack
from trimtab.studies.imbalance.figures._rows import metric_rows

KIND = FigureKind(metric_rows, draw_stack, order=13, in_report=never)

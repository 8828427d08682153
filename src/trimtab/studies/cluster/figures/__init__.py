"""A module for each kind of figure. Its name is the kind's, and its docstring the caption."""

from trimtab.support import palette

HOUR_S = 3600
TIME_LABEL = "Time in the trace (h)"
SERIES_COLOURS = {"measured": palette.BLACK, "attributed": palette.BLUE, "requested": palette.ORANGE}

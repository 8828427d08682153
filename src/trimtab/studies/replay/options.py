"""The options of a replay."""

from trimtab.analysis.cluster.selection import WindowedSelection
from trimtab.analysis.replay.grid import Grid
from trimtab.support.options import Traced


class ReplayOptions(WindowedSelection, Grid, Traced):
    causal_only: bool = False
    """Skip the results for loads known in advance, and their figures. That about halves the time."""

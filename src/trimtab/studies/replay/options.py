"""The options of a replay."""

from trimtab.options import Traced
from trimtab.studies.cluster.selection import WindowedSelection
from trimtab.studies.replay.grid import Grid


class Replay(WindowedSelection, Grid, Traced):
    causal_only: bool = False
    """Skip the results for loads known in advance, and their figures. That about halves the time."""

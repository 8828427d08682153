"""The options of a replay."""

from trimtab.options import Traced
from trimtab.studies.cluster.selection import WindowedSelection
from trimtab.studies.replay.grid import Grid


class Replay(WindowedSelection, Grid, Traced):
    causal_only: bool = False
    """Leave out the results with known loads and the frontier, which take about as long as the replay."""

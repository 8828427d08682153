"""The options of a study of Alibaba's cluster trace."""

from pydantic import PositiveFloat, PositiveInt

from trimtab.analysis.cluster.selection import ClusterSelection
from trimtab.analysis.replay.grid import Grid
from trimtab.support.options import Traced


class Alibaba(ClusterSelection, Traced):
    split_s: PositiveInt = 21_600
    """The length of trace that one job takes. Results do not depend on it."""
    machine_memory_bytes: PositiveFloat | None = None
    """The size of the largest machine; without it memory stays a percentage of that machine."""
    replay: Grid | None = None
    """The replay to run, if any."""
    synthetic: bool = False
    """Labels the data as generated wherever it shows."""

    @property
    def parts(self) -> list[range]:
        size = max(1, self.split_s // self.window_s)
        return [self.windows[at : at + size] for at in range(0, len(self.windows), size)]

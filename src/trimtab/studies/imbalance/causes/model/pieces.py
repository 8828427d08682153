"""What the work before each call of a window was spent on, in little room."""

from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Flags, Floats, Ints, narrow
from trimtab.studies.imbalance.causes.model.call_paths import Work
from trimtab.support.grouping import numbered, sums

_NO_PATH = -1


class Pieces(NamedTuple):
    """Mostly the work before a call is one piece. Paths are those of the window's own tree."""

    only_path: Ints
    """By call. It is _NO_PATH if the pieces are listed in the next three, or there are none."""
    call: Ints
    path: Ints
    ms: Floats
    parent_of_path: Ints
    kind_of_path: Ints

    def before(self, is_chosen: Flags, work_ms: Floats) -> tuple[Ints, Ints, Floats]:
        """Return the call, path and length of all pieces before these calls, in order of time on each rank."""
        whole = np.flatnonzero(is_chosen & (self.only_path != _NO_PATH))
        listed = is_chosen[self.call]
        call = np.append(whole, self.call[listed])
        order = np.argsort(call, kind="stable")
        path, ms = np.append(self.only_path[whole], self.path[listed]), np.append(work_ms[whole], self.ms[listed])
        return call[order], path[order], ms[order]

    def weighted(self, of_path: Floats | Flags, work_ms: Floats) -> Floats:
        """Return the work before each call, with each piece weighted by its path."""
        weighted = work_ms * np.append(of_path, 0).take(self.only_path)
        np.add.at(weighted, self.call, self.ms * of_path.take(self.path))
        return weighted

    def by_path_and_rank(self, rank: Ints, work_ms: Floats) -> tuple[Ints, Ints, Floats]:
        """Return the paths and ranks that have any work, and how much. `rank` is by call."""
        paths = np.int64(len(self.parent_of_path) + 1)
        cell, pairs = numbered(np.append(rank * paths + self.only_path, rank[self.call] * paths + self.path) + 1)
        ms = sums(cell, np.append(work_ms, self.ms), len(pairs))
        its_rank, path = np.divmod(pairs, paths)
        return path[path > 0] - 1, its_rank[path > 0], ms[path > 0]


def pieces_of(work: Work, work_ms: Floats) -> Pieces:
    """`work_ms` is by call."""
    is_only = work.length == work_ms.take(work.call)
    is_only[1:] &= work.call[1:] != work.call[:-1]
    is_only[:-1] &= work.call[1:] != work.call[:-1]
    path = narrow(work.path)
    only_path = np.full(len(work_ms), _NO_PATH, path.dtype)
    only_path[work.call] = np.where(is_only, path, _NO_PATH)
    listed = np.flatnonzero(~is_only)
    return Pieces(only_path, work.call[listed], path[listed], work.length[listed], work.tree.parent, work.tree.kind)

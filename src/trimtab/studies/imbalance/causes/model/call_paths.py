"""What each stretch of a rank's work was spent on, as a tree of call paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.model.arrays import Floats, Ints
from trimtab.model.calls import STEP
from trimtab.studies.imbalance.causes.model.intervals import Intervals, label_of, overlay, uncovered
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run_model import RunModel
from trimtab.studies.imbalance.steps.slicing import by_resource_and_start
from trimtab.support.grouping import numbered
from trimtab.support.jit import kernel

ROOT = 0
ALL_WORK = "all work"
SEPARATOR = " > "
MAX_DEPTH = 200
"""A deeper frame counts as the one at this depth."""
SHARED_BY_ALL = 0.95
"""A frame that holds this share of all work, as `main` does, tells nothing apart. Names leave it out."""


@dataclass(frozen=True)
class Tree:
    """Path ROOT is the empty one. A path's number is above its parent's."""

    parent: Ints
    kind: Ints
    """A position in `kinds`, or -1 for ROOT."""
    kinds: pd.Index

    @cached_property
    def name(self) -> list[str]:
        return [ALL_WORK, *self.kinds[self.kind[1:]]]

    @cached_property
    def levels(self) -> list[Ints]:
        """The paths of each depth, from 1."""
        levels: list[Ints] = []
        first = 1
        while first < len(self.parent):
            past = int(np.searchsorted(self.parent, first))
            levels.append(np.arange(first, past))
            first = past
        return levels

    def with_descendants(self, values: Floats) -> Floats:
        totals = values.astype(float)
        for level in reversed(self.levels):
            np.add.at(totals, self.parent[level], totals[level])
        return totals

    def children(self, path: int) -> Ints:
        return np.arange(*np.searchsorted(self.parent, [path, path + 1]))

    def subtree(self, path: int) -> np.ndarray:
        inside = np.arange(len(self.parent)) == path
        for level in self.levels:
            inside[level] |= inside[self.parent[level]]
        return inside

    def lineage(self, path: int) -> list[int]:
        """Return the paths from the outermost frame to this one."""
        paths = []
        while path != ROOT:
            paths.append(path)
            path = int(self.parent[path])
        return paths[::-1]


@dataclass(frozen=True)
class Work:
    """Pieces of work, in order of rank and time. Each lies before a call, and under one call path."""

    tree: Tree
    call: Ints
    path: Ints
    row: Ints
    """The innermost, or -1."""
    start: Floats
    end: Floats

    @cached_property
    def length(self) -> Floats:
        return self.end - self.start


class Paths(NamedTuple):
    tree: Tree
    total_ms: Floats
    """The time of each path, with all that it calls."""

    def is_shared_by_all(self, path: int) -> bool:
        return bool(self.total_ms[path] >= SHARED_BY_ALL * self.total_ms[ROOT])

    def label(self, path: int) -> str:
        *callers, own = self.tree.lineage(path) or [ROOT]
        telling = [caller for caller in callers if not self.is_shared_by_all(caller)]
        return SEPARATOR.join(self.tree.name[frame] for frame in [*telling, own])


def work_of(model: RunModel) -> Work:
    calls = model.as_recorded
    rows = model.rows
    tree, path_of_row = _paths(rows)
    call = np.flatnonzero(calls.is_main & ~calls.is_first)
    gaps = Intervals(calls.rank[call], calls.end[call - 1], calls.start[call])
    owner, frames = rows.by_rank(rows.is_frame)
    pieces = overlay(gaps, model.offsets.on_one_clock(frames))
    call = call.take(pieces.base)
    row = label_of(pieces, owner, -1)
    if rows.is_kernel.any():
        # While its GPU has nothing to do, a rank's time goes to whatever its main thread does.
        owner, kernels = rows.by_rank(rows.is_kernel)
        pieces = overlay(Intervals(calls.rank[call], pieces.start, pieces.end), model.offsets.on_one_clock(kernels))
        call = call[pieces.base]
        kernel_row = label_of(pieces, owner, -1)
        row = np.where(kernel_row >= 0, kernel_row, row[pieces.base])
    start, end = pieces.start, pieces.end
    if len(model.left_out.lane):
        piece, kept = uncovered(Intervals(calls.rank[call], start, end), model.left_out)
        call, row = call[piece], row[piece]
        length = kept.end - kept.start
        end = model.calls.end[call - 1] + pd.Series(length).groupby(call).cumsum().to_numpy()
        start = end - length
    path = np.append(path_of_row, np.int32(ROOT))[row]
    return Work(tree, call.astype(np.int32), path, row, start, end)


def _paths(rows: RankRows) -> tuple[Tree, Ints]:
    """Return the tree, and each row's path in it. Kernels are outermost frames, and the profiler's steps are none."""
    is_frame = rows.is_frame & ~rows.where_kind(STEP.fullmatch)
    frames = np.flatnonzero(is_frame)
    lane = rows.rank[frames]
    start = rows.start[frames]
    end = rows.end[frames]
    caller, depth = _callers(by_resource_and_start(lane, start, end, len(rows.names)), lane, start, end)
    kernels = np.flatnonzero(rows.is_kernel)
    caller = np.append(np.where(caller >= 0, frames[caller], -1), np.full(len(kernels), -1))
    depth = np.append(depth, np.zeros(len(kernels), np.int16))
    frames = np.append(frames, kernels)

    return _tree_of(frames, caller, depth, rows.kind, rows.kinds)


def merged_trees(trees: Sequence[tuple[Ints, Ints]], kinds: pd.Index) -> tuple[Tree, list[Ints]]:
    """Return one tree for several, each given as its parents and kinds; and for each, its paths in that one."""
    firsts = np.cumsum([0, *(len(parent) for parent, _ in trees)])
    depths = [
        np.repeat(np.arange(len(levels)), list(map(len, levels)))
        for levels in (Tree(*tree, kinds).levels for tree in trees)
    ]
    frames = np.setdiff1d(np.arange(firsts[-1]), firsts)
    caller = np.concatenate([parent + first for (parent, _), first in zip(trees, firsts, strict=False)])[frames]
    kind = np.concatenate([kind for _, kind in trees])
    tree, path = _tree_of(frames, caller, np.concatenate(depths).astype(int), kind, kinds)
    return tree, np.split(path.astype(np.int64), firsts[1:-1])


def _tree_of(frames: Ints, caller: Ints, depth: Ints, kind: Ints, names: pd.Index) -> tuple[Tree, Ints]:
    """Return the tree, and the path of each entry of `kind`. One that is not among the `frames` has ROOT."""
    path = np.full(len(kind) + 1, ROOT, np.int32)  # the last entry is for frames with no caller
    parents = [np.array([-1])]
    kinds = [np.array([-1])]
    count = 1
    order = np.argsort(depth, kind="stable")
    for level, own in enumerate(np.split(order, np.flatnonzero(np.diff(depth[order])) + 1)):
        if level == MAX_DEPTH:
            path[frames[own]] = path[caller[own]]
            continue
        number, pairs = numbered(path[caller[own]] * np.int64(len(names)) + kind[frames[own]])
        pairs, in_order = np.unique(pairs, return_inverse=True)
        path[frames[own]] = (count + in_order).take(number)
        parents.append(pairs // len(names))
        kinds.append(pairs % len(names))
        count += len(pairs)
    return Tree(np.concatenate(parents), np.concatenate(kinds), names), path[:-1]


@kernel
def _callers(order: Ints, lane: Ints, start: Floats, end: Floats) -> tuple[Ints, Ints]:
    """Return each frame's caller, or -1, and its depth."""
    caller = np.full(len(order), -1)
    depth = np.zeros(len(order), np.int16)
    stack = np.empty(len(order), np.int64)
    height = 0
    for frame in order:
        while height and (lane[stack[height - 1]] != lane[frame] or end[stack[height - 1]] <= start[frame]):
            height -= 1
        if height:
            caller[frame] = stack[min(height, MAX_DEPTH) - 1]
            depth[frame] = min(height, MAX_DEPTH)
        stack[height] = frame
        height += 1
    return caller, depth

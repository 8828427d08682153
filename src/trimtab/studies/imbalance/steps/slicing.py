"""Cutting tasks into steps: who owns overlapping time, the step edges, and the pieces."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.studies.imbalance.steps.selection import Selection
from trimtab.support.jit import kernel

MAX_CELLS = 50_000_000
MAX_STEPS = 2_000_000
AIMED_STEPS = 200
SLIVER = Fraction(1, 10**9)
"""A first or last step that covers less than this share of the width is rounding, and joins its neighbour."""


class Segments(NamedTuple):
    """Stretches of busy time that do not overlap, in order of resource and then time."""

    task: Ints
    start: Floats
    end: Floats


class StepPieces(NamedTuple):
    task: Ints
    step: Ints  # counted from the first step
    length: Floats


@dataclass(frozen=True)
class Sliced:
    first_step: int
    edges: Floats
    pieces: StepPieces
    utilization: Floats  # steps by resources

    @property
    def steps(self) -> Ints:
        return self.first_step + np.arange(len(self.edges) - 1)

    @property
    def widths(self) -> Floats:
        return np.diff(self.edges)


def round_step(span_ms: float) -> float:
    """Return the smallest 1, 2 or 5 times a power of ten that gives at most AIMED_STEPS steps."""
    exponent = math.floor(math.log10(span_ms / AIMED_STEPS))
    widths = (float(f"{digit}e{exponent}") for digit in (1, 2, 5, 10))
    to_cover = span_ms * (1 - 1e-12)  # a span may be a rounding error above a round number
    return next(width for width in widths if width * AIMED_STEPS >= to_cover)


def check_size(span_ms: float, step_ms: float, resources: int) -> None:
    if not 0 < step_ms < math.inf:
        raise InputError(f"the step is {step_ms:g} ms; it must be a number above 0")
    most = min(MAX_STEPS, MAX_CELLS // resources)
    if span_ms / step_ms > most:
        advised = span_ms / most * 1.01  # still enough when rounded to three digits
        raise InputError(
            f"a step of {step_ms:g} ms gives {span_ms / step_ms:.3g} steps for {resources:,} resources, past the limit "
            f"of {MAX_STEPS:,} steps or {MAX_CELLS:,} rows; use a step of {advised:.3g} ms or more, "
            "or a shorter time range"
        )


def step_edges(selection: Selection, step_ms: float) -> tuple[int, Floats]:
    """Return the first step's number, and the edges cut to the span.

    Edges come from the width as it was written, so that 3 x 0.3 is 0.9 and no sliver of a task crosses it.
    """
    low, high = selection.span
    check_size(high - low, step_ms, len(selection.roster))
    width = Fraction(str(step_ms))
    # A span that is itself a sliver still gets one step.
    rounding = min(SLIVER, Fraction(high - low) / width / 4)
    first = math.floor((selection.origin_ms + Fraction(low)) / width + rounding)
    count = math.ceil((selection.origin_ms + Fraction(high)) / width - rounding) - first
    offset = float(first * width.numerator - selection.origin_ms * width.denominator)
    edges = (offset + np.arange(count + 1) * float(width.numerator)) / float(width.denominator)
    edges[0] = low
    edges[-1] = high
    return first, edges


def busy_segments(selection: Selection) -> tuple[Segments, int]:
    """Return the segments inside the span, and how many tasks start while another runs on their resource."""
    order = by_resource_and_start(selection.resource, selection.start, selection.end, len(selection.roster))
    task, start, end, overlaps = owned(
        order, selection.resource, selection.start, selection.end, selection.busy, *selection.span
    )
    return Segments(task, start, end), overlaps


def slice_steps(selection: Selection, segments: Segments, step_ms: float) -> Sliced:
    return sliced_from(selection, pieces_in_steps(selection, segments, step_ms), step_ms)


def pieces_in_steps(selection: Selection, segments: Segments, step_ms: float) -> StepPieces:
    return StepPieces(*_cut(*segments, step_edges(selection, step_ms)[1], step_ms))


def sliced_from(selection: Selection, pieces: StepPieces, step_ms: float) -> Sliced:
    first, edges = step_edges(selection, step_ms)
    busy = busy_by_step(pieces, selection.resource, len(edges) - 1, len(selection.roster))
    busy /= np.diff(edges)[:, None]
    return Sliced(first, edges, pieces, np.minimum(busy, 1.0, out=busy))


def lost_by_step(utilization: Floats, widths: Floats) -> Floats:
    """Return the time by which each step's busiest resource exceeds the mean."""
    return np.maximum(0, utilization.max(axis=1) - utilization.mean(axis=1)) * widths


def busy_by_kind_and_resource(selection: Selection, segments: Segments) -> pd.DataFrame:
    """Return kind, resource and busy, the busiest first."""
    count = len(selection.roster)
    pair = selection.kind[segments.task].astype(np.int64) * count + selection.resource[segments.task]
    cell, pairs = pd.factorize(pair)
    kind, resource = np.divmod(pairs, count)
    busy = np.bincount(cell, segments.end - segments.start)
    cells = pd.DataFrame({"kind": kind, "resource": resource, "busy": busy})
    return cells.sort_values(["busy", "resource"], ascending=[False, True])


def busy_by_step(pieces: StepPieces, resource: Ints, steps: int, resources: int) -> Floats:
    busy = np.zeros((steps, resources))
    _add_pieces(busy, *pieces, resource)
    return busy


@kernel
def _add_pieces(busy: Floats, task: Ints, step: Ints, length: Floats, resource: Ints) -> None:
    for piece in range(len(task)):
        busy[step[piece], resource[task[piece]]] += length[piece]


def by_resource_and_start(resource: Ints, start: Floats, end: Floats, resources: int) -> Ints:
    """Return the tasks' order by resource and start; then the longer first, and then the earlier row."""
    order, bounds, is_unsorted = _by_resource(resource, start, resources)
    for one in np.flatnonzero(is_unsorted):
        own = order[bounds[one] : bounds[one + 1]]
        own[:] = own[np.lexsort((-end[own], start[own]))]
    return order


@kernel
def _by_resource(resource: Ints, start: Floats, resources: int) -> tuple[Ints, Ints, Flags]:
    """Return the stable order, where each resource begins in it, and the resources whose starts do not rise."""
    bounds = np.zeros(resources + 2, np.int64)
    for task in range(len(resource)):
        bounds[np.int64(resource[task]) + 2] += 1
    for one in range(resources):
        bounds[one + 2] += bounds[one + 1]
    order = np.empty(len(resource), np.int32)
    latest = np.full(resources, -np.inf)
    is_unsorted = np.zeros(resources, np.bool_)
    for task in range(len(resource)):
        own = np.int64(resource[task])
        order[bounds[own + 1]] = task
        bounds[own + 1] += 1
        if start[task] <= latest[own]:
            is_unsorted[own] = True
        latest[own] = start[task]
    return order, bounds, is_unsorted


@kernel
def owned(
    order: Ints, resource: Ints, start: Floats, end: Floats, busy: Flags, low: float, high: float
) -> tuple[Ints, Floats, Floats, int]:
    """Sweep each resource with a stack of open tasks; the one on top owns the time."""
    count = len(order)
    # A task can cut one other in two, so there are at most twice as many segments as tasks.
    owner = np.empty(2 * count, np.int32)
    begins = np.empty(2 * count)
    ends = np.empty(2 * count)
    made = 0
    stack = np.empty(count, np.int32)
    depth = 0
    overlaps = 0
    now = -np.inf
    for at in range(count + 1):
        # Hand out the time until the next task starts; after a resource's last task, all that is left.
        same_resource = 0 < at < count and resource[order[at]] == resource[order[at - 1]]
        until = start[order[at]] if same_resource else np.inf
        while depth:
            top = stack[depth - 1]
            begin = max(now, low)
            stop = min(end[top], until, high)
            if busy[top] and stop > begin:
                owner[made] = top
                begins[made] = begin
                ends[made] = stop
                made += 1
            now = max(now, min(end[top], until))
            if end[top] > until:
                break
            depth -= 1
        if at < count:
            task = order[at]
            if depth > 0 and end[task] > start[task]:
                overlaps += 1
            stack[depth] = task
            depth += 1
            now = start[task]
    return owner[:made], begins[:made], ends[:made], overlaps


@kernel
def _cut(task: Ints, start: Floats, end: Floats, edges: Floats, width: float) -> tuple[Ints, Ints, Floats]:
    """Return each segment's piece in each step that it touches."""
    steps = len(edges) - 1
    most = 0
    for at in range(len(task)):
        most += int((end[at] - start[at]) / width) + 3  # its whole steps, a part at each end, and one for rounding
    owner = np.empty(most, np.int32)
    step = np.empty(most, np.int32)
    length = np.empty(most)
    made = 0
    for at in range(len(task)):
        # Start a step early, in case the division rounds up.
        guess = int((start[at] - edges[0]) / width) - 1
        here = max(0, min(steps - 1, guess))
        while here < steps and edges[here] < end[at]:
            piece = min(end[at], edges[here + 1]) - max(start[at], edges[here])
            if piece > 0:
                owner[made] = task[at]
                step[made] = here
                length[made] = piece
                made += 1
            here += 1
    return owner[:made], step[:made], length[:made]

"""Events that only sum up others, and so are no work."""

from collections import Counter, defaultdict

import numpy as np

from trimtab.model.arrays import Ints
from trimtab.readers.chrome.events import Label, Rows

NEARLY_ALL = 0.9
_CLANG_TOTAL = "Total "


def summaries(rows: Rows, labels: list[Label], thread_names: dict[str, str], devices: set[str]) -> set[Label]:
    """Return the labels that sum up others. `devices` are the GPUs' processes whose events have no category."""
    bazel = {
        label
        for label in labels
        if label.category == "critical path component" or thread_names.get(label.resource) == "Critical Path"
    }
    return bazel | _clang_totals(rows, labels) | _drawn_over_streams(rows, labels, devices)


def _clang_totals(rows: Rows, labels: list[Label]) -> set[Label]:
    """Return the labels of clang's sums: one event for each kind, at time 0, on a thread of its own."""
    at_zero = [at for at in np.unique(rows.label[rows.start == 0]) if labels[at].kind.startswith(_CLANG_TOTAL)]
    if not at_zero:
        return set()
    kinds_on = Counter(label.resource for label in labels)
    row_counts = np.bincount(rows.label)
    totals = {labels[at] for at in at_zero if row_counts[at] == 1 and kinds_on[labels[at].resource] == 1}
    summed_kinds = {total.kind.removeprefix(_CLANG_TOTAL) for total in totals}
    return totals if any(label.kind in summed_kinds for label in labels) else set()


def _drawn_over_streams(rows: Rows, labels: list[Label], devices: set[str]) -> set[Label]:
    """Return the labels of a GPU's rows whose events begin and end just when those of its fuller rows do."""
    if not devices:
        return set()
    names, of_label = np.unique([label.resource for label in labels], return_inverse=True)
    resource = of_label[rows.label]
    events_of = np.split(np.argsort(resource, kind="stable"), np.cumsum(np.bincount(resource))[:-1])
    pid_of = {label.resource: label.pid for label in labels}
    communicating = {label.resource for label in labels if label.is_communication_kernel}
    streams: dict[str, list[Ints]] = defaultdict(list)
    drawn = set()
    for name, own in sorted(
        zip(names, events_of, strict=True), key=lambda row: (row[0] not in communicating, -len(row[1]))
    ):
        if (pid := pid_of[name]) not in devices:
            continue
        if name not in communicating and streams[pid] and _share_their_ends(rows, own, np.concatenate(streams[pid])):
            drawn.add(name)
        else:
            streams[pid].append(own)
    return {label for label in labels if label.resource in drawn}


def _share_their_ends(rows: Rows, own: Ints, others: Ints) -> bool:
    is_shared = np.isin(rows.start[own], rows.start[others]) & np.isin(rows.end[own], rows.end[others])
    return bool(is_shared.mean() >= NEARLY_ALL)

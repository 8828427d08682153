"""Names cut to fit a figure, so that those which differed still do."""

from collections import defaultdict
from collections.abc import Iterable

from trimtab.report.words import shortened

_LETTERS_BEFORE_A_DIFFERENCE = 2


def short_names(names: Iterable[str], length: int) -> dict[str, str]:
    """Return a label of at most `length` letters for each name. Names that no cut tells apart stay whole."""
    labels = {name: shortened(name, length) for name in names}
    for alike in _sharing_a_label(labels):
        labels |= _cut_at_the_difference(alike, length)
    for alike in _sharing_a_label(labels):
        labels |= {name: str(name) for name in alike}
    return labels


def _sharing_a_label(labels: dict[str, str]) -> list[list[str]]:
    by_label = defaultdict(list)
    for name, label in labels.items():
        by_label[label].append(name)
    return [names for names in by_label.values() if len(names) > 1]


def _cut_at_the_difference(names: list[str], length: int) -> dict[str, str]:
    head = length // 3
    differing = (at for at, letters in enumerate(zip(*names, strict=False)) if len(set(letters)) > 1)
    difference = next(differing, min(map(len, names)))
    start = max(head, difference - _LETTERS_BEFORE_A_DIFFERENCE)
    return {name: f"{name[:head]}…{shortened(name[start:], length - head - 1)}" for name in names}

"""An experiment's variants: their order and names, and the axes along which they differ."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trimtab.measure.settings.commands import SIZES
from trimtab.measure.settings.scans import fields_in, number_in
from trimtab.model.arrays import Ints
from trimtab.studies.experiments.options import Experiment
from trimtab.studies.experiments.stored import Axis, Kind
from trimtab.support.names import natural_key

ONLY_VARIANT = "the program"
_CONDITIONS: dict[str, Kind] = {"machine": "choice", "clock_level": "condition", "antagonist": "condition"}
_EXACT_INTEGERS = 2**53


@dataclass(frozen=True)
class Design:
    table: pd.DataFrame
    """A row for each variant, in the scan's order: its settings, with numbers as numbers, and its size."""
    texts: list[dict[str, str]]
    """Each variant's settings as the user wrote them."""
    axes: list[Axis]
    of_attempt: Ints
    """The variant of each row of the counts."""

    @property
    def varying(self) -> list[str]:
        return [name for name in self.table if any(name in axis["names"] for axis in self.axes)]

    def name(self, variant: int, settings: Collection[str]) -> str:
        return " ".join(f"{key}={text}" for key, text in self.texts[variant].items() if key in settings)

    def names(self) -> list[str]:
        varying = self.varying
        return [self.name(variant, varying) or ONLY_VARIANT for variant in range(len(self.texts))]

    def tasks(self, variant: int) -> int:
        """Return ranks x threads."""
        return math.prod(int(self.table[size][variant]) for size in ("ranks", "threads") if is_count(self.table, size))

    def others(self, settings: Collection[str]) -> list[str]:
        return [name for name in self.varying if name not in settings]

    def alike_but_for(self, settings: Collection[str], variants: Sequence[int]) -> list[list[int]]:
        """Return the sets of two or more of these variants that differ in no other setting."""
        others = self.others(settings)
        sets = defaultdict(list)
        for variant in variants:
            sets[tuple(self.texts[variant][name] for name in others)].append(variant)
        return [members for members in sets.values() if len(members) > 1]


def design_of(options: Experiment, counts: pd.DataFrame, labels: Sequence[str]) -> Design:
    keys = [*labels, *(name for name in _CONDITIONS if name in counts and counts[name].nunique() > 1)]
    if len(counts[[*keys, "host"]].drop_duplicates()) > (len(counts[keys].drop_duplicates()) if keys else 1):
        keys.append("host")  # otherwise it follows from the rest, as where each size is a job of its own
    texts = counts[keys].astype("str")
    values = {key: _values(texts[key].unique().tolist(), options.scan.get(key), key in labels) for key in keys}
    places = [texts[key].map({text: at for at, text in enumerate(values[key])}).to_numpy(int) for key in keys]
    _, first, of_attempt = np.unique(
        np.column_stack([np.zeros(len(counts), int), *places]), axis=0, return_index=True, return_inverse=True
    )
    cells = {key: [values[key][text] for text in texts[key].iloc[first]] for key in keys}
    table = pd.DataFrame(cells, range(len(first)))
    for size in SIZES:
        if size in counts and size not in table:
            table[size] = counts[size].to_numpy()[first]
    rows = [dict(zip(keys, row, strict=True)) for row in texts.to_numpy()[first]]
    return Design(table, rows, _axes(options, table, keys), of_attempt)


def _values(texts: list[str], scanned: Sequence[str] | None, is_parameter: bool) -> dict[str, str | float]:
    """Return the value of each text, in order. They are numbers if all are, and no two become the same by that."""
    numbers = {text: number for text in texts if (number := number_in(text)) is not None}
    are_exact = all(abs(number) < _EXACT_INTEGERS or "e" in text.lower() for text, number in numbers.items())
    if is_parameter and are_exact and len({*filter(np.isfinite, numbers.values())}) == len(texts):
        are_whole = all(number.is_integer() and abs(number) < _EXACT_INTEGERS for number in numbers.values())
        ascending = sorted(numbers.items(), key=lambda item: item[1])
        return {text: int(number) if are_whole else number for text, number in ascending}
    others = sorted(texts, key=lambda text: (numbers.get(text, np.inf), natural_key(text)))
    return {text: text for text in [*(scanned or []), *others]}


def _axes(options: Experiment, table: pd.DataFrame, keys: Sequence[str]) -> list[Axis]:
    varying = [key for key in keys if table[key].nunique() > 1]
    groups = (next((group for group in options.together if key in group), [key]) for key in varying)
    distinct = dict.fromkeys(tuple(name for name in varying if name in group) for group in groups)
    return [_axis(options, table, list(names)) for names in distinct]


def _axis(options: Experiment, table: pd.DataFrame, names: list[str]) -> Axis:
    def setters(size: str) -> set[str]:
        is_named_so = size != "nodes" and is_count(table, size)  # nodes may be those of a graph
        return fields_in([getattr(options, size) or ""]) | ({size} if is_named_so else set())

    sizes = [size for size in ("ranks", "threads") if size in table and setters(size) & set(names)]
    of_the_problem = set(names).difference(*map(setters, SIZES))
    steps = table.drop_duplicates(names)
    if sizes and steps[sizes].prod(axis="columns").is_unique:
        return Axis(names=names, kind="weak" if of_the_problem else "strong", sizes=sizes)
    # A switch is no size of a problem, even if it is written as 0 and 1.
    has_numbers = any(table[name].dtype.kind in "fi" and set(table[name]) != {0, 1} for name in of_the_problem)
    return Axis(names=names, kind=_CONDITIONS.get(names[0], "number" if has_numbers else "choice"), sizes=[])


def is_count(table: pd.DataFrame, name: str) -> bool:
    """Tell whether a column can be a number of ranks or threads. To many programs, 0 threads means all."""
    return name in table and table[name].dtype.kind == "i" and bool((table[name] > 0).all())

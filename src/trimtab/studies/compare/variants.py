"""Telling repeats from runs that differ in more, so that only repeats are pooled.

Variants are told apart by the groups if given, else by the parts of a config's pattern, else by the runs' names.
In a name, the repeat is a number after one of REPEAT_PARTS, a job's number, or the last number that counts up from
0 or 1.
"""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from trimtab.support.names import REPEAT_PARTS, listed

_NUMBER = re.compile(r"(\d+)")
_WORD = re.compile(r"[^\W_]+")
_REPEAT_WORD = re.compile(rf"(?<![a-z])({'|'.join(REPEAT_PARTS)})$", re.IGNORECASE)
_ID_DIGITS = 7
"""A number of this length that is not round is a job's, or a date."""


def variants_of(runs: pd.DataFrame, parts: Mapping[str, Mapping[str, str]]) -> tuple[pd.Series, list[str]]:
    """Return each run's variant, and notes on how they were told apart."""
    sizes = runs.set_index("run")["ranks"]
    notes = []
    if "group" in runs:
        variants = runs["group"]
    elif all(run in parts for run in sizes.index):
        variants = _by_parts(sizes, parts)
        if variants.nunique() > 1:
            notes.append(
                "Each variant has its own curve. To pool runs that differ in a part of the pattern, "
                f"give that part one of the names {', '.join(REPEAT_PARTS)}."
            )
    else:
        variants = _by_name(sizes)
        has_no_curve = sizes.groupby(variants).nunique().max() == 1
        if has_no_curve and variants.groupby(sizes).nunique().max() == 1:  # the names tell only the size
            variants[:] = ""
        elif has_no_curve:
            notes.append(
                "Runs of one size have different names, so they are not taken for repeats. If they are, number them, "
                "as in big-1 and big-2, or give one --group that all the names hold."
            )
        elif variants.nunique() > 1:
            notes.append(
                f"Going by their names, the runs are of the variants {listed(variants.unique())}, and each has its "
                "own curve. To pool them otherwise, give --group once for each curve."
            )
    return _with_threads(variants.set_axis(runs.index), runs).replace("", "the others"), notes


def _by_parts(sizes: pd.Series, parts: Mapping[str, Mapping[str, str]]) -> pd.Series:
    """Return each run's variant, from the parts of the pattern that its trace matched. `sizes` is by run."""
    table = pd.DataFrame([parts[run] for run in sizes.index], sizes.index).fillna("")
    telling = [name for name in table if name.lower() not in REPEAT_PARTS and not _names_the_size(table[name], sizes)]
    table = table[telling].loc[:, lambda own: own.nunique() > 1]
    labels = [", ".join(f"{name} {value}" for name, value in row.items() if value) for _, row in table.iterrows()]
    return pd.Series(labels, sizes.index, "str")


def _names_the_size(values: pd.Series, sizes: pd.Series) -> bool:
    """Tell whether the values follow from the size alone, as a number of nodes does."""
    has_one_each = (values.groupby(sizes).nunique() == 1).all()
    return bool(has_one_each and (values.str.isdecimal().all() or values.nunique() == sizes.nunique()))


def _by_name(sizes: pd.Series) -> pd.Series:
    """Return each run's variant: the words of its name that tell neither its size nor its repeat."""
    names = _without_later_numbers(sizes)
    alike = names.groupby(names.str.replace(_NUMBER, "0", regex=True))
    stems = pd.concat([_without_size_and_repeat(own.to_list(), sizes[own.index]) for _, own in alike])
    words = stems.reindex(sizes.index).map(_WORD.findall)
    untelling = {
        word for word in set(words.sum()) if _is_untelling(words.map(lambda own, word=word: word in own), sizes)
    }
    labels = words.map(lambda own: "-".join(word for word in own if word not in untelling))
    return labels.where(labels != "", words.map("-".join)) if labels.nunique() > 1 else labels


def _without_later_numbers(sizes: pd.Series) -> pd.Series:
    """Return the names. Where the first run has no number, as in base and base-2, later ones get the first's name."""
    names = sizes.index.to_series()
    first, number = names.str.extract(r"(.+)[\W_](\d+)$").T.to_numpy()
    is_later = (sizes.reindex(first).to_numpy() == sizes).to_numpy()
    return names.where(~is_later, first) if _counts_up(pd.Series(["1", *number[is_later]])) else names


def _is_untelling(has_word: pd.Series, sizes: pd.Series) -> bool:
    """Tell whether all names have the word, or just those of one size, as with small and large."""
    return bool(has_word.all() or has_word.equals(sizes == sizes[has_word].iloc[0]))


def _without_size_and_repeat(names: Sequence[str], sizes: pd.Series) -> pd.Series:
    """Take the numbers that tell the size or the repeat out of names that differ only in numbers."""
    pieces = pd.DataFrame([_NUMBER.split(name) for name in names], sizes.index)
    numbers = list(pieces.columns[1::2])
    of_size = [at for at in numbers if _counts_the_size(pieces[at], sizes)]
    others = [at for at in numbers if at not in of_size]
    marked = [at for at in others if _REPEAT_WORD.search(pieces[at - 1].iloc[0])]
    ids = [at for at in others if all(len(text) >= _ID_DIGITS and not text.endswith("000") for text in pieces[at])]
    counting = [at for at in others if _counts_up(pieces[at])]
    pieces[[*of_size, *(marked + ids or counting[-1:])]] = "-"
    return pieces.agg("".join, axis=1)


def _counts_the_size(numbers: pd.Series, sizes: pd.Series) -> bool:
    varies_with_it = numbers.nunique() > 1 and (numbers.groupby(sizes).nunique() == 1).all()
    return bool(varies_with_it or (numbers.map(int) == sizes).all())


def _counts_up(numbers: pd.Series) -> bool:
    """Tell whether the numbers go 0 or 1, 2, 3 and so on. A failed repeat may be missing, but 1, 2, 4 is a setting."""
    values = sorted(set(numbers.map(int)))
    doubles = len(values) > 2 and all(value & (value - 1) == 0 for value in values) and values[-1] > 2
    return values[0] <= 1 and values[-1] <= len(values) + 1 and not doubles


def _with_threads(variants: pd.Series, runs: pd.DataFrame) -> pd.Series:
    """Tell runs apart by their threads a rank too, where that differs within a variant and threads share the work."""
    if "thread_efficiency" not in runs:
        return variants
    threads = (runs["resources"] / runs["ranks"]).round()
    shares_work = (runs["thread_efficiency"] < 1).groupby(variants).transform("any")
    differs = shares_work & (threads.groupby(variants).transform("nunique") > 1)
    words = threads.map(lambda count: f"{count:,.0f} thread{'s' * (count != 1)} a rank")
    return variants.where(~differs, (variants + ", " + words).str.removeprefix(", "))

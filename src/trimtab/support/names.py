"""Sorting, listing and tidying the names in users' data."""

import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

REPEAT_PARTS = ("repeat", "rep", "run", "seed", "trial")
"""A pattern's part of one of these names counts the repeats of one setting."""
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def natural_key(name: str) -> tuple[list[Any], str]:
    """Return a key that sorts CPU2 before CPU10."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if at % 2 else part.casefold() for at, part in enumerate(parts)], name


def are_numbers(texts: Collection[str]) -> bool:
    """Return whether each text is a number, and no two are the same one, as the versions 1.1 and 1.10 would be."""
    return bool(texts) and all(map(_NUMBER.fullmatch, texts)) and len(set(map(float, texts))) == len(set(texts))


def by_size_if_numbers(texts: Sequence[str]) -> list[str]:
    return sorted(texts, key=float) if are_numbers(texts) else list(texts)


def listed(names: Sequence[str], most: int = 12) -> str:
    shown = [name[:60] for name in sorted(names, key=natural_key)[:most]]
    return ", ".join(shown) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def nearest(name: str, known: Iterable[str], most: int = 60) -> str:
    """Return the end of a message about a name that does not exist: the nearest known one, and a list of `most`."""
    by_lower = {other.lower(): other for other in known}
    close = difflib.get_close_matches(name.lower(), by_lower, 1, cutoff=0.4)
    hint = f"did you mean {by_lower[close[0]]!r}?" if close else ""
    if most == 0:
        return hint or "none is like it"
    names = listed(list(by_lower.values()), most) or "none"
    return f"{hint} There are: {names}" if hint else f"there are: {names}"


def snake_case(name: str) -> str:
    return re.sub(r"\W+", "_", name.casefold()).strip("_") or name


def visible(text: str) -> str:
    r"""Spell out control characters, as in \x1b. A terminal would obey them, and XML and LaTeX refuse them."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)

"""The commands and keys in trimtab's sentences, which the page shows as code. A user's backticks stay as they are."""

import re
from collections.abc import Collection, Iterable

from markupsafe import Markup

from trimtab.model.result import Result

_OURS = re.compile(r"`(?:(?:trimtab|perf) [a-z]+|--[a-z][\w=/:-]*|trimtab\.live|[a-z_]+:|series|build(?:: [\w-]+)?)`")


def code_in(sentences: Iterable[str], result: Result) -> list[str]:
    """Return the sentences' pieces of code, with their backticks, except any that is part of a name in the result."""
    found = {piece for sentence in sentences for piece in _OURS.findall(sentence)}
    if not found:
        return []
    names = names_in(result, "`")
    return sorted(piece for piece in found if not any(piece in name for name in names))


def names_in(result: Result, piece: str) -> list[str]:
    """Return the texts of the result's tables that hold this piece."""
    texts = (cells for table in result.tables.values() for _, cells in table.items() if cells.dtype.kind not in "fiub")
    return [name for cells in texts for name in cells.unique() if isinstance(name, str) and piece in name]


def with_code(sentence: str, code: Collection[str]) -> Markup:
    pieces = re.split(f"({_OURS.pattern})", sentence)
    return Markup().join(Markup("<code>%s</code>") % piece[1:-1] if piece in code else piece for piece in pieces)

"""Naming the right command for an input that was given to the wrong one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from trimtab.errors import InputError
from trimtab.readers.kinds import Use, refuse_other_kinds

if TYPE_CHECKING:
    from trimtab.readers.tables.source import TableSource

__all__ = ["Use", "read_for", "refuse_other_use"]


@contextmanager
def read_for(use: Use, source: "TableSource") -> Iterator[None]:
    """Replace a failure to read `source` by an error that says what it is, if it is plainly something else.

    The input is looked at only after a failure, so a wrong guess never refuses what could be read.
    """
    try:
        yield
    except InputError:
        refuse_other_use(use, source)
        raise


def refuse_other_use(use: Use, source: "TableSource") -> None:
    from trimtab.readers.contents import kinds_of  # it imports pandas, which reading a config does without

    refuse_other_kinds(use, source, kinds_of(source))

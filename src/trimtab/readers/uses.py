"""What an input is for, so that one which is given to the wrong command gets the name of the right one."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import TYPE_CHECKING

from trimtab.errors import InputError

if TYPE_CHECKING:
    from trimtab.readers.tables.table import TableSource


class Use(Enum):
    TASKS = auto()
    LOADS = auto()
    CLUSTER = auto()
    COUNTS = auto()
    PERF_STAT = auto()
    RESULT = auto()
    CONFIG = auto()
    MANIFEST = auto()
    TARGET = auto()  # of the workflow, which no input is


@contextmanager
def read_for(use: Use, source: "TableSource") -> Iterator[None]:
    """If reading fails, and the input is plainly something else, the error says what it is.

    The input is looked at only after a failure, so a wrong guess never refuses what could be read.
    """
    try:
        yield
    except InputError:
        refuse_other_use(use, source)
        raise


def refuse_other_use(use: Use, source: "TableSource") -> None:
    from trimtab.readers.contents import contents_of  # not at the top: it imports every reader, and they import this

    contents = contents_of(source)
    if contents and not any(use in content.uses for content in contents):
        content = contents[0]
        raise InputError(f"{source}: this is {content.name}, which cannot be used here; {content.advice}") from None

"""A file's records: all of them, or only its outline."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from trimtab.model.arrays import Ints
from trimtab.readers.recording.decoding import CALL, POSITION, WITHOUT_A_CALL, Tables, beginning, decoded, field
from trimtab.readers.recording.format import Record
from trimtab.support.grouping import numbers_for
from trimtab.support.jit import kernel

OUTLINED = {
    *(Record.TEXT, Record.PROCESS, Record.THREAD, Record.MODULE, Record.SITE, Record.COMMUNICATOR),
    *(Record.OFFSET, Record.THREAD_TIME, Record.RUN, Record.CALL, Record.READING, Record.SAMPLE, Record.BLOCKED),
}
LEFT_OUT = ["start", "end", "calls"]
LACKING = ["position", "earlier", "later"]
POOLED = ["position", "address", "site_before", "site", "count"]


class Content(NamedTuple):
    """A record's `call` counts the calls that are kept, but a call's own stays as it was. Only an excerpt has the last
    three, with a row for each of the names above.
    """

    tables: Tables
    records: int
    """In the whole file."""
    end: int
    """Of the sound data."""
    left_out: Ints = np.empty((len(LEFT_OUT), 0), int)
    """The stretches that are not whole, with the number of calls that each lacks."""
    lacking: Ints = np.empty((len(LACKING), 0), int)
    """Calls and sides of messages, with how many like them are left out before and after them."""
    pooled: Ints = np.empty((len(POOLED), 0), int)
    """How often each address was sampled between two sites, in the whole file."""


def all_records(data: Ints, wanted: Iterable[Record] = Record) -> Content:
    return Content(*decoded(data, beginning(), wanted))


def outline(content: Content) -> Content:
    tables = outlined_records(content.tables)
    tables[Record.CALL] = tables[Record.CALL][:, telling_calls(tables)]
    return content._replace(tables=renumbered({record: table.copy() for record, table in tables.items()}))


def outlined_records(tables: Tables) -> Tables:
    """Keep what describes the thread, all calls, the first and last reading, and each address once."""
    kept: dict[Record, Ints] = {record: np.empty(0, int) for record in Record if record not in OUTLINED}
    readings = tables[Record.READING].shape[1]
    kept[Record.READING] = np.unique([0, readings - 1])[:readings]
    for record, addresses in ((Record.SAMPLE, 1), (Record.BLOCKED, 2)):
        table = tables[record]
        modules_before = np.searchsorted(tables[Record.MODULE][POSITION], table[POSITION])
        kept[record] = np.sort(np.unique(numbers_for([modules_before, *table[-addresses:]]), return_index=True)[1])
    described = np.append(tables[Record.PROCESS][POSITION], tables[Record.COMMUNICATOR][POSITION])
    kept[Record.RUN] = np.flatnonzero(np.isin(followers(tables[Record.RUN][POSITION]), described))
    return tables | {record: tables[record][:, own] for record, own in kept.items()}


def telling_calls(tables: Tables) -> Ints:
    """Return each site's first and last call, and those that make communicators."""
    site = field(tables, Record.CALL, "site")
    made = tables[Record.COMMUNICATOR][CALL]
    return np.union1d(first_and_last(site, tables[Record.SITE].shape[1]), made[made < len(site)])


def renumbered(tables: Tables) -> Tables:
    """Let each record's `call` count only the calls that are there, in place."""
    for record, table in tables.items():
        if table.size and record not in WITHOUT_A_CALL:
            table[CALL] = tables[Record.CALL][CALL].searchsorted(table[CALL])
    return tables


@kernel
def first_and_last(kind: Ints, kinds: int) -> Ints:
    """Return the first and the last row of each kind that has any. All that are out of range count as one more."""
    found = np.full((kinds + 1, 2), -1)
    for row in range(len(kind)):
        own = kind[row] if 0 <= kind[row] < kinds else kinds
        if found[own, 0] < 0:
            found[own, 0] = row
        found[own, 1] = row
    return found.ravel()[found.ravel() >= 0]


def followers(position: Ints) -> Ints:
    """Return the position of the first other record after each of these RUN records."""
    is_last = np.diff(position, append=np.iinfo(np.int64).max) > 1
    return (position[is_last] + 1)[np.cumsum(is_last) - is_last]

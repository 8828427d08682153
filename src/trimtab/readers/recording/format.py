"""The raw format of `trimtab record`. The recorder's writing functions are generated from this table.

A thread's file is a header and then records, up to a zero byte or the end. A record is its tag in one byte, and then
its fields as zigzag varints. What describes a record, such as TEXT, RUN or a call's messages, comes before it.
Stored recordings rest on these numbers and fields, so any change to them needs a new VERSION.
"""

from enum import IntEnum

MAGIC = b"trimtab\n"
VERSION = 1
HEADER_BYTES = 16
"""MAGIC, a byte for VERSION, a byte with the errno that stopped the writing, and zeros."""
SUFFIX = ".calls"
ANY = -1
"""For a source or a tag."""
NO_ROOT = -1


class Record(IntEnum):
    TEXT = 1
    RUN = 2
    PROCESS = 3
    THREAD = 4
    MODULE = 5
    SITE = 6
    CALL = 7
    SEND = 8
    ISEND = 9
    SEND_INIT = 10
    RECEIVE = 11
    IRECEIVE = 12
    RECEIVE_INIT = 13
    START = 14
    DONE = 15
    CANCELLED = 16
    FREED = 17
    PROBE = 18
    MATCHED = 19
    CLAIMED = 20
    COLLECTIVE = 21
    ICOLLECTIVE = 22
    COMMUNICATOR = 23
    READING = 24
    SAMPLE = 25
    BLOCKED = 26
    DELAY = 27
    PAUSE = 28
    OFFSET = 29
    THREAD_TIME = 30


FIELDS = {
    Record.TEXT: "length",  # followed by that many bytes
    Record.RUN: "first stride count",  # part of a list of numbers
    Record.PROCESS: "rank ranks clock",  # after the node's name, and the CPUs that the rank may use
    Record.THREAD: "thread counters counts_kernel",  # counters: how many of instructions, cycles and ref-cycles
    Record.MODULE: "base low high",  # after the path of a loaded file
    Record.SITE: "site address",  # after the name of the call that is made there
    Record.CALL: "site start end",
    Record.SEND: "comm peer tag bytes",
    Record.ISEND: "comm peer tag bytes request",
    Record.SEND_INIT: "comm peer tag bytes request",
    Record.RECEIVE: "comm peer tag any_source",
    Record.IRECEIVE: "comm peer tag request",
    Record.RECEIVE_INIT: "comm peer tag request",
    Record.START: "request",
    Record.DONE: "request peer tag",
    Record.CANCELLED: "request",
    Record.FREED: "request",
    Record.PROBE: "comm peer tag any_source",
    Record.MATCHED: "comm peer tag any_source message",  # by MPI_Mprobe
    Record.CLAIMED: "message request",  # by MPI_Imrecv, or with the request 0 by MPI_Mrecv
    Record.COLLECTIVE: "comm root sparse",  # if sparse, after the only ranks that send to this one
    Record.ICOLLECTIVE: "comm root sparse request",
    Record.COMMUNICATOR: "comm parent local",  # after its local and remote members; with none, it has its parent's
    Record.READING: "time cpu queued counted instructions cycles ref_cycles",  # the first four in ns
    Record.SAMPLE: "time address",
    Record.BLOCKED: "start end address callee",  # in a sleep or in I/O
    Record.DELAY: "start end",  # added to stretch the rank's work
    Record.PAUSE: "start end",  # the recorder is writing out
    Record.OFFSET: "time offset round_trip",  # how far this clock is ahead of rank 0's
    Record.THREAD_TIME: "time thread thread_cpu is_mpis",  # after the thread's name; thread 0 is the whole process
}
CHAINS = (
    "comm",
    "request message",
    "time start end",
    "address",
    "cpu",
    "queued",
    "counted",
    "instructions",
    "cycles",
    "ref_cycles",
)
"""Each of these fields is stored as its difference from the last value of its chain, which keeps it short."""
NO_CHAIN = -1
HANDLE_CHAINS = 2
RECENT_HANDLES = 31
"""The first chains are of handles, which are far apart and recur. Each keeps the last handle for every remainder by
this number. One that is kept is stored as twice its remainder plus 1, and another as twice its difference."""


def fields_of(record: Record) -> list[str]:
    return FIELDS[record].split()


def chain_of(field: str) -> int:
    return next((number for number, fields in enumerate(CHAINS) if field in fields.split()), NO_CHAIN)

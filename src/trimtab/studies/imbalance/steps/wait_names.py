"""The functions in which threads wait, which tracers of calls record like any other."""

import re

_DETAILS = re.compile(r"[(<\[].*")  # arguments, or the place in the source
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SLEEP = re.compile(r"(.* )?(u|nano)?sleep( for| until)?")
_WAIT = re.compile(
    r"(idle|wait|waiting|futex)( .*)?"
    r"|(.* )?(idle|waiting|barrier|futex|(timed|clock|task|p)?wait(pid|id)?( for| until)?)"
    r"|(.* )?(r|rw|sem)?(lock|mutex|semaphore|spin) (acquire|enter|(rd|wr|timed)?lock)"
    r"|(.* )?(queue|channel) (get|take|recv)"
    r"|(.* )?(p?thread|thrd|process|pool)( handle)? join"
    r"|(select )?[ep]?poll( poll)?|select select|pselect|sched yield"
)
"""Words that also name work, as in a table's join or a dictionary's get, count only after what is waited for."""
_MAY_BLOCK = re.compile(r"(.* )?(read(v|line|into)?|recv(from|msg| into| bytes)?|accept|select|getline|fgets)")
OFF_THE_CPU = re.compile(r"linux:schedule.*")
"""The scheduler's record of a thread that does not run. Only the function around it tells why."""


def _words(kind: str) -> str:
    return " ".join(_WORD.findall(_DETAILS.sub("", kind))).lower()


def is_sleep(kind: str) -> bool:
    return bool(_SLEEP.fullmatch(_words(kind)))


def may_block(kind: str) -> bool:
    """Tell whether this is input, which is work from a disk and waiting from a pipe."""
    return bool(_MAY_BLOCK.fullmatch(_words(kind)))


def is_wait(kind: str) -> bool:
    words = _words(kind)
    return bool(_WAIT.fullmatch(words) or _SLEEP.fullmatch(words))

"""What a user may write for a what-if."""

import math
import re
from typing import NamedTuple

EVEN = "even"
NETWORK = "network"
NODE = "node"
KIND = "kind"
MAX_FACTOR = 1e6
_CHANGE = re.compile(
    # A name may hold commas, as C++ templates do, and a factor may have a decimal comma.
    rf"\s*(?:{EVEN}|(?P<target>.+?)=\s*(?P<factor>[^=,]+?(?:,\d+)??))\s*(?:,(?!\d+\s*(?:,|$))|$)",
    re.IGNORECASE,
)


class Change(NamedTuple):
    target: str
    factor: float | None


def changes_in(text: str) -> list[Change]:
    changes: list[Change] = []
    at = 0
    while not changes or text[at:].strip():
        match = _CHANGE.match(text, at)
        if match and match["target"] is None:
            changes.append(Change(EVEN, None))
        elif match and match["target"].strip() and 0 <= (factor := _number(match["factor"])) <= MAX_FACTOR:
            changes.append(Change(match["target"].strip(), factor))
        else:
            raise ValueError(
                f"write RANK=FACTOR, such as rank2=0.5, with a factor from 0 to {MAX_FACTOR:,.0f}; or "
                f"{NODE}:NAME=FACTOR, {KIND}:PATTERN=FACTOR, {NETWORK}=FACTOR or {EVEN}; or several, joined by commas"
            )
        at = match.end()
    return changes


def _number(text: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def bare_rank(name: str) -> str:
    """Return 2 for rank2, Rank-2 or MPI Rank 2."""
    return re.sub(r"^(mpi)?[ _-]*rank[ _-]*", "", name.casefold())

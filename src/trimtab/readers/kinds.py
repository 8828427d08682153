"""The kinds of input and what each is for, so that one given to the wrong command is told the right one."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from trimtab.errors import InputError

TRY_IMBALANCE = "try `trimtab imbalance` (in a config or in Python, the study imbalance)"
TRY_REPLAY = "try `trimtab replay` or `trimtab balance` (in a config or in Python, the study replay or balance)"
TRY_CPI = "try `trimtab cpi` (in a config or in Python, the study cpi)"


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


class InputKind(NamedTuple):
    description: str
    advice: str
    uses: tuple[Use, ...] = ()


def refuse_other_kinds(use: Use, source: object, kinds: Sequence[InputKind]) -> None:
    """Raise with the first kind's advice, unless one of the kinds that `source` is serves `use`."""
    if kinds and not any(use in kind.uses for kind in kinds):
        description, advice, _ = kinds[0]
        raise InputError(f"{source}: this is {description}, which cannot be used here; {advice}") from None

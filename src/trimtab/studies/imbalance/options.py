"""The options of an imbalance study."""

import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat

from trimtab.options import AnyCase, Flag, Names, OneOrMore, Section, Traced
from trimtab.studies.cluster.selection import OptionalSelection

Model = Annotated[Literal["homogeneous", "power", "heterogeneous"], AnyCase]
MAX_FACTOR = 1e6


def rank_and_factor(text: str) -> tuple[str, float]:
    rank, _, number = text.rpartition("=")
    try:
        factor = float(number.replace(",", "."))
    except ValueError:
        factor = math.nan
    if not rank.strip() or not 0 <= factor <= MAX_FACTOR:
        raise ValueError(f"write RANK=FACTOR, such as rank2=0.5, with a factor from 0 to {MAX_FACTOR:,.0f}")
    return rank.strip(), factor


def _checked(text: str) -> str:
    rank_and_factor(text)
    return text


def _as_texts(given: Any) -> Any:
    """A config may map ranks to factors."""
    return [f"{rank}={factor}" for rank, factor in given.items()] if isinstance(given, dict) else given


WhatIf = Annotated[list[Annotated[str, AfterValidator(_checked)]], OneOrMore, BeforeValidator(_as_texts)]


class ImbalanceOptions(Section):
    step_ms: Annotated[PositiveFloat | None, Flag("step", "MS")] = None
    """The step width; a round one that gives up to 200 steps if not given."""
    models: Annotated[list[Model], OneOrMore, Field(min_length=1), Flag("model", "NAME")] = [
        "homogeneous",
        "power",
        "heterogeneous",
    ]
    """The families of metrics."""
    power_task: Annotated[str | None, Flag(metavar="KIND")] = None
    """The kind whose mean duration sets each resource's power."""
    compat: Annotated[Literal["starvz"] | None, AnyCase, Flag(metavar="starvz")] = None
    """Reproduce StarVZ 0.8.4, quirks included."""
    busy: Annotated[Names, Flag(metavar="PATTERN")] = []
    """Patterns, with `*` and `?`, for the only kinds that count as busy."""
    idle: Annotated[Names, Flag(metavar="PATTERN")] = []
    """Patterns for further kinds that are waiting."""
    from_ms: float | None = None
    """The start of the time range."""
    to_ms: float | None = None
    """Its end."""
    what_if: Annotated[WhatIf, Flag(metavar="RANK=FACTOR")] = []
    """Predict the run with a rank's work multiplied by a factor, each on its own: rank2=0.5 halves it."""


class TaskReading(Section):
    roster: Annotated[str | None, Flag(metavar="FILE")] = None
    """A file that lists the resources that could have run tasks."""
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, AnyCase, Flag(metavar="s|ms|us|ns")] = None
    """The unit of a Paje trace: ms for StarPU's and s for others, if not given."""
    state_type: Annotated[str | None, Flag(metavar="NAME")] = None
    """The Paje state type that holds the tasks."""


class Imbalance(OptionalSelection, TaskReading, ImbalanceOptions, Traced):
    pass

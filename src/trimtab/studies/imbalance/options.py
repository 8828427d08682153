"""The options of an imbalance study."""

import math
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, PositiveInt

from trimtab.analysis.cluster.selection import OptionalSelection
from trimtab.studies.imbalance.changes import changes_in
from trimtab.support.options import AnyCase, Flag, Names, OneOrMore, Section, TextOrInMemory, Traced

_WHOLE_TRACE = "all"
Model = Annotated[Literal["homogeneous", "power", "heterogeneous"], AnyCase]


def _checked(text: str) -> str:
    changes_in(text)
    return text


def _as_texts(given: Any) -> Any:
    """Turn a config's mapping of ranks to factors into RANK=FACTOR texts."""
    return [f"{rank}={factor}" for rank, factor in given.items()] if isinstance(given, dict) else given


WhatIf = Annotated[list[Annotated[str, AfterValidator(_checked)]], OneOrMore, BeforeValidator(_as_texts)]


class ImbalanceOptions(Section):
    step_ms: Annotated[PositiveFloat | None, Flag("step", "MS")] = None
    """The width of the steps into which the run is cut; if not given, a round one that gives up to 200 steps."""
    models: Annotated[list[Model], OneOrMore, Field(min_length=1), Flag("model", "NAME")] = [
        "homogeneous",
        "power",
        "heterogeneous",
    ]
    """The metrics by step: `homogeneous` takes workers as alike, `power` by speed, `heterogeneous` by type."""
    power_task: Annotated[str | None, Flag(metavar="KIND")] = None
    """For the `power` metrics: the kind of task whose mean duration tells each worker's speed."""
    compat: Annotated[Literal["starvz"] | None, AnyCase, Flag(metavar="starvz")] = None
    """Give the same metrics as the tool StarVZ 0.8.4, quirks included."""
    busy: Annotated[Names, Flag(metavar="PATTERN")] = []
    """Patterns, with `*` and `?`, for the only kinds of task that count as busy."""
    idle: Annotated[Names, Flag(metavar="PATTERN")] = []
    """Patterns for further kinds of task that count as waiting."""
    from_ms: float | None = None
    """Analyse only the time from here, in ms on the trace's clock."""
    to_ms: float | None = None
    """Analyse only the time up to here."""
    what_if: Annotated[WhatIf, Flag(metavar="CHANGE")] = []
    """Predict the run with each change: rank2=0.5 halves that rank's work. Also `even`, `node:NAME=F`,
    `kind:PATTERN=F`, `network=F`, and several at once with commas between."""
    region: Annotated[str | None, Flag(metavar="FUNCTION")] = None
    """Between ranks, keep only the time inside this function. `all` keeps start-up and the end too."""
    window_rows: Annotated[PositiveInt | None, Flag(metavar="N")] = None
    """Analyse a trace of MPI ranks this many rows at a time. Above 2 million rows, the default is 500,000."""

    @property
    def keeps_all(self) -> bool:
        return (self.region or "").casefold() == _WHOLE_TRACE

    @property
    def function(self) -> str | None:
        return None if self.keeps_all else self.region

    @property
    def has_range(self) -> bool:
        return self.from_ms is not None or self.to_ms is not None

    def range_from(self, origin_ms: int) -> tuple[float, float]:
        low = -math.inf if self.from_ms is None else self.from_ms - origin_ms
        return low, math.inf if self.to_ms is None else self.to_ms - origin_ms


class TaskReading(Section):
    roster: Annotated[TextOrInMemory | None, Flag(metavar="FILE")] = None
    """A file that lists the workers that could have run tasks, so that those that ran none count too."""
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, AnyCase, Flag(metavar="s|ms|us|ns")] = None
    """The unit of a Paje trace: ms for StarPU's and s for others, if not given."""
    state_type: Annotated[str | None, Flag(metavar="NAME")] = None
    """The Paje state type that holds the tasks."""


class Imbalance(OptionalSelection, TaskReading, ImbalanceOptions, Traced):
    shards: Annotated[int, Field(ge=1, le=1000)] = 1
    """In the workflow: the number of jobs that read and model a long trace of MPI ranks."""

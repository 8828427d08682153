"""The config of the studies that read traces."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from trimtab.config.base import AnyCase, Names, OneOrMore, Section

Strategy = Annotated[
    Literal["none", "recorded", "greedy", "refine", "greedy-refine", "greedy-refine-v8", "trim"], AnyCase
]
Budget = NonNegativeInt | Annotated[str, Field(pattern=r"^((100|[0-9]{1,2}(\.[0-9]+)?) ?%|unlimited)$")]
Model = Annotated[Literal["homogeneous", "power", "heterogeneous"], AnyCase]
Share = Annotated[float, Field(ge=0, le=1)]


class Download(Section):
    url: Annotated[str, Field(pattern=r"^https?://")]
    """Where to fetch the file."""
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$"), AnyCase]
    """Its checksum; any other content is refused."""

    @property
    def name(self) -> str:
        """The file's own name, by which formats are recognised, cut down to safe characters."""
        last = unquote(urlsplit(self.url).path).rpartition("/")[2]
        return re.sub(r"[^A-Za-z0-9._-]", "_", last).lstrip(".")[-100:] or "download"


class Traced(Section):
    trace: str | Annotated[list[Download], OneOrMore, Field(min_length=1)]
    """A file or folder; or a `url` and `sha256`, or a list of those that make up one folder."""
    format: Annotated[str | None, AnyCase] = None
    """The trace's format, where it is not recognised."""


class Grid(Section):
    strategies: Annotated[list[Strategy], OneOrMore, Field(min_length=1)] = ["none", "greedy", "greedy-refine", "trim"]
    """The balancers to replay."""
    periods: Annotated[list[PositiveInt], OneOrMore, Field(min_length=1)] = [1]
    """Balance after every K-th phase."""
    budgets: Annotated[list[Budget], OneOrMore, Field(min_length=1)] = ["unlimited"]
    """Migrations allowed at each step, as counts, shares of all objects, or `unlimited`."""
    migration_cost: NonNegativeFloat = 0.0
    """What one migration adds to the total, in the trace's unit."""
    candidates: Annotated[int, Field(ge=1, le=225)] = 225
    """Limits `greedy-refine` to its first P candidates, as a live job on P PEs is."""


class Replay(Grid, Traced):
    pass


class FrequencyRule(Section):
    ghz: PositiveFloat
    """The frequency."""
    pes: Annotated[list[NonNegativeInt], OneOrMore] | None = None
    """The PEs that run at it; all if not given."""
    from_phase: int = 0
    """The first phase id to which it applies."""
    to_phase: int | None = None
    """The last one; the end of the trace if not given."""


class FittedShare(Section):
    cpi: str
    """The name of a `cpi` study."""
    workload: str
    """The workload whose slope, clipped to 0..1, is the share."""
    where: dict[str, str] = {}
    """Further labels, such as `threads: 18`, where the workload has several slopes."""


class FrequencyReplay(Traced):
    reference_ghz: PositiveFloat
    """The frequency at which the loads and shares hold, and speed is 1."""
    frequencies: Annotated[list[FrequencyRule], OneOrMore] = []
    """Rules for PEs that run at another frequency; a later rule overrides an earlier one."""
    stall_share: Share | Literal["trace"] | FittedShare
    """The share of a load that a faster clock cannot shorten: a number, `trace` for its column, or a fitted slope."""
    period: PositiveInt = 1
    """The period of the causal replay."""
    budget: Budget = "unlimited"
    """Migrations allowed at each step."""
    spreads: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], OneOrMore, Field(min_length=1)] = [0.1, 0.3, 0.5]
    """For the figure: how far the slowest PE lies below the reference, as a share of it."""


class ImbalanceOptions(Section):
    step_ms: PositiveFloat | None = None
    """The step width; a round one that gives up to 200 steps if not given."""
    models: Annotated[list[Model], OneOrMore, Field(min_length=1)] = ["homogeneous", "power", "heterogeneous"]
    """The families of metrics."""
    power_task: str | None = None
    """The kind whose mean duration sets each resource's power."""
    compat: Annotated[Literal["starvz"] | None, AnyCase] = None
    """Reproduce StarVZ 0.8.4, quirks included."""
    busy: Names = []
    """Patterns, with `*` and `?`, for the only kinds that count as busy."""
    idle: Names = []
    """Patterns for further kinds that are waiting."""
    from_ms: float | None = None
    """The start of the time range."""
    to_ms: float | None = None
    """Its end."""


class Imbalance(ImbalanceOptions, Traced):
    roster: str | None = None
    """A file that lists the resources that could have run tasks."""
    time_unit: Annotated[Literal["s", "ms", "us", "ns"] | None, AnyCase] = None
    """The unit of a Paje trace: ms for StarPU's and s for others, if not given."""
    state_type: str | None = None
    """The Paje state type that holds the tasks."""


class ClusterSelection(Section):
    start_s: NonNegativeInt = 172_800
    """The start of the time range. The first two days are poorly covered."""
    end_s: PositiveInt = 604_800
    """Its end."""
    window_s: PositiveInt = 60
    """The width of a window, which is one phase. The range is widened to whole windows."""
    machines: Names = []
    """Patterns for machine ids; all machines if not given."""
    failure_domains: Names = []
    """Only machines with one of these `failure_domain_1` values."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end_s <= self.start_s:
            raise ValueError("end_s must come after start_s")
        return self

    @property
    def windows(self) -> range:
        return range(self.start_s // self.window_s, -(-self.end_s // self.window_s))


class Alibaba(ClusterSelection, Traced):
    split_s: PositiveInt = 21_600
    """The length of trace that one job takes. Results do not depend on it."""
    machine_memory_bytes: PositiveFloat | None = None
    """The size of the largest machine; without it memory stays a percentage of that machine."""
    replay: Grid | None = None
    """The replay to run, if any."""
    synthetic: bool = False
    """Labels the data as generated wherever it shows."""

    @property
    def parts(self) -> list[range]:
        size = max(1, self.split_s // self.window_s)
        return [self.windows[at : at + size] for at in range(0, len(self.windows), size)]

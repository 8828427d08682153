"""The settings of a measurement. Each needs a line in naming.py."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from trimtab.measure.settings.commands import TAKEN_COLUMNS, Antagonist, Command, CpuList, words_of
from trimtab.measure.settings.scans import Parameters
from trimtab.support.masking import hidden
from trimtab.support.options import AnyCase, Flag, Names, OneOrMore, Section

ANY_NODE = "default"
"""The node type of a study that names none."""
Ghz = Annotated[float, Field(gt=0, le=20)]
Level = Ghz | Annotated[Literal["turbo"], AnyCase]
BuiltIn = Annotated[Literal["compute", "chase", "stream", "phased", "service"], AnyCase]
Experiment = Annotated[Literal["sweep", "antagonist", "multiplexing"], AnyCase]
SlurmName = Annotated[str, Field(pattern=r"^[\w.,&|*\[\]()-]+$")]


def _lone_word(given: Any) -> Any:
    """Unpack `auto` or `none` from the list that a flag that can be repeated gives."""
    is_lone = isinstance(given, list) and len(given) == 1 and str(given[0]).lower() in ("auto", "none")
    return given[0] if is_lone else given


class NodeType(Section):
    partition: SlurmName | None = None
    """Its Slurm partition."""
    constraint: SlurmName | None = None
    """Its Slurm features."""


class Measuring(Section):
    series: str = "1"
    """Names the set of raw records. Change it to measure again; the old ones stay."""
    frequencies: Annotated[
        Annotated[Literal["auto", "none"], AnyCase] | Annotated[list[Level], OneOrMore, Field(min_length=1)],
        BeforeValidator(_lone_word),
        Flag("frequency", "GHZ"),
    ] = "auto"
    """A list of GHz and `turbo`, all of which must be pinned; `auto` to choose where the host can pin; or `none`."""
    levels: Annotated[int, Field(ge=2, le=50)] = 4
    """How many frequencies `auto` chooses, besides turbo."""
    cpu: NonNegativeInt | None = None
    """The CPU to measure on; for the built-ins, the last allowed one of the fastest core type if not given."""
    pin_all_cpus: bool = False
    """Pin every CPU, for processors whose cores share one clock without saying so."""
    settle_s: NonNegativeFloat = 0.2
    """The wait after each change of frequency."""
    write_command: Annotated[Names, AfterValidator(hidden), Flag(metavar="COMMAND", split=words_of)] = []
    """A command that copies its input to the sysfs file named last, such as `[sudo, -n, tee]`."""
    nodes: dict[str, NodeType] = {}
    """Under Slurm, the node types to measure and compare, by name."""


def _single_events(given: Any) -> Any:
    """Split at commas as perf does, but for those within `pmu/.../`."""
    if not isinstance(given, list) or not all(isinstance(text, str) for text in given):
        return given
    return [event.strip() for text in given for event in re.findall(r"(?:/[^/]*/|[^,])+", text)]


def _event_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w./:=,*@-]*", name):
        raise ValueError("name each event as `perf list` does, with no braces; trimtab arranges them")
    return name


def event_column(event: str) -> str:
    """Return an event's column name: `L1-dcache-loads:u` becomes `l1_dcache_loads_u`."""
    return re.sub(r"[\W_]+", "_", event.lower()).strip("_")


Events = Annotated[list[Annotated[str, AfterValidator(_event_name)]], BeforeValidator(_single_events), OneOrMore]


class Campaign(Measuring):
    workloads: Annotated[list[BuiltIn] | None, OneOrMore, Flag("workload", "NAME")] = None
    """Built-in workloads, of compute, chase, stream, phased and service. Without commands, the first three."""
    commands: dict[str, Command] = {}
    """Your own workloads, by name."""
    build: Annotated[Annotated[str, Field(pattern=r"^[0-9a-f]{8}$")] | None, AnyCase] = None
    """Keeps the study on the stored records of this build of your programs, whatever is built since."""
    experiments: Annotated[list[Experiment], OneOrMore, Field(min_length=1), Flag("experiment", "NAME")] = ["sweep"]
    """`sweep` runs each frequency, `antagonist` also beside a memory hog, and `multiplexing` with too many events."""
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 5
    """Runs of each combination."""
    retries: Annotated[int, Field(ge=0, le=20)] = 2
    """Further attempts after an invalid run."""
    seed: NonNegativeInt = 0
    """Shuffles the order of the runs."""
    scale: Annotated[float, Field(ge=0.001, le=10_000)] = 1.0
    """Multiplies the work of the built-ins, which take about half a second at 1."""
    footprint_mib: PositiveInt | None = None
    """The memory that the built-ins and the hog walk; if not given, 256 or 4 times the last-level cache, if more."""
    request_rate_per_s: PositiveFloat = 1000.0
    """The arrival rate of the `service` workload."""
    antagonists: PositiveInt = 4
    """The most CPUs that run an antagonist, the program that competes with the workload."""
    interval_ms: Annotated[int, Field(ge=10)] = 50
    """The length of the samples within a run, on which false and missed alarms are counted."""
    timeout_s: PositiveFloat = 600.0
    """A run that takes longer is stopped and invalid."""
    cpus: Annotated[CpuList, Flag(metavar="LIST")] = []
    """The CPUs that your programs run on, such as `0-3,8`, in place of `cpu`; all that are allowed if not given."""
    events: Annotated[Events, Flag("event", "NAME")] = []
    """Further events of perf, each kept as a column. Those for which no counter is free get further runs."""
    energy: bool = False
    """Also count the joules of each run, and find the frequency of least energy."""
    antagonist: Annotated[Antagonist | None, Flag(metavar="COMMAND", split=words_of)] = None
    """Your own competing program, in place of the built-in hog. It adds the `antagonist` experiment."""

    @property
    def built_ins(self) -> list[str]:
        if self.workloads is None:
            return [] if self.commands else ["compute", "chase", "stream"]
        return list(dict.fromkeys(self.workloads))

    def sizes(self) -> list[Parameters]:
        """Return the sizes that can be measured apart. With several workloads, one job must hold them all."""
        if len(self.commands) != 1 or self.built_ins:
            return [()]
        return next(iter(self.commands.values())).sizes()

    def of_size(self, size: Parameters) -> Self:
        return self.model_copy(update={"commands": {name: own.of_size(size) for name, own in self.commands.items()}})

    @property
    def has_a_hog(self) -> bool:
        return "antagonist" in self.experiments and not self.antagonist

    @property
    def asked_experiments(self) -> list[str]:
        implied = ["antagonist"] if self.antagonist else []
        return list(dict.fromkeys([*self.experiments, *implied]))

    @model_validator(mode="after")
    def _one_choice_of_cpus(self) -> Self:
        if self.cpus and self.cpu is not None:
            raise ValueError("give either cpu or cpus")
        return self

    @model_validator(mode="after")
    def _a_column_for_each_event(self) -> Self:
        taken = {
            *TAKEN_COLUMNS,
            *(name for command in self.commands.values() for name in [*command.scan, *command.metrics]),
        }
        for event in self.events:
            if event_column(event) in taken:
                raise ValueError(
                    f"the results have a column {event_column(event)} already; leave out the event {event}"
                )
            taken.add(event_column(event))
        return self

    @model_validator(mode="after")
    def _something_to_run(self) -> Self:
        if not self.built_ins and not self.commands:
            raise ValueError("there is nothing to run: give workloads or commands")
        if clash := sorted(set(self.commands) & {*self.built_ins, "phased"}):
            raise ValueError(f"the command {clash[0]!r} has the name of a built-in workload")
        return self


class Clocks(Measuring):
    ranks: Annotated[int, Field(ge=2)] | None = None
    """Also compare the clocks of this many MPI ranks, started with `mpiexec`."""

"""The config of the studies that measure a host."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from trimtab.config.base import AnyCase, Names, OneOrMore, Section
from trimtab.config.studies import Download

ANY_NODE = "default"
"""The node type of a study that names none."""
Ghz = Annotated[float, Field(gt=0, le=20)]
Level = Ghz | Annotated[Literal["turbo"], AnyCase]
BuiltIn = Annotated[Literal["compute", "chase", "stream", "phased", "service"], AnyCase]
Experiment = Annotated[Literal["sweep", "antagonist", "multiplexing"], AnyCase]
SlurmName = Annotated[str, Field(pattern=r"^[\w.,&|*\[\]()-]+$")]


class NodeType(Section):
    partition: SlurmName | None = None
    """Its Slurm partition."""
    constraint: SlurmName | None = None
    """Its Slurm features."""


class Measuring(Section):
    series: str = "1"
    """Names the set of raw records. Change it to measure again; the old ones stay."""
    frequencies: (
        Annotated[Literal["auto", "none"], AnyCase] | Annotated[list[Level], OneOrMore, Field(min_length=1)]
    ) = "auto"
    """A list of GHz and `turbo`, all of which must be pinned; `auto` to choose where the host can pin; or `none`."""
    levels: Annotated[int, Field(ge=2, le=50)] = 4
    """How many frequencies `auto` chooses, besides turbo."""
    cpu: NonNegativeInt | None = None
    """The CPU to measure on; the last allowed one of the fastest core type if not given."""
    pin_all_cpus: bool = False
    """Pin every CPU, for processors whose cores share one clock without saying so."""
    settle_s: NonNegativeFloat = 0.2
    """The wait after each change of frequency."""
    write_command: Names = []
    """A command that copies its input to the sysfs file named last, such as `[sudo, -n, tee]`."""
    nodes: dict[str, NodeType] = {}
    """Under Slurm, the node types to measure and compare, by name."""

    def defining(self) -> dict[str, Any]:
        """The settings that name a measurement in the store.

        Defaults are left out, so that a key added in a later release renames nothing.
        """
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"series", "nodes", "write_command", "by"})


class Command(Section):
    run: Annotated[Names, Field(min_length=1)]
    """The program and its arguments, as a list. No shell reads them."""
    marks_region: bool = False
    """The program switches counting on and off itself, through `TRIMTAB_CTL` and `TRIMTAB_ACK`."""


class CountsFile(Section):
    file: str | Download
    """A Counts table, or what perf stat wrote."""
    workload: str | None = None
    """For perf stat output: the workload; the file's name if not given."""
    requested_ghz: Ghz | None = None
    """The frequency that was asked for."""
    nominal_ghz: Ghz | None = None
    """The rate of ref-cycles."""
    labels: dict[str, str | bool] = {}
    """Further columns, such as `antagonist: true`."""

    @property
    def source(self) -> str | list[Download]:
        return self.file if isinstance(self.file, str) else [self.file]

    @model_validator(mode="before")
    @classmethod
    def _bare_file(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str) or (isinstance(given, dict) and "url" in given) else given


class Cpi(Measuring):
    counts: Annotated[list[CountsFile], OneOrMore] = []
    """Counts recorded elsewhere, to analyse in place of measuring: paths, or entries with labels."""
    by: Names = []
    """The columns that make a group; workload, machine, host, threads and antagonist if not given."""
    workloads: Annotated[list[BuiltIn], OneOrMore] = ["compute", "chase", "stream"]
    """The built-in workloads to run."""
    commands: dict[str, Command] = {}
    """Your own workloads, by name."""
    experiments: Annotated[list[Experiment], OneOrMore, Field(min_length=1)] = ["sweep"]
    """`antagonist` repeats the sweep beside a memory-bandwidth hog; `multiplexing` overbooks the counters."""
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 5
    """Runs of each combination."""
    retries: Annotated[int, Field(ge=0, le=20)] = 2
    """Further attempts after an invalid run."""
    seed: NonNegativeInt = 0
    """Shuffles the order of the runs."""
    scale: Annotated[float, Field(ge=0.001, le=10_000)] = 1.0
    """Multiplies the work of the built-ins, which take about half a second at 1."""
    footprint_mib: PositiveInt = 256
    """The memory that the built-ins and antagonists walk; keep it well above the last-level cache."""
    request_rate_per_s: PositiveFloat = 1000.0
    """The arrival rate of the `service` workload."""
    antagonists: PositiveInt = 4
    """The most CPUs that run an antagonist."""
    interval_ms: Annotated[int, Field(ge=10)] = 50
    """The length of the samples that feed the CPI2 detector."""
    timeout_s: PositiveFloat = 600.0
    """A run that takes longer is stopped and invalid."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.counts and (measuring := sorted(set(self.model_dump(exclude_defaults=True)) - {"counts", "by"})):
            raise ValueError(f"a study with counts measures nothing, so {measuring[0]} has no effect; remove one")
        if not self.workloads and not self.commands:
            raise ValueError("there is nothing to run: give workloads or commands")
        if clash := sorted(set(self.commands) & {*self.workloads, "phased"}):
            raise ValueError(f"the command {clash[0]!r} has the name of a built-in workload")
        return self


class Clocks(Measuring):
    ranks: Annotated[int, Field(ge=2)] | None = None
    """Also compare the clocks of this many MPI ranks, started with `mpiexec`."""

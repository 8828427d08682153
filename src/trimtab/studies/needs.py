"""What a study can ask for. `trimtab.execute` turns each need into the value that its docstring names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from trimtab.analysis.cluster.selection import WindowedSelection
from trimtab.balancers.names import built_in_names, plug_in_file
from trimtab.support.options import FileSource, InMemory, KeptByARun, Source

if TYPE_CHECKING:
    from trimtab.measure.settings.options import Campaign, Clocks


class Need:
    def sources(self) -> list[tuple[str, FileSource]]:
        """Return the user's files that it names, each with its option."""
        return []


def _files(option: str, *sources: Source | None) -> list[tuple[str, FileSource]]:
    return [(option, source) for source in sources if isinstance(source, str | list | KeptByARun)]


@dataclass(frozen=True)
class _Trace(Need):
    source: Source
    format: str | None = None

    def sources(self) -> list[tuple[str, FileSource]]:
        return _files("trace", self.source)


@dataclass(frozen=True)
class LoadsTrace(_Trace):
    """`Loads`."""

    selection: WindowedSelection | None = None
    """The times and machines to take of a trace that has no phases of its own. Without it, such a trace is refused."""


@dataclass(frozen=True)
class TaskTrace(_Trace):
    """`Tasks`; a `LongSource` if the trace is long, or is wanted `in_windows`; or a `Cluster` if it is of one."""

    time_unit: str | None = None
    state_type: str | None = None
    in_windows: bool = False


@dataclass(frozen=True)
class ConvertedTrace(_Trace):
    """What the reader of `format` gives. The workflow converts the trace once, for all the jobs that need it."""

    machine_memory_bytes: float | None = None


@dataclass(frozen=True)
class Roster(Need):
    """A data frame by resource, or None if no file is named."""

    source: str | InMemory | None

    def sources(self) -> list[tuple[str, FileSource]]:
        return _files("roster", self.source or None)


@dataclass(frozen=True)
class LabelledFile:
    source: Source
    labels: Mapping[str, str | float] = field(default_factory=dict)


@dataclass(frozen=True)
class CountsFiles(Need):
    """`Runs`, from Counts tables and perf's files."""

    files: Sequence[LabelledFile]

    def sources(self) -> list[tuple[str, FileSource]]:
        return _files("counts", *(file.source for file in self.files))


@dataclass(frozen=True)
class Records(Need):
    """What this host measures: `Runs` for a campaign, or `ClockRecords`."""

    settings: "Campaign | Clocks"


@dataclass(frozen=True)
class Balancers(Need):
    """A `Balancer` for each strategy, in a list."""

    strategies: Sequence[str | InMemory]

    @property
    def has_a_plug_in(self) -> bool:
        return not set(self.strategies) <= set(built_in_names())

    def sources(self) -> list[tuple[str, FileSource]]:
        return _files("strategies", *(plug_in_file(name) for name in self.strategies if isinstance(name, str)))


@dataclass(frozen=True)
class Results(Need):
    """Results of another study, as a dict by name. For a command, a name is a folder."""

    study: str
    names: Sequence[str | InMemory]
    or_of: str | None = None
    """A second study whose results will do."""

    @property
    def studies(self) -> list[str]:
        return [self.study, self.or_of] if self.or_of else [self.study]


@dataclass(frozen=True)
class Parts(Need):
    """The results of the earlier stage that has this `folder`, in a list."""

    folder: str


@dataclass(frozen=True)
class PartFolders(Parts):
    """The folders of those results, in a list."""


@dataclass(frozen=True)
class Analysis(Need):
    """A function from the path of a trace to the result of this other study, with its default options."""

    study: str


class PartNumber(Need):
    """The number of the job's own part, from 0."""


class Threads(Need):
    """The number of threads that the study may use."""


def for_balancing(strategies: Sequence[str | InMemory], trace: LoadsTrace) -> dict[str, Need]:
    return {"balancers": Balancers(strategies), "trace": trace, "threads": Threads()}

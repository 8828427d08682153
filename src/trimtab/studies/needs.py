"""What a study can ask for. `trimtab.execute` turns each need into the value that its docstring names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trimtab.balancers.names import plug_in_file
from trimtab.measure.settings.options import Campaign, Clocks
from trimtab.support.options import Source


class Need:
    def sources(self) -> list[tuple[str, Source]]:
        """The user's files that it names, each with its option."""
        return []


@dataclass(frozen=True)
class _Trace(Need):
    source: Source
    format: str | None = None

    def sources(self) -> list[tuple[str, Source]]:
        return [("trace", self.source)]


@dataclass(frozen=True)
class LoadsTrace(_Trace):
    """`Loads`, or a `Cluster` if it is the Alibaba trace."""


@dataclass(frozen=True)
class TaskTrace(_Trace):
    """`Tasks`, or a `Cluster` if it is the Alibaba trace."""

    time_unit: str | None = None
    state_type: str | None = None


@dataclass(frozen=True)
class ClusterTrace(_Trace):
    """A `Cluster`."""

    machine_memory_bytes: float | None = None


@dataclass(frozen=True)
class Roster(Need):
    """A data frame by resource, or None if no file is named."""

    source: str | None

    def sources(self) -> list[tuple[str, Source]]:
        return [("roster", self.source)] if self.source else []


@dataclass(frozen=True)
class LabelledFile:
    source: Source
    labels: Mapping[str, str | float] = field(default_factory=dict)


@dataclass(frozen=True)
class CountsFiles(Need):
    """`Runs`, from Counts tables and perf's files."""

    files: Sequence[LabelledFile]

    def sources(self) -> list[tuple[str, Source]]:
        return [("counts", file.source) for file in self.files]


@dataclass(frozen=True)
class Records(Need):
    """What this host measures: `Runs` for a campaign, or `ClockRecords`."""

    settings: Campaign | Clocks


@dataclass(frozen=True)
class Balancers(Need):
    """A `Balancer` for each strategy, in a list."""

    strategies: Sequence[str]

    def sources(self) -> list[tuple[str, Source]]:
        return [("strategies", file) for file in map(plug_in_file, self.strategies) if file]


@dataclass(frozen=True)
class Results(Need):
    """Results of another study, as a dict by name. For a command, a name is a folder."""

    study: str
    names: Sequence[str]
    or_of: str | None = None
    """A second study whose results will do."""

    @property
    def studies(self) -> list[str]:
        return [self.study, self.or_of] if self.or_of else [self.study]


class Threads(Need):
    """How many threads the study may use."""

"""Which machines and times of a cluster's trace are studied."""

from typing import Annotated, Self

from pydantic import NonNegativeInt, PositiveInt, model_validator

from trimtab.support.options import Flag, Names, Section

DEFAULT_WINDOW_S = 60


class ClusterSelection(Section):
    start_s: NonNegativeInt = 172_800
    """The start of the time range. The first two days are poorly covered."""
    end_s: PositiveInt = 604_800
    """Its end."""
    window_s: PositiveInt = DEFAULT_WINDOW_S
    """The width of a window, which is one phase. The range is widened to whole windows."""
    machines: Names = []
    """Patterns for machine ids; all machines if not given."""
    failure_domains: Names = []
    """Only machines in these failure domains."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.end_s <= self.start_s:
            raise ValueError("end_s must come after start_s")
        return self

    @property
    def windows(self) -> range:
        past_the_last = (self.end_s + self.window_s - 1) // self.window_s
        return range(self.start_s // self.window_s, past_the_last)


class OptionalSelection(Section):
    """The selection of a study that takes other traces too. What is not given covers the whole trace."""

    start_s: NonNegativeInt | None = None
    """Cluster traces: the start of the time range."""
    end_s: PositiveInt | None = None
    """Cluster traces: its end."""
    machines: Annotated[Names, Flag("machine", "PATTERN")] = []
    """Cluster traces: only these machines."""
    failure_domains: Annotated[Names, Flag("failure-domain", "ID")] = []
    """Cluster traces: only machines in these failure domains."""

    def selection(self, span_s: tuple[int, int], window_s: int) -> ClusterSelection:
        whole = {"start_s": span_s[0], "end_s": span_s[1], "window_s": window_s}
        given = self.model_dump(include=set(OptionalSelection.model_fields), exclude_none=True)
        return ClusterSelection.checked(whole | given, "the options")

    def refuse_selection(self) -> None:
        self.refuse(set(ClusterSelection.model_fields), "a cluster trace")


class WindowedSelection(OptionalSelection):
    window_s: PositiveInt | None = None
    """Cluster traces: the width of a phase; 60 if not given."""

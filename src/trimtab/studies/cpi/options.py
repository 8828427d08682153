"""The options of a CPI study."""

from typing import Annotated, Self

from pydantic import model_validator

from trimtab.measure.settings.options import Campaign, Ghz, event_column
from trimtab.support.options import Download, Flag, InMemory, Names, OneOrMore, Section, Source, TextOrInMemory

_RESULT_COLUMNS = ("group", "runs", "levels", "verdict", "metric", "value", "margin", "ghz", "outcome", "disturbed")


class CountsFile(Section):
    file: TextOrInMemory | Download
    """A Counts table, what perf stat wrote, or a Prometheus range query as JSON."""
    workload: str | None = None
    """For perf stat output: the workload; the file's name if not given."""
    requested_ghz: Ghz | None = None
    """The frequency that was asked for."""
    nominal_ghz: Ghz | None = None
    """The fixed rate at which ref-cycles tick, in GHz."""
    labels: dict[str, str | bool] = {}
    """Further columns, such as `antagonist: true`."""

    @model_validator(mode="before")
    @classmethod
    def _bare_file(cls, given: object) -> object:
        is_download = isinstance(given, dict) and "url" in given
        if isinstance(given, str | InMemory) or is_download:
            return {"file": given}
        return given

    @property
    def source(self) -> Source:
        return [self.file] if isinstance(self.file, Download) else self.file

    @property
    def columns(self) -> dict[str, str | float]:
        """Return the columns to add to each of the file's runs."""
        columns: dict[str, str | float] = {}
        for name, value in self.labels.items():
            columns[name.lower()] = str(value).lower() if isinstance(value, bool) else value
        return columns | self.model_dump(include={"workload", "requested_ghz", "nominal_ghz"}, exclude_none=True)


def _at_commas(text: str) -> list[str]:
    return [name for name in text.split(",") if name.strip()]


class Cpi(Campaign):
    counts: Annotated[list[CountsFile], OneOrMore, Flag(metavar="COUNTS...", is_argument=True)] = []
    """Counts tables, perf stat's files or Prometheus exports, to analyse. In a config, also entries with labels."""
    by: Annotated[Names, Flag(metavar="COL,COL", split=_at_commas)] = []
    """The columns that keep runs apart; by default the workload, the host and every label that tells runs apart."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        measuring = sorted(set(self.model_dump(exclude_defaults=True)) - {"counts", "by"})
        if self.counts and measuring:
            raise ValueError(f"a study with counts measures nothing, so {measuring[0]} has no effect; remove one")
        return self

    @model_validator(mode="after")
    def _columns_are_free(self) -> Self:
        names = [name for command in self.commands.values() for name in command.scan]
        if taken := [name for name in [*names, *map(event_column, self.events)] if name in _RESULT_COLUMNS]:
            raise ValueError(f"the results have a column {taken[0]} already; give the parameter another name")
        return self

    @property
    def campaign(self) -> Campaign:
        return Campaign(**{name: getattr(self, name) for name in Campaign.model_fields})

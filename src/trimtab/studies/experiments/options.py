"""The options of an experiment: those of one measured command, and of the campaign around it."""

from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import create_model, model_validator

from trimtab.measure.settings.commands import SIZES, TAKEN_COLUMNS, Command
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.scans import OUT, REPEAT, refuse_unknown_fields, with_single_braces
from trimtab.studies.experiments.columns import is_an_end, own_columns

WORKLOAD = "the program"
"""Not the experiment's name, so that renaming it measures nothing."""
_OF_THE_CAMPAIGN = {
    **{key: key for key in ("repeats", "retries", "timeout_s", "seed", "series", "cpus", "cpu", "events", "energy")},
    **{key: key for key in ("antagonist", "levels", "pin_all_cpus", "settle_s", "write_command", "interval_ms")},
    "frequencies": "frequencies",
    "node_types": "nodes",
    "keep_build": "build",
}
"""The campaign's key for each of an experiment's. A command has a `nodes` and a `build` of its own."""


class _Experiment(Command):
    maximise: str | None = None
    """The metric or count by which the highest variant is best. Otherwise the shortest `elapsed_s` is."""
    minimise: str | None = None
    """The metric or count by which the lowest variant is best."""

    def _check_column(self, name: str) -> None:
        super()._check_column(name)
        is_parameter = name in self.scan
        own = own_columns(self.record, with_curves=is_parameter)
        if name in own or is_an_end(name, {*own, *TAKEN_COLUMNS, *self.metrics}):
            kind = "parameter" if is_parameter else "metric"
            raise ValueError(f"the results have a column {name} already; give the {kind} another name")

    def _check_fields(self) -> None:
        for key, texts in self.templates().items():
            for text in texts:
                refuse_unknown_fields(text, self._fields, key)
        super()._check_fields()

    @property
    def _fields(self) -> list[str]:
        return list(dict.fromkeys([*self.scan, *(SIZES if self.ranks or self.threads else ()), OUT, REPEAT]))

    @model_validator(mode="after")
    def _is_a_campaign(self) -> Self:
        if self.maximise and self.minimise:
            raise ValueError("give either maximise or minimise")
        Campaign.model_validate(self.campaign.model_dump())
        return self

    @property
    def command(self) -> Command:
        own = Command.model_construct(**{name: getattr(self, name) for name in Command.model_fields})
        return own.with_texts(lambda text: with_single_braces(text, self._fields))

    @property
    def campaign(self) -> Campaign:
        settings = {key: getattr(self, own) for own, key in _OF_THE_CAMPAIGN.items()}
        return Campaign.model_construct(commands={WORKLOAD: self.command}, **settings)


def _as_in_a_campaign(key: str) -> Any:
    field = Campaign.model_fields[key]
    # A sweep multiplies the runs, so an experiment has to ask for one.
    return Annotated[field.annotation, field], "none" if key == "frequencies" else field.default


if TYPE_CHECKING:
    Experiment = _Experiment
else:
    Experiment = create_model(
        "Experiment", __base__=_Experiment, **{own: _as_in_a_campaign(key) for own, key in _OF_THE_CAMPAIGN.items()}
    )

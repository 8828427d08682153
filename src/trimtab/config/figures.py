"""The config of a paper's figures."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, JsonValue

from trimtab.report.paper.declared import PLOT, SCRIPT, Declared
from trimtab.studies import all_studies
from trimtab.support.options import AnyCase

KINDS = [name for study in all_studies() for name in study.figure_names()]
_ALL_KINDS = [PLOT, SCRIPT, *KINDS]


def _known_kind(name: str) -> str:
    if name not in _ALL_KINDS:
        raise ValueError(f"the kinds of figure are {', '.join(_ALL_KINDS)}")
    return name


class Figure(Declared):
    kind: Annotated[str, AnyCase, AfterValidator(_known_kind), Field(json_schema_extra={"enum": list(_ALL_KINDS)})]
    """What to draw; docs/figures.md lists the kinds."""


class Member(BaseModel):
    """One of the results that `data` names."""

    key: str
    name: str
    study: str
    """The name in the config: its own, or its pattern's."""
    parts: dict[str, str] = {}


class PaperSettings(BaseModel):
    """The settings of the job of a figure or a table."""

    declared: JsonValue
    members: list[Member]

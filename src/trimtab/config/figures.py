"""The config of a paper's figures."""

from typing import Annotated

from pydantic import AfterValidator, Field

from trimtab.options import AnyCase
from trimtab.report.declared import Declared
from trimtab.studies import all_studies

KINDS = [name for study in all_studies() for name in study.figure_names()]


def _known_kind(name: str) -> str:
    if name not in KINDS:
        raise ValueError(f"the kinds of figure are {', '.join(KINDS)}")
    return name


class Figure(Declared):
    kind: Annotated[str, AnyCase, AfterValidator(_known_kind), Field(json_schema_extra={"enum": list(KINDS)})]
    """What to draw; docs/paper-figures.md lists the kinds."""

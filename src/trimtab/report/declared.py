"""A figure as the config declares it."""

from typing import Annotated, Literal

from pydantic import Field

from trimtab.options import AnyCase, OneOrMore, Section

Inches = Annotated[float, Field(ge=1.5, le=30)]


class Labels(Section):
    title: str | None = None
    """A title above the figure."""
    x: str | None = None
    """Replaces the label of the x axis."""
    y: str | None = None
    """Replaces the label of the y axis."""
    names: dict[str, str] = {}
    """Other words for names in legends, panel titles and ticks."""


class Declared(Section):
    kind: str
    """What to draw; docs/paper-figures.md lists the kinds."""
    data: str
    """The result to draw from, as `study/name`, such as `replay/stencil3d`."""
    select: dict[str, Annotated[list[str | bool], OneOrMore]] = {}
    """Keeps the rows of the figure's CSV whose column has one of the values."""
    labels: Labels = Labels()
    """Text to change."""
    width: Annotated[Literal["column", "page"], AnyCase] | Inches = "column"
    """`column` (3.4 in), `page` (7 in), or inches."""
    height: Inches | None = None
    """In inches; chosen from the content if not given."""
    formats: Annotated[list[Annotated[Literal["pdf", "svg", "png"], AnyCase]], OneOrMore, Field(min_length=1)] = ["pdf"]
    """The files to write."""

"""The options of a comparison."""

from typing import Annotated, Any, Self

from pydantic import field_validator, model_validator

from trimtab.support.options import Flag, Names, Section, TextOrInMemory


class Compare(Section):
    runs: Annotated[list[TextOrInMemory], Flag(metavar="RESULT...", is_argument=True)]
    """Two or more results of `imbalance`, or of `cpi`: folders, or in a config names. The list may stand alone."""
    groups: Annotated[Names, Flag("group", "TEXT")] = []
    """Such as `old` and `new`: results whose names hold one are repeats. Each group is compared with the first.

    If a group has runs of several sizes, each group gets its own scaling curve.
    """
    weak_scaling: bool = False
    """The problem grows in proportion to the number of ranks. Otherwise every run solves the same problem."""
    parts: dict[str, dict[str, str]] = {}
    """trimtab fills this in: for each result that a pattern made, the pattern's parts. They tell variants apart."""

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, given: Any) -> Any:
        return {"runs": given} if isinstance(given, list | tuple) else given

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        return {"anyOf": [{"type": "array", "items": {"type": "string"}}, handler(schema)]}

    @field_validator("runs")
    @classmethod
    def _two_or_more(cls, runs: list[TextOrInMemory]) -> list[TextOrInMemory]:
        if len(set(runs)) < 2:
            raise ValueError("name two or more different results to compare")
        return runs

    @model_validator(mode="after")
    def _groups_have_names(self) -> Self:
        if not all(self.groups):
            raise ValueError("name two or more different groups, none of them empty")
        return self

"""The options of a comparison."""

from typing import Annotated, Any

from pydantic import field_validator, model_validator

from trimtab.options import Flag, Section


class Compare(Section):
    runs: Annotated[list[str], Flag(metavar="RESULT...", is_argument=True)]
    """Two or more results of `imbalance`: their folders, or in a config their names. The list may stand alone."""

    @model_validator(mode="before")
    @classmethod
    def _bare_list(cls, given: Any) -> Any:
        return {"runs": given} if isinstance(given, list | tuple) else given

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Any:
        return {"anyOf": [{"type": "array", "items": {"type": "string"}}, handler(schema)]}

    @field_validator("runs")
    @classmethod
    def _two_or_more(cls, runs: list[str]) -> list[str]:
        if len(set(runs)) < 2:
            raise ValueError("name two or more different results to compare")
        return runs

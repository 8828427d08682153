"""What every part of the config shares: strictness, hints, and one message for what is wrong."""

import difflib
import hashlib
import re
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from trimtab.errors import InputError


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) or value is None else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


OneOrMore = BeforeValidator(_listed)
AnyCase = BeforeValidator(_lower)
Names = Annotated[list[str], OneOrMore]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        """Keys match in any letter case, and one with no value takes its default."""
        if not isinstance(given, dict):
            return {} if given is None else given
        values: dict[str, Any] = {}
        for key, value in given.items():
            name = str(key).strip().lower().replace("-", "_")
            if name not in cls.model_fields:
                close = difflib.get_close_matches(name, cls.model_fields, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
            if name in values:
                raise ValueError(f"the key {name!r} is given twice")
            values[name] = value
        return {name: value for name, value in values.items() if value is not None}

    @classmethod
    def checked(cls, given: Any, source: str) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            raise InputError(f"{source}: {explained(error)}") from None


def explained(error: ValidationError) -> str:
    causes: dict[str, list[str]] = {}
    for detail in error.errors():
        # Pydantic names each member of a union that it tried; users need only their own keys.
        keys = [str(key) for key in detail["loc"] if not _is_type_name(str(key))]
        cause = detail["msg"].removeprefix("Value error, ")
        if isinstance(detail["input"], str | int | float):
            cause += f" (it is {detail['input']!r})"
        causes.setdefault(".".join(keys), []).append(cause)
    return "; ".join(f"{place}: " * bool(place) + ", or ".join(dict.fromkeys(found)) for place, found in causes.items())


def _is_type_name(key: str) -> bool:
    return "[" in key or key.startswith("constrained-") or key in ("int", "float", "str", "bool")


def slug(name: str) -> str:
    """A file name that stands for `name` alone, whatever characters that holds."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "x"
    return f"{readable}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"

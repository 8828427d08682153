"""What the options of all studies share: strictness, hints, flags, and one message for what is wrong."""

import difflib
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self
from urllib.parse import unquote, urlsplit

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationError,
    WrapSerializer,
    WrapValidator,
    model_validator,
)

from trimtab.errors import InputError
from trimtab.support.masking import hidden, redacted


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
        """Refuse unknown keys. Keys match in any letter case, and one with no value takes its default."""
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

    def refuse(self, names: set[str], applies_to: str) -> None:
        """Raise if one of these options is given."""
        if given := list(self.model_dump(include=names, exclude_defaults=True)):
            raise InputError(f"the option {given[0].replace('_', '-')} applies to {applies_to} only")


class WithSecrets(Section):
    """Options that may hold secrets, under whichever key. They keep only the stand-ins."""

    @model_validator(mode="before")
    @classmethod
    def _hide_secrets(cls, given: Any) -> Any:
        return hidden(given)


def explained(error: ValidationError) -> str:
    causes: dict[str, list[str]] = {}
    for detail in error.errors():
        # Pydantic names each member of a union that it tried; users need only their own keys.
        keys = [str(key) for key in detail["loc"] if not _is_type_name(str(key))]
        cause = detail["msg"].removeprefix("Value error, ")
        if isinstance(detail["input"], str | int | float):
            cause += redacted(f" (it is {detail['input']!r})")
        causes.setdefault(".".join(keys), []).append(cause)
    sentences = []
    for place, found in causes.items():
        alternatives = ", or ".join(dict.fromkeys(found))
        sentences.append(f"{place}: {alternatives}" if place else alternatives)
    return "; ".join(sentences)


def _is_type_name(key: str) -> bool:
    return "[" in key or key.startswith("constrained-") or key in ("int", "float", "str", "bool")


def slug(name: str) -> str:
    """Return a file name that stands for `name` alone, whatever characters that holds."""
    if re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,59}", name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40] or "x"
    return f"{readable}-{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:8]}"


class Download(WithSecrets):
    url: Annotated[str, Field(pattern=r"^https?://")]
    """Where to fetch the file."""
    sha256: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$"), AnyCase]
    """Its checksum; any other content is refused."""

    @property
    def name(self) -> str:
        """Return the file's own name, by which formats are recognised, cut down to safe characters."""
        last = unquote(urlsplit(self.url).path).rpartition("/")[2]
        return re.sub(r"[^A-Za-z0-9._-]", "_", last).lstrip(".")[-100:] or "download"


class KeptByARun(Section):
    experiment: str
    """The experiment's name."""
    output: str | None = None
    """One of its `outputs`, or a file in one; its recording if not given."""
    select: dict[str, str] = {}
    """The values of the scan that pick one variant, and perhaps its `repeat`, `clock_level` or `machine`."""


@dataclass(frozen=True, eq=False)
class InMemory:
    """A data frame, result or function that the API was given, with the name that it has in messages and tables."""

    name: str
    value: Any

    def __str__(self) -> str:
        return self.name


TextOrInMemory = Annotated[
    str | InMemory,
    GetPydanticSchema(lambda _, schema_of: schema_of(str)),  # so the schema and the errors speak of text alone
    WrapValidator(lambda given, as_text: given if isinstance(given, InMemory) else as_text(given)),
    WrapSerializer(lambda given, as_text: given if isinstance(given, InMemory) else as_text(given)),
]
"""The type of an option that names a file, a result or a function, where the API also takes the thing itself."""
FileSource = str | list[Download] | KeptByARun
"""A path, the downloads that make up a file or a folder, or what a run of an experiment kept."""
Source = FileSource | InMemory


@dataclass(frozen=True)
class Flag:
    """How an option looks on the command line, where that is not its own name with dashes."""

    name: str | None = None
    metavar: str | None = None
    is_argument: bool = False
    split: Callable[[str], list[str]] | None = None
    """Splits a list that is given as one word. Any other list repeats its flag."""


def _of_an_experiment(given: Any, as_any_source: Callable[[Any], Any]) -> Any:
    """Choose by the key, so that an error speaks of that kind of source alone."""
    if isinstance(given, dict) and "experiment" in (str(key).strip().lower() for key in given):
        return KeptByARun.model_validate(given)
    return as_any_source(given)


class Traced(Section):
    trace: Annotated[
        TextOrInMemory | Annotated[list[Download], OneOrMore, Field(min_length=1)] | KeptByARun,
        WrapValidator(_of_an_experiment),
        Flag(metavar="TRACE", is_argument=True),
    ]
    """A file or folder. In a config, also a `url` and `sha256` or a list of those, or an `experiment`'s output."""
    format: Annotated[str | None, AnyCase, Flag(metavar="NAME")] = None
    """The trace's format, where it is not recognised."""

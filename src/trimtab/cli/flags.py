"""A command's flags, made from its study's options, so that the command and the config cannot drift apart."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Annotated, Any, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from trimtab.cli.shared import OPTIONS
from trimtab.config.yaml_text import parse_yaml
from trimtab.support.options import Flag, Section

_KEYWORD = inspect.Parameter.KEYWORD_ONLY


def with_flags(
    model: type[Section], without: Collection[str], action: Callable[..., None], defaults: Mapping[str, str]
) -> Callable[..., None]:
    """Return a function for typer that calls `action(given, **own)`; `own` are the action's further parameters.

    The values in `given` are text, as in a config, and the model types and checks them.
    """
    fields = {name: field for name, field in model.model_fields.items() if name not in without}

    def command(**values: Any) -> None:
        texts = {name: values.pop(name) for name in fields}
        given = {name: _parsed(text, fields[name]) for name, text in texts.items() if text not in (None, False)}
        action({**defaults, **given}, **values)

    _, *own = inspect.signature(action).parameters.values()
    parameters = [_parameter(name, field, defaults.get(name, field.default)) for name, field in fields.items()]
    parameters += [parameter.replace(kind=_KEYWORD) for parameter in own]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _flag(field: FieldInfo) -> Flag:
    return next((extra for extra in field.metadata if isinstance(extra, Flag)), Flag())


def _types(annotation: Any) -> Iterator[Any]:
    """Yield every type that the annotation mentions."""
    yield get_origin(annotation) or annotation
    for part in get_args(annotation):
        yield from _types(part)


def _given_as(field: FieldInfo) -> Any:
    if field.annotation is bool:
        return bool
    flag = _flag(field)
    if flag.is_argument:
        repeats = get_origin(field.annotation) is list
    else:
        repeats = list in _types(field.annotation) and flag.split is None
    return list[str] if repeats else str


def _help(field: FieldInfo, default: object) -> str:
    text = (field.description or "").replace("`", "")
    if field.is_required() or default in (None, False, [], {}):
        return text
    shown = ", ".join(map(str, default)) if isinstance(default, list) else default
    return f"{text}  [default: {shown}]"


def _metavar(field: FieldInfo) -> str:
    if stated := _flag(field).metavar:
        return stated
    return "N" if int in _types(field.annotation) else "X"


def _parameter(name: str, field: FieldInfo, default: object) -> inspect.Parameter:
    flag = _flag(field)
    kind = _given_as(field)
    help_text = _help(field, default)
    if flag.is_argument:
        return inspect.Parameter(
            name, _KEYWORD, annotation=Annotated[kind, typer.Argument(metavar=flag.metavar, help=help_text)]
        )
    metavar = None if kind is bool else _metavar(field)
    option = typer.Option(f"--{flag.name or name.replace('_', '-')}", metavar=metavar, help=help_text)
    if field.is_required():
        return inspect.Parameter(name, _KEYWORD, annotation=Annotated[kind, option])
    absent = False if kind is bool else None
    return inspect.Parameter(name, _KEYWORD, default=absent, annotation=Annotated[kind | None, option])


def _parsed(text: Any, field: FieldInfo) -> Any:
    flag = _flag(field)
    if flag.split:
        return flag.split(text)
    holds_sections = any(inspect.isclass(kind) and issubclass(kind, Section) for kind in _types(field.annotation))
    if flag.is_argument or not holds_sections:
        return text
    # A section is written as in a config: {ghz: 2, pes: [0, 1]}.
    if isinstance(text, list):
        return [parse_yaml(word, OPTIONS) for word in text]
    return parse_yaml(text, OPTIONS)

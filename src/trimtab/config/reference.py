"""The reference and the JSON schema, from the models. `python -m trimtab.config.reference` rewrites both."""

import inspect
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from trimtab.config.root import Config
from trimtab.support.options import Section

_HEAD = """# Config reference

<!-- Generated from the options in src/trimtab by `python -m trimtab.config.reference`. -->

The workflow reads the file given with `--configfile`, or else `config/config.yaml` in the working folder,
or else the packaged example. It never merges your file with the example. Paths are relative to the working
folder. Keys match in any letter case, an unknown key is an error, and one value may stand for a list of one.
A study's results go to `results/<study>/<name>/`; a name with other characters than letters, digits, `_` and
`-` gets a safe folder name there. `schema.json` serves editors.
"""


def _nested(annotation: Any, place: str) -> Iterator[tuple[type[Section], str]]:
    """Yield the sections that a key can hold, each with how its place is written."""
    if inspect.isclass(annotation) and issubclass(annotation, Section):
        yield annotation, place
        for name, field in annotation.model_fields.items():
            yield from _nested(field.annotation, f"{place}.{name}" if place else name)
        return
    suffixes: dict[Any, str] = {dict: ".<name>", list: "[]"}
    for part in get_args(annotation):
        yield from _nested(part, place + suffixes.get(get_origin(annotation), ""))


def _sections() -> dict[str, type[Section]]:
    places: dict[type[Section], list[str]] = {}
    for model, place in _nested(Config, ""):
        places.setdefault(model, []).append(f"`{place}`" if place else "Top level")
    return {", ".join(names[:2]) + (" and the like" if names[2:] else ""): model for model, names in places.items()}


def markdown() -> str:
    lines = [_HEAD]
    for title, model in _sections().items():
        lines += [f"## {title}", "", "| Key | Default | Meaning |", "|---|---|---|"]
        for name, field in model.model_fields.items():
            lines.append(f"| `{name}` | {_default(field)} | {field.description} |")
        lines.append("")
    return "\n".join(lines)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, [], {}) or isinstance(field.default, Section):
        return ""
    return f"`{json.dumps(field.default)}`".replace('"', "")


def schema() -> str:
    return json.dumps(Config.model_json_schema(), indent=1) + "\n"


if __name__ == "__main__":
    Path("config/README.md").write_text(markdown())
    Path("config/schema.json").write_text(schema())

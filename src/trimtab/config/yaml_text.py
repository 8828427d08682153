"""Reading YAML with every value left as text, for the options to type."""

import re
from pathlib import Path
from typing import Any

import yaml

from trimtab.errors import InputError
from trimtab.readers.uses import Use, read_for, refuse_other_use
from trimtab.storage.files import reading

MAX_CONFIG_BYTES = 1 << 20
MAX_CONFIG_VALUES = 1_000_000
"""The limit with each alias counted as what it stands for, since a few lines of aliases can stand for billions."""


class _TextLoader(yaml.BaseLoader):
    """Leaves every scalar as text for the models to type, so that a name such as 007 or NO stays itself."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return None if node.style is None and node.value in ("", "~", "null") else node.value
        return super().construct_object(node, deep)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = str(key_node.value)
            value = self.construct_object(value_node, deep=True)
            if key in own:
                raise yaml.MarkedYAMLError(problem=f"the key {key!r} is given twice", problem_mark=key_node.start_mark)
            if key == "<<" and isinstance(value, dict):
                merged |= value
            else:
                own[key] = value
        return merged | own


def _hint(text: str, line: int) -> str:
    """Return advice on a tab or no-break space, which editors hide. The parser may stumble only on the next line."""
    lines = text.split("\n")[max(0, line - 2) : line]
    if any(re.match(r" *\t", each) for each in lines):
        return "; indent with spaces, not tabs"
    if any("\xa0" in each for each in lines):
        return "; this line or the one above holds a no-break space, so type its spaces again"
    return ""


def parse_yaml(text: str, source: str) -> Any:
    try:
        content = yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}, line {line}: {error.problem}{_hint(text, line)}") from None
    except RecursionError:
        raise InputError(f"{source}: nested too deeply to be read as YAML") from None
    except yaml.YAMLError as error:
        raise InputError(f"{source}: cannot be read as YAML: {error}") from None
    _refuse_too_many_values(content, source)
    return content


def _refuse_too_many_values(content: Any, source: str) -> None:
    count = 0
    waiting = [content]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
            count += len(value)
        if count > MAX_CONFIG_VALUES:
            raise InputError(f"{source}: its aliases stand for more than {MAX_CONFIG_VALUES:,} values, the limit")


def read_yaml(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".json":  # JSON is YAML too, so a trace would only seem to have unknown keys
        refuse_other_use(Use.CONFIG, path)
    with read_for(Use.CONFIG, path), reading(path):
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: larger than {MAX_CONFIG_BYTES >> 20} MiB, the limit for a config")
        content = parse_yaml(path.read_text(encoding="utf-8-sig"), str(path))
        if not isinstance(content, dict | None):
            raise InputError(f"{path}: a config is a mapping of keys such as cpi, replay and imbalance")
    return content or {}

"""Reading YAML with every value left as text, for the options to type."""

from pathlib import Path
from typing import Any

import yaml

from trimtab.errors import InputError
from trimtab.readers.files import reading
from trimtab.readers.uses import Use, read_for, refuse_other_use

MAX_CONFIG_BYTES = 1 << 20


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
            key, value = str(key_node.value), self.construct_object(value_node, deep=True)
            if key in own:
                raise yaml.MarkedYAMLError(problem=f"the key {key!r} is given twice", problem_mark=key_node.start_mark)
            if key == "<<" and isinstance(value, dict):
                merged |= value
            else:
                own[key] = value
        return merged | own


def parse_yaml(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{source}, line {line}: {error.problem}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{source}: cannot be read as YAML: {error}") from None


def read_yaml(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".json":  # JSON is YAML too, so a trace would only seem to have unknown keys
        refuse_other_use(Use.CONFIG, path)
    with read_for(Use.CONFIG, path):
        return _mapping_in(path)


def _mapping_in(path: Path) -> dict[str, Any]:
    with reading(path):
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: larger than {MAX_CONFIG_BYTES >> 20} MiB, the limit for a config")
        content = parse_yaml(path.read_text(encoding="utf-8-sig"), str(path))
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: a config is a mapping of keys such as cpi, replay and imbalance")
    return content or {}

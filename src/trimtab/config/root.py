"""The whole config, and reading it from a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import Field, model_validator

from trimtab.config.base import Section
from trimtab.config.figures import Figure
from trimtab.config.measuring import Clocks, Cpi
from trimtab.config.studies import Alibaba, FittedShare, FrequencyReplay, Imbalance, Replay
from trimtab.errors import InputError

STUDIES = ("cpi", "clocks", "replay", "frequency", "imbalance", "compare", "alibaba")
MAX_CONFIG_BYTES = 1 << 20


class Config(Section):
    title: str = "trimtab report"
    """The title of the report."""
    measure: bool = True
    """If false, nothing is measured, and a record that `measurements/` lacks is an error."""
    cpi: dict[str, Cpi] = {}
    """CPI studies, by name."""
    clocks: dict[str, Clocks] = {}
    """Clock checks, by name."""
    replay: dict[str, Replay] = {}
    """Load-balancing traces to replay, by name."""
    frequency: dict[str, FrequencyReplay] = {}
    """Frequency-aware replays, by name."""
    imbalance: dict[str, Imbalance] = {}
    """Task traces to analyse, by name."""
    compare: dict[str, Annotated[list[str], Field(min_length=2)]] = {}
    """Lists of `imbalance` studies to set side by side, by name."""
    alibaba: dict[str, Alibaba] = {}
    """Studies of Alibaba's v2018 cluster trace, by name."""
    figures: dict[str, Figure] = {}
    """A paper's figures, by name."""

    def results(self) -> Iterator[tuple[str, str]]:
        """The study and name of every result."""
        for study in STUDIES:
            for name, settings in getattr(self, study).items():
                yield study, name
                if study == "alibaba" and settings.replay:
                    yield "alibaba-replay", name

    @model_validator(mode="after")
    def _references_exist(self) -> Self:
        known = [f"{study}/{name}" for study, name in self.results()]
        wanted = [(f"figures.{name}.data", figure.data) for name, figure in self.figures.items()]
        wanted += [(f"compare.{name}", f"imbalance/{run}") for name, runs in self.compare.items() for run in runs]
        for name, study in self.frequency.items():
            if isinstance(study.stall_share, FittedShare):
                wanted.append((f"frequency.{name}.stall_share", f"cpi/{study.stall_share.cpi}"))
        for place, result in wanted:
            if result not in known:
                raise ValueError(f"{place}: there is no {result}; the config has {', '.join(known) or 'no study'}")
        if not known:
            raise ValueError(f"it lists no study; add one under {', '.join(STUDIES)}")
        return self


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


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_CONFIG_BYTES:
            raise InputError(f"{path}: larger than {MAX_CONFIG_BYTES >> 20} MiB, the limit for a config")
        content = yaml.load(path.read_text(encoding="utf-8-sig"), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{path}, line {line}: {error.problem}") from None
    except (OSError, UnicodeDecodeError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: cannot be read as UTF-8 YAML: {error}") from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: a config is a mapping of keys such as {', '.join(STUDIES)}")
    return content or {}

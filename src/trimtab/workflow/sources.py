"""Which config a run uses, and which files it names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from trimtab.config.root import Config
from trimtab.config.yaml_text import read_yaml
from trimtab.errors import InputError
from trimtab.options import Download
from trimtab.workflow.bundle import BUNDLE, LOCAL_CONFIG


def load_config(files: Sequence[Path], overrides: Mapping[str, Any]) -> tuple[Config, Path]:
    """The config, and the folder that its paths are relative to. The example is used only if there is no other."""
    base = Path.cwd() if files or LOCAL_CONFIG.exists() else BUNDLE
    files = files or [base / LOCAL_CONFIG]
    content = reduce(_merged, [*map(read_yaml, files), overrides])
    return Config.checked(content, ", ".join(map(str, files))), base


def _merged(below: Any, above: Any) -> Any:
    if not isinstance(below, Mapping) or not isinstance(above, Mapping):
        return above
    return {**below, **{key: _merged(below.get(key), value) for key, value in above.items()}}


def named_inputs(config: Config) -> Iterator[tuple[str, str | list[Download]]]:
    """Each path or download, with its place in the config."""
    for study in ("replay", "frequency", "imbalance", "alibaba"):
        for name, settings in getattr(config, study).items():
            yield f"{study}.{name}.trace", settings.trace
            if getattr(settings, "roster", None):
                yield f"{study}.{name}.roster", settings.roster
    for name, cpi in config.cpi.items():
        for counts in cpi.counts:
            yield f"cpi.{name}.counts", counts.source


def local_path(base: Path, name: str) -> Path:
    return base / Path(name).expanduser()


def check_inputs(config: Config, base: Path) -> None:
    for place, source in named_inputs(config):
        if isinstance(source, str) and not local_path(base, source).exists():
            raise InputError(f"{place}: {source} does not exist (paths are relative to {base})")


def files_of(path: Path) -> list[Path]:
    """Every file that reading the trace at `path` may open."""
    if path.is_dir():
        return sorted(file for file in path.rglob("*") if file.is_file() and not _is_hidden(file, path))
    # One vt rank's file, or an OTF2 anchor, stands for the others of its run.
    if run := re.fullmatch(r"(.+?)(\.[0-9]+\.json(\.br)?|\.otf2)", path.name):
        others = [other for other in path.parent.iterdir() if (other.name + ".").startswith(run[1] + ".")]
        return sorted(file for other in others for file in (files_of(other) if other.is_dir() else [other]))
    return [path]


def _is_hidden(file: Path, top: Path) -> bool:
    """Hidden files, and the workflow's own where a trace lies in the working folder."""
    ours = any(
        file.is_relative_to(Path.cwd() / name)
        for name in ("results", "measurements")
        if not top.is_relative_to(Path.cwd() / name)
    )
    return ours or any(part.startswith(".") for part in file.relative_to(top).parts)

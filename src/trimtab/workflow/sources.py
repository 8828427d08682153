"""Which config a run uses, and which files it names."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

from trimtab.config.patterns import expanded
from trimtab.config.root import Config
from trimtab.config.yaml_text import read_yaml
from trimtab.errors import InputError
from trimtab.storage.folders import SUMMARY, files_under
from trimtab.workflow.bundle import BUNDLE, LOCAL_CONFIG, STORE
from trimtab.workflow.layout import Layout, located

_STANDS_FOR_ITS_RUN = re.compile(r"(?P<run>.+?)(\.[0-9]+\.json(\.br)?|\.otf2|\.prv(\.gz)?)", re.IGNORECASE)
"""One vt rank's file, an OTF2 anchor, or a Paraver trace's records."""
_READ_BESIDE = {"objects": ("pes.", "comm.", "phases."), "tasks": ("messages.", "processes.", "threads.")}


def load_config(files: Sequence[Path], overrides: Mapping[str, Any]) -> tuple[Config, Path]:
    """Return the config, and the folder that its paths are relative to. With no other config, that is the example."""
    base = Path.cwd() if files or LOCAL_CONFIG.exists() else BUNDLE
    files = files or [base / LOCAL_CONFIG]
    content = reduce(_merged, [*map(read_yaml, files), overrides])
    return Config.checked(expanded(content, base), ", ".join(map(str, files))), base


def _merged(below: Any, above: Any) -> Any:
    if not isinstance(below, Mapping) or not isinstance(above, Mapping):
        return above
    return {**below, **{key: _merged(below.get(key), value) for key, value in above.items()}}


def check_inputs(config: Config, layout: Layout, will_be_made: Callable[[Path], bool]) -> None:
    for place, _, need in config.needs():
        for option, source in need.sources():
            if isinstance(source, str) and not ((path := layout.path_of(source)).exists() or will_be_made(path)):
                raise InputError(f"{place}.{option}: {source} does not exist (paths are relative to {layout.base})")
    for name, figure in config.figures.items():
        if figure.script_file and not ((path := layout.path_of(figure.script_file)).is_file() or will_be_made(path)):
            place = f"figures.{name}.script"
            raise InputError(f"{place}: {figure.script_file} does not exist (paths are relative to {layout.base})")


def require_made(sources: Sequence[str]) -> None:
    """Raise for a source that was to be made before its job, and was not."""
    for name in sources:
        if not located(name).exists():
            raise InputError(
                f"{name} does not exist, and nothing in this run wrote it. Check its name. A command whose records "
                "are reused does not run, so restore the file, or set a new `series` to measure again"
            )


def listing(path: Path, results: Path) -> list[str]:
    """Return the files among which a reader of `path` chooses, by name.

    Asking the reader would import pandas, which a run with nothing to do has no time for.
    """
    if path.is_dir():
        return _names(path, files_under(path), results)
    if (match := _STANDS_FOR_ITS_RUN.fullmatch(path.name)) and path.parent.is_dir():
        beside = [other for other in path.parent.iterdir() if f"{other.name}.".startswith(f"{match['run']}.")]
        return _names(path.parent, [file for other in beside for file in files_under(other)], results)
    if (tables := _READ_BESIDE.get(path.name.lower().partition(".")[0])) and path.exists():
        beside = [file for file in path.parent.iterdir() if file.name.lower().startswith((*tables, SUMMARY))]
        return _names(path.parent, [path, *beside], results)
    return [path.name] if path.exists() else []


def _names(folder: Path, files: Sequence[Path], results: Path) -> list[str]:
    """Return the files' sorted names, without the workflow's own where a trace lies in the working folder."""
    ours = [own.absolute() for own in (results, STORE) if not folder.absolute().is_relative_to(own.absolute())]
    theirs = [file for file in files if not any(map(file.absolute().is_relative_to, ours))]
    return sorted(str(file.relative_to(folder)) for file in theirs)

"""Studies whose trace is a pattern, which stand for a study of each matching file.

A file that a measured command is about to write matches too, where the command tells its name.
"""

import glob
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from trimtab.config.named_paths import possible_outputs, programs_of
from trimtab.errors import InputError
from trimtab.measure.settings.commands import Command
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.scans import filled_in
from trimtab.studies import all_studies
from trimtab.studies.needs import Records
from trimtab.support.names import natural_key
from trimtab.support.options import Traced

_WILDCARD = re.compile(r"\{([^\W\d]\w*)\}|\*+")
_EXTENSIONS = re.compile(r"(?<=.)(\.[A-Za-z][A-Za-z0-9]*)+$")
_ADDED_COLUMNS = ("study", "result")
Parts = dict[str, str]


@dataclass(frozen=True)
class _Match:
    name: str
    path: str
    parts: Parts


def expanded(content: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """Return the config as if each match had been listed. What is malformed is left for the options to explain."""
    config = dict(content)
    patterns: dict[str, dict[str, Parts]] = {}
    named = cache(lambda: _named_by_commands(content))
    for study in all_studies():
        key = _as_written(study.key, config)
        if issubclass(study.options, Traced) and isinstance(config.get(key), Mapping):
            config[key], found = _expanded_studies(study.key, config[key], base, named)
            patterns |= found
    if not patterns:
        return config
    if _as_written("patterns", config) in config:
        raise InputError("patterns: trimtab fills this key in; remove it")
    key = _as_written("compare", config)
    if isinstance(config.get(key), Mapping):
        config[key] = {name: _with_matches(options, patterns) for name, options in config[key].items()}
    return config | {"patterns": patterns}


def _as_written(key: str, section: Mapping[str, Any]) -> str:
    return next((given for given in section if str(given).strip().lower() == key), key)


def _expanded_studies(
    key: str, listed: Mapping[str, Any], base: Path, named: Callable[[], set[Path]]
) -> tuple[dict[str, Any], dict[str, dict[str, Parts]]]:
    studies: dict[str, Any] = {}
    patterns = {}
    for name, options in listed.items():
        trace_key = _as_written("trace", options) if isinstance(options, Mapping) else None
        if trace_key is None or not _is_pattern(options.get(trace_key), base):
            studies[name] = options
            continue
        to_come = named()
        try:
            matches = _matches(str(name), options[trace_key], base, to_come)
        except InputError as error:
            raise InputError(f"{key}.{name}.trace: {error}") from None
        for match in matches:
            if match.name in studies or (match.name in listed and match.name != name):
                raise InputError(
                    f"{key}.{name}.trace: {match.path} would be named {match.name}, like another study; "
                    "rename one, or write {name} for each *"
                )
            studies[match.name] = {**options, trace_key: match.path}
        patterns[f"{key}/{name}"] = {match.name: match.parts for match in matches}
    return studies, patterns


def _is_pattern(trace: object, base: Path) -> bool:
    if not isinstance(trace, str) or not _WILDCARD.search(trace):
        return False
    return not os.path.lexists(base / Path(trace).expanduser())


def _matches(study: str, written: str, base: Path, named: set[Path]) -> list[_Match]:
    pattern = str(Path(written).expanduser())
    literals = _WILDCARD.split(pattern)[::2]
    expression = _expression(pattern)
    paths = glob.glob("*".join(map(glob.escape, literals)), root_dir=base)  # noqa: PTH207, as it skips hidden files
    # A folder that a command has filled without such a file is no trace's.
    paths += _foreseen(pattern, base, {path for path in named if not paths or _is_unwritten(path)})
    fixed_folder = literals[0].rpartition("/")[0]
    matches = []
    for path in sorted(set(paths), key=natural_key):
        if found := expression.fullmatch(path):
            if "*" in pattern:
                name = _EXTENSIONS.sub("", path.removeprefix(fixed_folder).lstrip("/")).replace("/", "-")
            else:
                name = "-".join([study, *found.groupdict().values()])
            matches.append(_Match(name, path, found.groupdict()))
    if not matches:
        raise InputError(f"{written} is no file, and as a pattern it matches nothing (paths are relative to {base})")
    return matches


def _named_by_commands(content: Mapping[str, Any]) -> set[Path]:
    if content.get(_as_written("measure", content)) is False:
        return set()
    named: set[Path] = set()
    for study in all_studies():
        listed = content.get(_as_written(study.key, content))
        if not issubclass(study.options, Campaign | Command) or not isinstance(listed, Mapping):
            continue
        for name, given in listed.items():
            for need in study.needs(study.options.checked(given, f"{study.key}.{name}")).values():
                if isinstance(need, Records) and isinstance(need.settings, Campaign):
                    named |= possible_outputs(programs_of(need.settings))
    return named


def _is_unwritten(path: Path) -> bool:
    return not os.path.lexists(path) or (path.is_dir() and not any(path.iterdir()))


def _foreseen(pattern: str, base: Path, named: set[Path]) -> Iterator[str]:
    """Yield the match for each named path that is one, or that is its folder and leaves no part open."""
    steps = Path(pattern).parts
    names = [str(path) if Path(pattern).is_absolute() else os.path.relpath(path, base) for path in named]
    for depth in range(1, len(steps) + 1):
        head, rest = str(Path(*steps[:depth])), "/".join(steps[depth:])
        is_known = set(_WILDCARD.findall(rest)) <= set(_WILDCARD.findall(head)) - {""}
        if is_known and _WILDCARD.sub("", head).strip("/"):  # or else every word of a command would match
            for found in filter(None, map(_expression(head).fullmatch, names)):
                if not rest or not os.path.isfile(base / found[0]):  # noqa: PTH113, as a word may be too long for a name
                    yield str(Path(found[0], filled_in(rest, found.groupdict())))


def _expression(pattern: str) -> re.Pattern[str]:
    """Compile a pattern. A part takes as little as it can, and one that occurs twice must be the same both times."""
    pieces = _WILDCARD.split(pattern)
    expression = re.escape(pieces[0])
    seen = set()
    for part, literal in zip(pieces[1::2], pieces[2::2], strict=True):
        if part in _ADDED_COLUMNS:
            raise InputError(f"{{{part}}} is a column that trimtab adds itself; give that part another name")
        if part is None:
            expression += "[^/]*"
        elif part in seen:
            expression += f"(?P={part})"
        else:
            expression += f"(?P<{part}>[^/]+?)"
        seen.add(part)
        expression += re.escape(literal)
    return re.compile(expression)


def _with_matches(comparison: Any, patterns: Mapping[str, Mapping[str, Parts]]) -> Any:
    options = comparison if isinstance(comparison, Mapping) else {"runs": comparison}
    key = _as_written("runs", options)
    names = [options[key]] if isinstance(options.get(key), str) else options.get(key)
    if not isinstance(names, list | tuple):
        return comparison
    runs = [match for name in names for match in patterns.get(f"imbalance/{name}", [name])]
    parts = {
        match: {"study": pattern.removeprefix("imbalance/"), **own}
        for pattern, matches in patterns.items()
        for match, own in matches.items()
        if own and pattern.startswith("imbalance/") and match in runs
    }
    return {**options, key: runs} | ({"parts": parts} if parts else {})

"""Keeping secrets out of all that trimtab writes.

As options are checked, each secret gives way to a stand-in, and its value stays in this module. So no dump, digest,
record or message can hold it. `revealed` puts it back where a program starts, and `redacted` takes it out of output.
"""

import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from typing import Any

from trimtab.errors import HostError
from trimtab.support.secret_rules import (
    TOKEN_SHAPES,
    Span,
    is_secret,
    spans_in_a_variable,
    spans_in_text,
    spans_in_words,
)

MASKED = "MASKED"
STAND_IN = re.compile(rf"{MASKED}-[0-9a-f]{{10}}")
_FROM_THE_ENVIRONMENT = re.compile(r"(?<!\$)\{env:([A-Za-z_][A-Za-z0-9_]*)\}")
_DECLARED = re.compile(r"(?<!\$)\{secret:([^}]+)\}")
_PLACEHOLDER = re.compile(f"{STAND_IN.pattern}|{_FROM_THE_ENVIRONMENT.pattern}")
_BY_NAME = ("env", "scan")
"""The keys under which the user names the values."""
_PATHS = ("cwd", "inputs", "ignore", "stdin", "outputs", "metrics")
_HANDED_OVER = "TRIMTAB_SECRETS"
_SHORTEST_ECHO = 4
UNMISTAKABLE = 12
"""A value of this length is a secret even within a longer word."""

_values: dict[str, str] = {}
"""By stand-in."""
_variables: set[str] = set()
"""Those that options take from the environment."""


@cache
def fingerprint(value: str) -> str:
    """Return a digest that is the same on every machine, and costs 128 MiB and some tenths of a second for a guess."""
    data = value.encode(errors="backslashreplace")
    return hashlib.scrypt(data, salt=b"trimtab stand-in", n=1 << 17, r=8, p=1, maxmem=1 << 28, dklen=5).hex()


def _stand_in(value: str) -> str:
    name = f"{MASKED}-{fingerprint(value)}"
    _values[name] = value
    return name


def map_texts(tree: Any, change: Callable[[str], str]) -> Any:
    """Return nested lists and mappings with each text changed, but for the keys."""
    if isinstance(tree, Mapping):
        return {key: map_texts(value, change) for key, value in tree.items()}
    if isinstance(tree, list | tuple):
        return [map_texts(item, change) for item in tree]
    return change(tree) if isinstance(tree, str) else tree


def hidden(given: Any) -> Any:
    """Return options as the user gave them, with a stand-in for each secret. Any list is taken as a command."""
    hiding = _Hiding()
    tree = map_texts(_with_bare_braces_as_text(given), hiding.declared)
    _variables.update(variables_in(tree))
    if isinstance(tree, Mapping):
        scans = [value for key, value in tree.items() if _key(key) == "scan" and isinstance(value, Mapping)]
        hiding.parameters = {str(name) for scan in scans for name in scan}
    # The second pass has learnt which parameters and values are secret.
    return hiding.within(hiding.within(tree))


def _key(key: object) -> str:
    return str(key).strip().lower()


def _with_bare_braces_as_text(tree: Any) -> Any:
    """YAML reads `{env:NAME}` without quotes as a mapping."""
    if isinstance(tree, list | tuple):
        return [_with_bare_braces_as_text(item) for item in tree]
    if not isinstance(tree, Mapping):
        return tree
    if list(tree.values()) == [None] and str(*tree).startswith(("env:", "secret:")):
        return f"{{{str(*tree)}}}"
    return {key: _with_bare_braces_as_text(value) for key, value in tree.items()}


class _Hiding:
    def __init__(self) -> None:
        self.parameters: set[str] = set()
        self._secret_parameters: set[str] = set()
        self._found: set[str] = set()

    def declared(self, text: str) -> str:
        return _DECLARED.sub(lambda found: self._hide(found[1]), text)

    def within(self, tree: Any, key: str = "") -> Any:
        if key in _PATHS:
            return tree
        if isinstance(tree, Mapping) and key in _BY_NAME:
            return {name: self._named(str(name), value, key) for name, value in tree.items()}
        if isinstance(tree, Mapping):
            return {name: self.within(value, _key(name)) for name, value in tree.items()}
        if isinstance(tree, list | tuple):
            words = [str(word) if _is_word(word) else "" for word in tree]
            return [
                self._without(item, spans, may_repeat=at > 0) if _is_word(item) else self.within(item)
                for at, (item, spans) in enumerate(zip(tree, spans_in_words(words), strict=True))
            ]
        return self._without(tree, spans_in_text(tree), may_repeat=False) if isinstance(tree, str) else tree

    def _named(self, name: str, value: Any, key: str) -> Any:
        if isinstance(value, list):
            return [self._named(name, item, key) for item in value]
        if not _is_word(value):
            return value
        text = str(value)
        if key == "env":
            return self._without(value, spans_in_a_variable(name, text))
        is_whole = is_secret(name, text) or (name in self._secret_parameters and is_secret("token", text))
        return self._without(value, [(0, len(text))] if is_whole else next(spans_in_words([text])))

    def _without(self, word: Any, spans: list[Span], may_repeat: bool = True) -> Any:
        text = str(word)
        if may_repeat:  # a server's password is also its client's, under whatever flag
            spans = [*spans, *_echoes(text, self._found)]
        return _replaced(text, spans, self._around_placeholders) if spans else word

    def _around_placeholders(self, secret: str) -> str:
        fields = {f"{{{name}}}": name for name in self.parameters}
        self._secret_parameters |= {name for field, name in fields.items() if field in secret}
        kept = re.compile("|".join([_PLACEHOLDER.pattern, *map(re.escape, fields)]))
        return _replaced(secret, _between(kept, secret), self._hide)

    def _hide(self, value: str) -> str:
        self._found.add(value)
        return _stand_in(value)


def _is_word(value: object) -> bool:
    return isinstance(value, str | int | float)


def _between(pattern: re.Pattern[str], text: str) -> list[Span]:
    edges = [0, *(edge for found in pattern.finditer(text) for edge in found.span()), len(text)]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def _replaced(text: str, spans: Iterable[Span], replacement: Callable[[str], str]) -> str:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start < joined[-1][1]:
            start, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((start, end))
    pieces = []
    done = 0
    for start, end in joined:
        pieces += [text[done:start], replacement(text[start:end])]
        done = end
    return "".join([*pieces, text[done:]])


def _echoes(text: str, values: Iterable[str]) -> Iterator[Span]:
    """Yield where these values occur. A short one counts only as a word, and a short number may be a measurement."""
    for value in values:
        if len(value) >= _SHORTEST_ECHO and value in text and not re.fullmatch(r"[\d.]{1,5}|true|false|null", value):
            pattern = re.escape(value)
            if len(value) < UNMISTAKABLE:
                pattern = rf"(?<![\w./-]){pattern}(?![\w/-]|\.\w)"
            if re.fullmatch(r"[\d.]+", value):  # a program's JSON must stay whole
                pattern += r"(?!\d*\s*[,}\]])"
            yield from (found.span() for found in re.finditer(pattern, text))


def variables_in(tree: Any) -> list[str]:
    """Return the variables that these options take from the environment."""
    return sorted(set(_FROM_THE_ENVIRONMENT.findall(json.dumps(tree, default=str))))


def has_placeholder(text: str) -> bool:
    return bool(_PLACEHOLDER.search(text))


def revealed(text: str) -> str:
    """Return a word as a program or a server must get it. Never store or print that."""

    def value(found: re.Match[str]) -> str:
        if variable := found[1]:
            if variable not in os.environ:
                raise HostError(f"the variable {variable} is not set, and {found[0]} takes its value")
            return os.environ[variable]
        if found[0] not in _values:
            raise HostError(f"{found[0]} stands for a secret that is not here; write the value or {{env:NAME}} for it")
        return _values[found[0]]

    return _PLACEHOLDER.sub(value, text)


def known_values() -> dict[str, str]:
    """Return what stands for each secret that this process knows, by its value. A program also inherits some."""
    inherited = {value: MASKED for name, value in os.environ.items() if len(value) >= 8 and is_secret(name, value)}
    return inherited | _placeholders()


def _placeholders() -> dict[str, str]:
    taken = {os.environ[name]: f"{{env:{name}}}" for name in sorted(_variables) if os.environ.get(name)}
    return taken | {value: name for name, value in _values.items()}


def concealed(path: str) -> str:
    """Return a path with a placeholder for each value that is part of it. `revealed` undoes that."""
    for value, placeholder in _placeholders().items():
        if len(value) >= UNMISTAKABLE:
            path = path.replace(value, placeholder)
        elif len(value) >= _SHORTEST_ECHO:
            path = re.sub(rf"(?<![^/]){re.escape(value)}(?![^/])", placeholder, path)
    return path


def without_known_secrets(text: str) -> str:
    """Return a program's data without the known secrets and the shapes of tokens. The other rules would spoil data."""
    known = known_values()
    known |= {json.dumps(value)[1:-1]: name for value, name in known.items()}
    text = _replaced(text, _echoes(text, known), lambda value: known.get(value, MASKED))
    return TOKEN_SHAPES.sub(MASKED, text)


def redacted(text: str) -> str:
    """Return output or a message without the known secrets, or anything else that the rules take for one."""
    if not text:
        return text
    text = without_known_secrets(_DECLARED.sub(MASKED, text))
    return _replaced(text, spans_in_text(text), lambda v: v if _PLACEHOLDER.fullmatch(v.rstrip(".,:)")) else MASKED)


def hand_over() -> None:
    """Pass the values to the workflow's jobs, in their environment and so through no file."""
    if _values:
        os.environ[_HANDED_OVER] = json.dumps(_values)


def take_over() -> None:
    _values.update(json.loads(os.environ.pop(_HANDED_OVER, "{}")))

"""Where a command, a variable, an address or a program's output holds a secret."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import PurePath

Span = tuple[int, int]

_SURELY = re.compile(r"pass(word|wd|phrase)|secret|credential|requirepass|(api|access|private)key|sshpass")
_PERHAPS = re.compile(r"\w*token|key|\w*auth|authorization|bearer|pass|pwd?|pat|cookie|signature|sig|creds")
_ABOUT_A_SECRET = re.compile(
    r"files?|path|dir|name|type|method|mode|format|length|len|size|bits|count|limit|timeout|ttl|rounds|env|stdin|fd"
)
_NO_SECRET_FOLLOWS = re.compile(
    r"no|use|ask|max|min|num|per|sort|primary|foreign|partition|group|join|shard|cache|public|eos|bos|pad|unk|stop"
)
_SWITCH = re.compile(r"true|false|yes|no|on|off|none|null|auto|[01]", re.IGNORECASE)
_NUMBER_OR_COLUMN = re.compile(r"\d{1,5}([.,]\d+)*[bdfghnrMV]{0,3}(,[\d.]+[bdfghnrMV]{0,3})?|(?i:basic|digest|trust)")
_FILE = re.compile(r"(\.{1,2}|~)/.*|/[a-z][a-z0-9_.-]*/.*|[\w./-]+\.(pem|key|crt|p12|json|txt|ya?ml|conf)")
_SHELL_READS_IT = re.compile(r"\$[A-Z_][A-Z0-9_]*|\$\d|\$\{\w+\}|\$\(.*|`.*")

TOKEN_SHAPES = re.compile(
    r"(?<![A-Za-z0-9])(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|hf_[A-Za-z0-9]{30,}"
    r"|sk-(?=[\w-]*\d)[\w-]{30,}|[sr]k_(?:live|test)_\w{16,}|xox[abeprs]-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}"
    r"|AIza[\w-]{35}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*-----)?)"
)
_VALUE = r"""(?:'(?P<single>[^'\n]*)'|"(?P<double>(?:\\.|[^"\\\n])*)"|(?P<bare>(?:[^\s'"\\;&|<>]++|\\.)++))"""
_NAME = r"(?P<name>[A-Za-z_][\w.-]{0,80})"
# These look ahead, so that a harmless setting does not swallow a secret one within its value.
_NAMED = [
    re.compile(rf"(?<![\w.-])(?=-{{0,2}}{_NAME}={_VALUE})"),
    re.compile(rf"(?<![\w-])(?=--?{_NAME}[ \t]+(?!-){_VALUE})"),
    re.compile(rf"""(?=["']{_NAME}["'][ \t]*:[ \t]*(?=["']){_VALUE})"""),
]
_HEADER = re.compile(
    r"(?i)(?<![\w-])(?:(?:proxy-)?authorization|(?:set-)?cookie|(?:[a-z]+-){1,3}(?:token|key|secret))"
    r":[ \t]*(?:(?:bearer|basic|token|digest)[ \t]+)?(?P<bare>[^\s'\"\\][^'\"\\\r\n]*)"
)
_IN_AN_ADDRESS = [
    re.compile(r"://[^\s/:@'\"]*:(?P<bare>[^\s/'\"]+)@"),
    re.compile(r"https?://(?P<bare>[^\s/:@'\"]{16,})(?::[^\s/'\"]*)?@"),
]
_SHORT_FLAGS = {
    r"curl": r"(?:-[A-Za-z]*[uU] ?|--(?:proxy-)?user[ =])",
    r"ab": r"-[AP] ?",
    r"(?:redis|valkey)-(?:cli|benchmark)|memtier_benchmark": r"-a ",
    r"mysql\w*|mariadb[\w-]*": r"-p",
    r"sshpass|mongo\w*": r"-p ?",
}
"""By program, the flags of a password whose names do not say so. Only what follows `user:` is secret."""
_AFTER_A_SHORT_FLAG = [
    re.compile(rf"(?<![\w-])(?:{program}) (?:[^\n;|]{{0,2000}}? )??{flag}(?!-){_VALUE}")
    for program, flag in _SHORT_FLAGS.items()
]
_LOOKS_RANDOM = re.compile(r"(?=(?:.*?[A-Za-z]\d){3})[A-Za-z0-9+][A-Za-z0-9+/]{19,}={0,2}")


@lru_cache(maxsize=1024)  # the whole environment is looked through for each run
def is_secret(name: str, value: str) -> bool:
    """Return whether a flag or variable of this name, with this value, is a secret."""
    parts = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    if not parts or not value or _ABOUT_A_SECRET.fullmatch(parts[-1]) or parts[0] in ("no", "ask"):
        return False
    if any(harmless.fullmatch(value) for harmless in (_SWITCH, _FILE, _SHELL_READS_IT)):
        return False
    if any(map(_SURELY.search, parts)):
        return True
    if any(map(_NO_SECRET_FOLLOWS.fullmatch, parts[-2:-1])) or _NUMBER_OR_COLUMN.fullmatch(value):
        return False
    return bool(_PERHAPS.fullmatch(parts[-1])) or bool({"token", "key"} & set(parts) and len(value) >= 16)


def spans_in_a_variable(name: str, value: str) -> list[Span]:
    is_whole = is_secret(name, value) or (_LOOKS_RANDOM.fullmatch(value) and not _FILE.fullmatch(value))
    return [(0, len(value))] if is_whole else spans_in_text(value)


def spans_in_words(words: Sequence[str]) -> Iterator[list[Span]]:
    """Yield the secrets of each word of a command."""
    for at, word in enumerate(words):
        before = words[at - 1] if at else ""
        name, equals, value = word.partition("=")
        is_script = bool(re.fullmatch(r"-[a-z]*c", before)) and " " in word
        if re.fullmatch(r"--?[\w.-]+", before) and not word.startswith("-") and is_secret(before, word):
            yield [(0, len(word))]
        elif equals and not is_script and re.fullmatch(r"[\w.-]+", name) and is_secret(name, value):
            yield [(len(name) + 1, len(word))]
        else:
            yield _after_a_short_flag(words[:at], word) or spans_in_text(word)


def _after_a_short_flag(earlier: Sequence[str], word: str) -> list[Span]:
    for program, flag in _SHORT_FLAGS.items():
        if any(re.fullmatch(program, PurePath(other).name) for other in earlier):
            if re.fullmatch(flag, f"{earlier[-1]} "):
                return _without_the_user(word, 0, len(word))
            if attached := re.match(flag, word):
                return _without_the_user(word, attached.end(), len(word))
    return []


def _without_the_user(text: str, start: int, end: int) -> list[Span]:
    follows_a_user = re.search(r"(-[A-Za-z]*[uUAP]|user)[ =]?['\"]?$", text[:start]) or not start
    if follows_a_user and (user := re.match(r"[\w.@-]+:(?=.)", text[start:end])):
        start += user.end()
    return [(start, end)] if start < end and not _SHELL_READS_IT.fullmatch(text[start:end]) else []


def spans_in_text(text: str) -> list[Span]:
    """Return the secrets of a line for a shell, an address, or any other text. They may overlap."""
    spans = [found.span() for found in TOKEN_SHAPES.finditer(text)]
    for pattern in _NAMED:
        named = [(found["name"], _value_span(found)) for found in pattern.finditer(text)]
        spans += [(start, end) for name, (start, end) in named if is_secret(name, text[start:end])]
    for pattern in (_HEADER, *_IN_AN_ADDRESS):
        spans += [
            found.span("bare") for found in pattern.finditer(text) if not _SHELL_READS_IT.fullmatch(found["bare"])
        ]
    for pattern in _AFTER_A_SHORT_FLAG:
        spans += [span for found in pattern.finditer(text) for span in _without_the_user(text, *_value_span(found))]
    return spans


def _value_span(found: re.Match[str]) -> Span:
    return max(found.span(kind) for kind in ("single", "double", "bare"))

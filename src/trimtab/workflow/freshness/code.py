"""Checksums of the code that a job runs, so that an edit or an upgrade reruns it."""

import hashlib
import platform
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from trimtab.storage.checksums import digest
from trimtab.workflow.bundle import PACKAGE

Scope = Literal["none", "readers", "analysis", "all"]
_PACKAGES = ("trimtab", "snakemake", "numpy", "pandas", "scipy", "numba", "pyarrow", "matplotlib", "seaborn")


def _only_presents(file: Path) -> bool:
    return file.parts[0] == "report" or "figures" in file.parts or file.name == "findings.py"


_IN_SCOPE: dict[Scope, Callable[[Path], bool]] = {
    "readers": lambda file: file.parts[0] in ("readers", "storage"),
    "analysis": lambda file: not _only_presents(file),
    "all": lambda file: True,
}


@cache
def _sources() -> dict[Path, bytes]:
    files = [file for file in sorted(PACKAGE.rglob("*")) if file.suffix in (".py", ".html")]
    return {file.relative_to(PACKAGE): file.read_bytes() for file in files}


def _source_digest(scope: Scope) -> str:
    chosen = [content for file, content in _sources().items() if _IN_SCOPE[scope](file)]
    return hashlib.sha256(b"".join(chosen)).hexdigest()[:16]


@cache
def _installed() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}


def versions() -> dict[str, str]:
    return _installed() | {"trimtab source": _source_digest("all")}


@cache
def code_digest(scope: Scope) -> str:
    """A measurement or a download depends on no code, and a conversion, which takes hours, on no library."""
    if scope == "none":
        return ""
    if scope == "readers":
        return _source_digest(scope)
    return digest(f"{_source_digest(scope)} {_installed()}")[:16]

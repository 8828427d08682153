"""Checksums of the code that a job runs, so that an edit or an upgrade reruns it."""

import hashlib
import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from trimtab.storage.checksums import digest
from trimtab.workflow.bundle import PACKAGE
from trimtab.workflow.jobs import Step, WorkflowJob

Scope = Literal["none", "readers", "analysis", "all"]
_PACKAGES = ("trimtab", "snakemake", "numpy", "pandas", "scipy", "numba", "pyarrow", "matplotlib", "seaborn")
_SCOPES: dict[Step, Scope] = {
    "download": "none",
    "build": "none",
    "records": "none",
    "conversion": "readers",
    "analysis": "analysis",
}
"""Any other step depends on all of the code."""
_PRESENTING = re.compile(r"(\w+_)?findings|figure_\w+|palette|words")
"""The names of files that only word or draw results. A test checks that no analysis imports one."""


def only_presents(file: Path) -> bool:
    """Return whether a file of the package only words or draws results, so that an edit of it changes none."""
    if file.parts[0] not in ("studies", "analysis", "support"):
        return file.parts[0] == "report"
    return "figures" in file.parts or bool(_PRESENTING.fullmatch(file.stem))


@cache
def _sources() -> dict[Path, bytes]:
    files = [file for file in sorted(PACKAGE.rglob("*")) if file.suffix in (".py", ".html")]
    return {file.relative_to(PACKAGE): file.read_bytes() for file in files}


def _source_digest(scope: Scope) -> str:
    files = list(_sources())
    if scope == "readers":
        files = [file for file in files if file.parts[0] in ("readers", "storage")]
    elif scope == "analysis":
        files = [file for file in files if not only_presents(file)]
    return hashlib.sha256(b"".join(_sources()[file] for file in files)).hexdigest()[:16]


@cache
def _installed() -> dict[str, str]:
    return {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}


def versions() -> dict[str, str]:
    return _installed() | {"trimtab source": _source_digest("all")}


@cache
def _code_digest(scope: Scope) -> str:
    if scope == "none":
        return ""
    if scope == "readers":  # a conversion takes hours, so a new library does not rerun it
        return _source_digest(scope)
    return digest(f"{_source_digest(scope)} {_installed()}")[:16]


def job_digest(job: WorkflowJob) -> str:
    """Return a checksum of the job's settings and of the code that it runs."""
    return digest(job.model_dump_json() + _code_digest(_SCOPES.get(job.step, "all")))[:16]

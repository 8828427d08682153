"""The files that a user's own balancer or figure script opens, which no config names.

Its data is part of the job's provenance. Installed software differs between hosts, and with what the job server has
imported already, so it is only remembered here, to run the job again when it changes.
"""

import json
import os
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from trimtab.host.machine import host_name
from trimtab.host.tracer import follow_this_thread, read_log, use_of_open
from trimtab.measure.settings.opened import Opened, home, is_of_the_system, opened_by, path_of, written_by
from trimtab.measure.settings.variables import differing_variables, named_in_code
from trimtab.storage.checksums import digest, stamp_of
from trimtab.workflow.bundle import CHECKSUMS, PACKAGE, STATE
from trimtab.workflow.jobs import Request, WorkflowJob

_SOFTWARE = [Path(folder) for folder in (sys.prefix, sys.base_prefix, site.getuserbase())]
"""An environment often lies in the study's folder."""


class _Remembered(BaseModel):
    host: str
    opened: Opened
    variables: dict[str, str]


@contextmanager
def following_users_code(job: WorkflowJob) -> Iterator[Path | None]:
    """Yield the log of the files that this process touches from now on, if the job runs code of the user's."""
    if not job.runs_users_code:
        yield None
        return
    with tempfile.NamedTemporaryFile(prefix="trimtab-") as file:
        log = Path(file.name)
        follow_this_thread(log)
        if read_log(log)[1]:
            _follow_python_alone(os.open(log, os.O_WRONLY | os.O_APPEND))
        yield log


def _follow_python_alone(log: int) -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "ctypes.dlopen") and isinstance(arguments[0], str | bytes | Path):
            path = Path(os.fsdecode(arguments[0])).absolute()
            use = use_of_open(str(path), arguments[2] if event == "open" else 0)
            os.write(log, json.dumps([str(path), use, stamp_of(path)]).encode() + b"\n")

    sys.addaudithook(note)


def opened_by_job(log: Path, request: Request) -> Opened:
    touches, obstacle = read_log(log)
    # What matplotlib keeps in the cache is made from files that count, and trimtab's own code has its digest.
    ignored = [
        log,
        PACKAGE,
        request.layout.results,
        Path(os.environ.get("XDG_CACHE_HOME") or home() / ".cache") / "matplotlib",
    ]
    opened = opened_by(touches, written_by(touches), ignored, CHECKSUMS)
    if obstacle:
        opened.gaps.append(f"the files that its compiled libraries open, since {obstacle}")
    return opened


def data_files(opened: Opened) -> list[Path]:
    """Return the opened files that are no installed software, and no settings in a hidden folder of the home."""
    return [path_of(name) for name in opened.files if not _is_software(name)]


def _is_software(name: str) -> bool:
    file = path_of(name).absolute()
    is_installed = any(part == "site-packages" or part.endswith((".dist-info", ".egg-info")) for part in file.parts)
    environments = [folder for folder in _SOFTWARE if not Path.cwd().is_relative_to(folder)]
    return (
        is_installed or is_of_the_system(name) or name.startswith("~/.") or any(map(file.is_relative_to, environments))
    )


def _memory_of(job: WorkflowJob) -> Path:
    return STATE / "opened" / digest(str(job.output))[:16]


def remember(opened: Opened, job: WorkflowJob) -> None:
    _memory_of(job).parent.mkdir(parents=True, exist_ok=True)
    _memory_of(job).write_text(
        _Remembered(host=host_name(), opened=opened, variables=named_in_code(opened.files)).model_dump_json()
    )


def changed_since(job: WorkflowJob) -> str | None:
    try:
        before = _Remembered.model_validate_json(_memory_of(job).read_bytes())
    except (OSError, ValidationError):
        return "the files that it opened are not known"
    changed = before.opened.changed(CHECKSUMS, on_its_host=before.host == host_name())
    changed += differing_variables(before.variables, named_in_code(before.opened.files))
    return f"{changed[0]} changed" if changed else None

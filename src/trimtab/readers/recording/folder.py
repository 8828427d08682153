"""The folders and small files of a recording.

DIR/records/mpi-1/                  one run of a command
    job-ID/rank-R.T.calls           a file for each thread that called MPI, in a folder for each MPI job
    job-ID/index.zip                of a long job: what saves decoding those files. It may be deleted
    stretch.txt                     the ranks whose work was stretched
    run.json                        how the command ended, and the names of the addresses in those files
    rerun-1/                        a run that tests the answer: the same, with rerun.json and output.txt
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from trimtab.errors import InputError
from trimtab.model.trace import Rerun
from trimtab.readers.recording import format as raw
from trimtab.storage.files import parse_json, read_document, reading
from trimtab.support.options import explained

RECORDS = "records"
RUN_PREFIX = "mpi-"
RERUN_PREFIX = "rerun-"
RUN_FILE = "run.json"
RERUN_FILE = "rerun.json"
STRETCH_FILE = "stretch.txt"
INDEX_FILE = "index.zip"
MEMORY_FOR_A_BYTE = 40
BYTES_IN_A_ROW = 6
"""About. A call and the work before it are two rows of tasks."""
_MILLIONTHS = 1_000_000
Stored = TypeVar("Stored", bound="_Versioned")


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield where to write a read-only file, so that it is there whole or not at all, also on a full disk."""
    partial = path.with_name(f".{path.name}")
    try:
        yield partial
        partial.chmod(0o444)
        partial.rename(path)
    finally:
        partial.unlink(missing_ok=True)


class _Versioned(BaseModel):
    format_version: int = raw.VERSION

    def write(self, path: Path) -> None:
        with written_whole(path) as partial:
            partial.write_text(self.model_dump_json(indent=1) + "\n", encoding="utf-8")


class Place(BaseModel):
    function: str | None = None
    line: str | None = None
    """Such as app.c:12."""


class RunFile(_Versioned):
    trimtab_version: str
    status: int
    """The command's exit status, or minus the signal that ended it."""
    was_interrupted: bool
    places: dict[str, dict[int, Place]]
    """By the path of a program or library, and by the address in it."""


class RerunFile(_Versioned):
    rerun: Rerun


def numbered(folder: Path, prefix: str) -> dict[int, Path]:
    """Return the folders named by `prefix` and a number, in order."""
    found = {path.name.removeprefix(prefix): path for path in folder.glob(f"{prefix}*/")}
    return {int(number): found[number] for number in sorted(filter(str.isdecimal, found), key=int)}


def call_files(job: Path) -> list[Path]:
    return sorted(job.glob(f"rank-*{raw.SUFFIX}"))


def jobs_in(run: Path) -> list[Path]:
    return [job for job in sorted(run.glob("job-*/")) if call_files(job)]


def jobs_named_by(path: Path) -> list[Path]:
    """Return the jobs of a job's folder, a run's, or the newest run in a folder that `trimtab record` wrote."""
    if not path.is_dir():
        return []
    if call_files(path):
        return [path]
    runs = [*numbered(path / RECORDS, RUN_PREFIX).values(), *numbered(path, RUN_PREFIX).values(), path]
    return next(filter(None, map(jobs_in, reversed(runs))), [])


def rerun_files(run: Path) -> list[Path]:
    files = [folder / RERUN_FILE for folder in numbered(run, RERUN_PREFIX).values()]
    return [file for file in files if file.exists()]


def read_stored(path: Path, model: type[Stored]) -> Stored:
    content = parse_json(read_document(path), path)
    if isinstance(content, dict) and content.get("format_version", raw.VERSION) != raw.VERSION:
        raise InputError(f"{path}: format version {content['format_version']} needs a newer trimtab")
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: this raw record is damaged ({explained(error)[:300]}); restore it") from None


def write_stretch(run: Path, factors: Mapping[int, float]) -> None:
    if factors:
        lines = [f"{rank} {round(factor * _MILLIONTHS)}\n" for rank, factor in factors.items()]
        (run / STRETCH_FILE).write_text("".join(lines))


def read_stretch(run: Path) -> dict[int, float]:
    path = run / STRETCH_FILE
    if not path.exists():
        return {}
    try:
        with reading(path):
            pairs = [line.split() for line in path.read_text().splitlines()]
        return {int(rank): int(millionths) / _MILLIONTHS for rank, millionths in pairs}
    except ValueError:
        raise InputError(f"{path}: this raw record is damaged; restore it") from None

"""Finding a trace's .prv file, and the .pcf and .row files that hold its names."""

import re
from pathlib import Path

from trimtab.errors import InputError
from trimtab.storage.files import entries, head_of_text
from trimtab.support.names import listed

_RECORDS = re.compile(r"\.prv(\.gz)?$", re.IGNORECASE)


def is_paraver(path: Path) -> bool:
    if path.is_dir():
        return bool(_records_files(path))
    return bool(_RECORDS.search(path.name)) or (path.is_file() and head_of_text(path).startswith(b"#Paraver"))


def _records_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [file for file in entries(path) if _RECORDS.search(file.name) and not file.name.startswith(".")]


def records_file(path: Path) -> Path:
    found = _records_files(path)
    if not found:
        raise InputError(f"{path}: no file here ends in .prv or .prv.gz; name that file, or the folder that holds it")
    if len(found) > 1:
        raise InputError(f"{path}: this folder has several traces; name one of {listed([file.name for file in found])}")
    return found[0]


def beside(records: Path, suffix: str) -> Path:
    """Return the path of the trace's file with this suffix. It need not exist."""
    plain = records.with_name(_RECORDS.sub("", records.name) + suffix)
    packed = plain.with_name(f"{plain.name}.gz")
    return packed if packed.is_file() and not plain.is_file() else plain


def trace_files(path: Path) -> list[Path]:
    named = [(records, beside(records, ".pcf"), beside(records, ".row")) for records in _records_files(path)]
    return [file for files in named for file in files if file.is_file()]

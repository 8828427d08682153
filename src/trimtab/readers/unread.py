"""Telling what a file is that no reader recognises: one under a wrong name, or in a format that is not read."""

import codecs
import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from trimtab.readers.alibaba.source import table_by_content
from trimtab.readers.kinds import InputKind, Use
from trimtab.readers.reader import all_readers
from trimtab.storage.files import entries, head, head_of_text

_FILES_LOOKED_AT = 20
_JSON_BYTES = 1 << 24
_FIRST_BYTES = 512
_OPENS_AS_JSON = re.compile(rb'\s*(\{\s*"|\[\s*[\[{])')
_KEY_OF_A_READ_FORMAT = re.compile(rb'"(traceEvents|ph|counter-value)"\s*:')
_VT_DOCUMENT = re.compile(rb'"LBDatafile"|"phases"\s*:.*"tasks"\s*:.*"entity"\s*:', re.DOTALL)
_CONTROL_BYTE = re.compile(rb"[\x01-\x07\x0e-\x1a\x1c-\x1f]")
_BINARY_FORMATS = {b"SQLite format 3\0": "an SQLite database", b"\x89HDF": "an HDF5 file"}
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bzip2"}
_NOT_OF_DATA = (Use.RESULT, Use.CONFIG, Use.MANIFEST, Use.TARGET)
"""These have formats and errors of their own."""


def misnamed_kinds(path: Path) -> Iterator[InputKind]:
    """Yield what a file, or one in a folder, would be read as under its usual name."""
    for file in islice(filter(Path.is_file, entries(path)), _FILES_LOOKED_AT):
        start = head_of_text(file)
        if table := table_by_content(start):
            what = f"Alibaba's table {table} under another name"
            advice = f"name the file {table}.csv{'.gz' if file.suffix.lower() == '.gz' else ''}"
        elif _OPENS_AS_JSON.match(start) and _VT_DOCUMENT.search(start):
            what = "a vt rank's file with no rank in its name"
            advice = "name the run's files data.0.json, data.1.json and so on"
        else:
            continue
        yield InputKind(what if file == path else f"a folder whose {file.name} is {what}", advice, _NOT_OF_DATA)


def unread_kinds(path: Path) -> Iterator[InputKind]:
    start = head(path, _FIRST_BYTES)
    advice = (
        "that format is not one of those that trimtab reads, which are its tables in CSV or Parquet, perf stat's "
        f"output, Prometheus exports and these traces: {', '.join(all_readers())}"
    )
    if name := _named_by_start(start, _COMPRESSIONS):
        yield InputKind(f"a file that {name} compressed", "unpack it", _NOT_OF_DATA)
    elif name := _named_by_start(start, _BINARY_FORMATS):
        yield InputKind(name, advice, _NOT_OF_DATA)
    elif _is_binary(start) and path.suffix.lower() != ".parquet" and not start.startswith(b"PAR1"):
        yield InputKind("a binary file", advice, _NOT_OF_DATA)
    elif _is_other_json(path):
        yield InputKind("JSON in a layout that trimtab does not know", advice, _NOT_OF_DATA)


def _named_by_start(start: bytes, names: dict[bytes, str]) -> str | None:
    return next((name for magic, name in names.items() if start.startswith(magic)), None)


def _is_binary(start: bytes) -> bool:
    return not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and bool(_CONTROL_BYTE.search(start))


def _is_other_json(path: Path) -> bool:
    """Tell sound JSON of another kind from a damaged trace, whose reader knows better what is wrong."""
    data = head(path, _JSON_BYTES)
    is_whole = len(data) < _JSON_BYTES
    data = data.removeprefix(codecs.BOM_UTF8)
    if not _OPENS_AS_JSON.match(data) or _KEY_OF_A_READ_FORMAT.search(data):
        return False
    try:
        json.JSONDecoder().raw_decode(data.decode().lstrip())
    except (ValueError, RecursionError):
        return not is_whole
    return True

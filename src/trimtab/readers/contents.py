"""Telling what a file, folder or data frame holds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trimtab.errors import InputError
from trimtab.readers.kinds import TRY_CPI, InputKind, Use
from trimtab.readers.perf.table import starts_as_perf_stat
from trimtab.readers.prometheus.file import is_prometheus_export
from trimtab.readers.reader import all_readers
from trimtab.readers.tables.schemas import table_kinds
from trimtab.readers.tables.source import Frame, TableSource
from trimtab.readers.unread import misnamed_kinds, unread_kinds
from trimtab.storage.files import head_of_text, refuse_workbook
from trimtab.storage.folders import SUMMARY
from trimtab.storage.results import read_summary

_YAML_KEY = re.compile(rb"^\w+ *:", re.MULTILINE)
_TAR_MAGIC_AT = 257


def kinds_of(source: TableSource) -> list[InputKind]:
    """Return all that `source` plainly is, the surest first. Raises InputError for a workbook."""
    refuse_workbook(source)
    found: list[InputKind] = []
    with suppress(InputError, OSError):  # what cannot be read any further is nothing else
        for kind in _all_kinds(source):
            found.append(kind)
    if not found and isinstance(source, Path):
        with suppress(InputError, OSError):
            found += misnamed_kinds(source)
            found += unread_kinds(source) if source.is_file() else ()
    return found


def _all_kinds(source: TableSource) -> Iterator[InputKind]:
    if isinstance(source, Frame):
        yield from table_kinds(source)
    elif source.is_dir():
        yield from _trace_kinds(source)
        yield from _result_kinds(source)
    elif source.is_file():
        # vt's files are known by their names alone, and a Prometheus export may be named cycles.1.json too.
        if is_prometheus_export(source):
            yield InputKind("a Prometheus export", TRY_CPI, (Use.COUNTS,))
            return
        yield from _trace_kinds(source)
        yield from _other_file_kinds(source)
        yield from table_kinds(source)
        if starts_as_perf_stat(source):
            yield InputKind("perf stat's output", TRY_CPI, (Use.COUNTS, Use.PERF_STAT))


def _trace_kinds(path: Path) -> Iterator[InputKind]:
    return (reader.kind for reader in all_readers().values() if reader.recognises(path))


def _result_kinds(folder: Path) -> Iterator[InputKind]:
    summary = read_summary(folder)
    if summary is None or summary.get("study") == "convert":
        return
    if summary.get("study") == "report":
        yield InputKind("a finished report", "open its index.html")
    else:
        also = " or `trimtab compare`" if summary.get("study") in ("cpi", "imbalance") else ""
        yield InputKind("a result that trimtab wrote", f"try `trimtab report`{also}", (Use.RESULT,))


def _other_file_kinds(path: Path) -> Iterator[InputKind]:
    start = head_of_text(path)
    if start.startswith(b"PERFILE2"):
        yield InputKind("what `perf record` writes", "count with `perf stat`, and give its output to `trimtab cpi`")
    elif start.startswith(b"ustar", _TAR_MAGIC_AT):
        yield InputKind("an archive", "unpack it, and name the file or folder in it")
    elif path.name == SUMMARY and read_summary(path.parent):
        yield InputKind("the summary of a folder that trimtab wrote", "name the folder")
    elif path.name == "manifest.json" and b'"format_version"' in start:
        yield InputKind("the manifest of a run", "try `trimtab verify`", (Use.MANIFEST,))
    elif path.suffix.lower() in (".yaml", ".yml") and _YAML_KEY.search(start):
        yield InputKind("a config", "try `trimtab run --configfile`", (Use.CONFIG,))

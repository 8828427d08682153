"""What a file, folder or data frame holds, and which command takes it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from trimtab.errors import InputError
from trimtab.readers.chrome.reader import has_events
from trimtab.readers.counts import COUNTS
from trimtab.readers.perf.table import starts_as_perf_stat
from trimtab.readers.prometheus.file import is_prometheus_export
from trimtab.readers.tables.loads import COMM, OBJECTS, PES
from trimtab.readers.tables.ranks import MESSAGES
from trimtab.readers.tables.samples import SAMPLES
from trimtab.readers.tables.table import Frame, TableSource, has_columns
from trimtab.readers.tables.tasks import TASKS
from trimtab.readers.traces import all_readers
from trimtab.readers.uses import Use
from trimtab.storage.files import head_of_text
from trimtab.storage.folders import SUMMARY
from trimtab.storage.results import read_summary
from trimtab.storage.workbooks import refuse_workbook


class Content(NamedTuple):
    name: str
    advice: str
    uses: tuple[Use, ...] = ()


_TRY_IMBALANCE = "try `trimtab imbalance` (in a config or in Python, the study imbalance)"
_TRY_REPLAY = "try `trimtab replay` or `trimtab balance` (in a config or in Python, the study replay or balance)"
_TRY_CPI = "try `trimtab cpi` (in a config or in Python, the study cpi)"

_BY_READER = {
    "alibaba": Content("Alibaba's cluster trace", _TRY_IMBALANCE, (Use.CLUSTER, Use.TASKS, Use.LOADS)),
    "charm": Content("a Charm++ dump of loads", _TRY_REPLAY, (Use.LOADS,)),
    "vt": Content("a vt trace of loads", _TRY_REPLAY, (Use.LOADS,)),
    "loads": Content("a table of objects' loads", _TRY_REPLAY, (Use.LOADS,)),
    "tasks": Content("a table of timed tasks", _TRY_IMBALANCE, (Use.TASKS,)),
    "paje": Content("a Paje trace", _TRY_IMBALANCE, (Use.TASKS,)),
    "pj_dump": Content("pj_dump's output", _TRY_IMBALANCE, (Use.TASKS,)),
    "otf2": Content("an OTF2 trace", _TRY_IMBALANCE, (Use.TASKS,)),
    "recording": Content("a recording of an MPI program", _TRY_IMBALANCE, (Use.TASKS,)),
    "chrome": Content("a Chrome trace", _TRY_IMBALANCE, (Use.TASKS,)),
}
_BY_COLUMNS = (
    (TASKS, _BY_READER["tasks"]),
    (OBJECTS, _BY_READER["loads"]),
    (COUNTS, Content("a table of counts", _TRY_CPI, (Use.COUNTS,))),
    (SAMPLES, Content("a table of counts over time", _TRY_CPI, (Use.COUNTS,))),
    (MESSAGES, Content("a table of messages alone", f"give it with its table of tasks, and {_TRY_IMBALANCE}")),
    (COMM, Content("a comm table alone", f"give it with its table of objects, and {_TRY_REPLAY}")),
)
_PES = Content("a pes table alone", f"give it with its table of objects, and {_TRY_REPLAY}")
_PERF_STAT = Content("perf stat's output", _TRY_CPI, (Use.COUNTS, Use.PERF_STAT))
_PROMETHEUS = Content("a Prometheus export", _TRY_CPI, (Use.COUNTS,))
_SUMMARY = Content("the summary of a folder that trimtab wrote", "name the folder")
_MANIFEST = Content("the manifest of a run", "try `trimtab verify`", (Use.MANIFEST,))
_CONFIG = Content("a config", "try `trimtab run --configfile`", (Use.CONFIG,))
_PERF_DATA = Content("what `perf record` writes", "count with `perf stat`, and give its output to `trimtab cpi`")
_ARCHIVE = Content("an archive", "unpack it, and name the file or folder in it")

_STUDY_KEY = re.compile(rb"^(cpi|clocks|replay|balance|frequency|imbalance|compare|alibaba) *:", re.I | re.MULTILINE)
_TAR_MAGIC_AT = 257


def contents_of(source: TableSource) -> list[Content]:
    """All that it plainly is, the surest first. Raises InputError for a workbook."""
    refuse_workbook(source)
    found: list[Content] = []
    with suppress(InputError, OSError):  # what cannot be read any further is nothing else
        for content in _contents(source):
            found.append(content)
    return found


def _contents(source: TableSource) -> Iterator[Content]:
    if isinstance(source, Frame):
        yield from _tables(source)
    elif source.is_dir():
        yield from _traces(source)
        yield from _results(source)
    elif source.is_file():
        # vt's files are known by their names alone, and a Prometheus export may be named cycles.1.json too.
        if is_prometheus_export(source):
            yield _PROMETHEUS
            return
        yield from _traces(source)
        yield from _other_files(source)
        yield from _tables(source)
        if starts_as_perf_stat(source):
            yield _PERF_STAT


def _traces(path: Path) -> Iterator[Content]:
    for name, reader in all_readers().items():
        # The Chrome reader is also tried on any other .json file.
        recognises = has_events if name == "chrome" else reader.recognises
        if recognises(path):
            yield _BY_READER[name]


def _results(folder: Path) -> Iterator[Content]:
    summary = read_summary(folder)
    if summary is None or summary.get("study") == "convert":
        return
    if summary.get("study") == "report":
        yield Content("a finished report", "open its index.html")
    else:
        also = " or `trimtab compare`" if summary.get("study") in ("cpi", "imbalance") else ""
        yield Content("a result that trimtab wrote", f"try `trimtab report`{also}", (Use.RESULT,))


def _other_files(path: Path) -> Iterator[Content]:
    start = head_of_text(path)
    if start.startswith(b"PERFILE2"):
        yield _PERF_DATA
    elif start.startswith(b"PK\x03\x04") or start.startswith(b"ustar", _TAR_MAGIC_AT):
        yield _ARCHIVE
    elif path.name == SUMMARY and read_summary(path.parent):
        yield _SUMMARY
    elif path.name == "manifest.json" and b'"format_version"' in start:
        yield _MANIFEST
    elif path.suffix.lower() in (".yaml", ".yml") and _STUDY_KEY.search(start):
        yield _CONFIG


def _tables(source: TableSource) -> Iterator[Content]:
    for columns, content in _BY_COLUMNS:
        if has_columns(source, columns):
            yield content
    if source.name.lower().startswith("pes.") and has_columns(source, PES):
        yield _PES

"""Writing a command's folder of tables, whole or not at all, and reading it back."""

import fcntl
import json
import math
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.readers.cells import guarded, unguarded
from trimtab.readers.files import parse_json, read_document, reading

FORMAT_VERSION = 1
SUMMARY = "summary.json"
_TYPES = {"text": pa.string(), "number": pa.float64(), "integer": pa.int64(), "flag": pa.bool_()}


@contextmanager
def staged(out: Path, inputs: Sequence[Path] = ()) -> Iterator[Path]:
    """A scratch folder whose contents replace an earlier result in `out` if the block succeeds.

    The summary leaves first and arrives last, so a folder that has one is complete.
    """
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: the output must be a folder, but this is a file")
    out.parent.mkdir(parents=True, exist_ok=True)
    with _scratch(out if out.exists() else out.parent, f".{out.name}.partial-") as stage:
        yield stage
        names = {entry.name for entry in stage.iterdir()}
        earlier = _earlier_files(out) if SUMMARY in names else set()
        doomed = [out / name for name in sorted(names | earlier, key=lambda name: name != SUMMARY)]
        _refuse_overwriting(doomed, inputs)
        for path in doomed:
            if path.is_dir() and path.name not in earlier:
                raise InputError(f"{path}: this folder is in the way and no result's; move it, or choose another --out")
        out.mkdir(exist_ok=True)
        for path in doomed:
            shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)
        for name in sorted(names, key=lambda name: name == SUMMARY):
            (stage / name).rename(out / name)


@contextmanager
def _scratch(home: Path, prefix: str) -> Iterator[Path]:
    """A folder that is locked while in use, so that one which a killed command left can be told and removed."""
    for old in (entry for entry in home.iterdir() if entry.name.startswith(prefix)):
        with _locked(old) as abandoned:
            if abandoned:
                shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=home) as name, _locked(Path(name)):
        yield Path(name)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    with ExitStack() as stack:
        held = False
        with suppress(OSError):
            stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = True
        yield held


def _earlier_files(out: Path) -> set[str]:
    """What an earlier command wrote here, which would pass for part of the new result."""
    earlier = read_summary(out) or {}
    return {entry.name for entry in out.iterdir()} & set(earlier.get("files", [])) if earlier else set()


def _refuse_overwriting(doomed: Sequence[Path], inputs: Sequence[Path]) -> None:
    for source in (path.resolve() for path in inputs):
        for path in (path.resolve() for path in doomed if path.exists()):
            if source.is_relative_to(path) or source == path.parent:
                raise InputError(f"{path}: writing here would replace part of the input; choose another --out")


def write_result(result: Result, out: Path, inputs: Sequence[Path] = ()) -> None:
    with staged(out, inputs) as stage:
        write_into(result, stage)


def write_into(result: Result, stage: Path) -> None:
    for name, frame in result.tables.items():
        write_csv(frame, stage / f"{name}.csv")
    for name, write in result.folders.items():
        write(stage / name)
    summary = {
        "format_version": FORMAT_VERSION,
        "study": result.study,
        **result.summary,
        "notes": list(dict.fromkeys(result.notes)),
        "files": sorted(entry.name for entry in stage.iterdir()),
        "columns": {name: _kinds(frame) for name, frame in result.tables.items()},
    }
    write_json(summary, stage / SUMMARY)


def write_json(document: Any, path: Path) -> None:
    path.write_text(json.dumps(plain(document), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def plain(value: Any) -> Any:
    """`value` in JSON's own types, with null for what is undefined."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _kinds(frame: pd.DataFrame) -> dict[str, str]:
    kinds = {"f": "number", "i": "integer", "u": "integer", "b": "flag"}
    return {name: kinds.get(dtype.kind, "text") for name, dtype in frame.dtypes.items()}


def write_csv(frame: pd.DataFrame, sink: Path | IO[bytes]) -> None:
    """Numbers keep every digit. Text that a spreadsheet would run as a formula gets a leading quote."""
    columns, quoting = [], "none"
    for name, kind in _kinds(frame).items():
        cells = pa.array(frame[name], from_pandas=True)
        if kind == "text":
            cells = cells if isinstance(cells, pa.DictionaryArray) else pc.dictionary_encode(cells)
            cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
            words = guarded(pc.cast(cells.dictionary, pa.large_string()))
            quoting = "needed" if _needs_quotes(words) else quoting
            cells = pa.DictionaryArray.from_arrays(cells.indices, words)
        columns.append(cells)
    names = guarded(pa.array(list(frame.columns), pa.string()))
    options = arrow_csv.WriteOptions(
        quoting_style=quoting, quoting_header="needed" if _needs_quotes(names) else "none", batch_size=1 << 15
    )
    arrow_csv.write_csv(pa.table(columns, names=names.to_pylist()), sink, options)


def _needs_quotes(words: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(words, '[",\r\n]')).as_py())


def read_summary(folder: Path) -> dict[str, Any] | None:
    """The summary of a folder that trimtab wrote, or None."""
    path = folder / SUMMARY
    summary = parse_json(read_document(path), path) if path.is_file() else None
    if not isinstance(summary, dict) or "format_version" not in summary:
        return None
    if summary["format_version"] != FORMAT_VERSION:
        raise InputError(f"{path}: format version {summary['format_version']} needs a newer trimtab")
    return summary


def read_result(folder: Path) -> Result:
    summary = read_summary(folder)
    if summary is None:
        raise InputError(f"{folder}: not a folder that a trimtab command wrote; it has no {SUMMARY}")
    tables = {name: _read_own(folder / f"{name}.csv", kinds) for name, kinds in summary["columns"].items()}
    bookkeeping = ("format_version", "study", "notes", "files", "columns")
    rest = {key: value for key, value in summary.items() if key not in bookkeeping}
    return Result(summary["study"], tables, rest, summary["notes"])


def _read_own(path: Path, kinds: dict[str, str]) -> pd.DataFrame:
    types = {name: _TYPES[kind] for name, kind in kinds.items()}
    try:
        with reading(path):
            table = arrow_csv.read_csv(
                path,
                arrow_csv.ReadOptions(column_names=list(kinds), skip_rows=1),
                arrow_csv.ParseOptions(newlines_in_values=True),
                arrow_csv.ConvertOptions(column_types=types, null_values=[""]),
            )
    except pa.ArrowInvalid as error:
        raise InputError(f"{path}: changed since trimtab wrote it ({str(error)[:200]})") from None
    for at, (name, kind) in enumerate(kinds.items()):
        if kind == "text":
            table = table.set_column(at, name, unguarded(table[at]))
    return table.to_pandas()

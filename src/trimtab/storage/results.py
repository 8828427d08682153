"""Writing a command's folder of tables, whole or not at all, and reading it back."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Annotated, Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
from pydantic import BaseModel, Field, ValidationError

from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.storage.arrow_files import arrow_file
from trimtab.storage.files import parse_json, read_document, reading
from trimtab.storage.folders import SUMMARY, files_under, staged
from trimtab.storage.formats import FORMAT_VERSION, IN_FOLDERS
from trimtab.storage.lock import locked_result
from trimtab.support.options import explained

_FORMULA = r"[=+\-@\t\r]"
_TYPES = {"text": pa.string(), "number": pa.float64(), "integer": pa.int64(), "flag": pa.bool_()}


class _Bookkeeping(BaseModel):
    """The keys that every summary.json has, beside its study's own."""

    format_version: int
    study: str
    notes: list[str]
    files: list[str]
    files_in_folders: list[str] = []
    columns: dict[
        Annotated[str, Field(pattern=r"^[^/\x00]+$")], dict[str, Literal["text", "number", "integer", "flag"]]
    ]


def write_result(result: Result, out: Path, inputs: Sequence[Path] = ()) -> None:
    with staged(out, inputs) as stage:
        write_into(result, stage)


def write_into(result: Result, stage: Path) -> None:
    for name, frame in result.tables.items():
        with arrow_file(stage / f"{name}.csv", "wb") as file:
            write_csv(frame, file)
            for rows in result.more_rows.get(name, ()):
                write_csv(rows, file, has_header=False)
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
    if below := [str(file.relative_to(stage)) for file in files_under(stage) if file.parent != stage]:
        summary[IN_FOLDERS] = below
    (stage / SUMMARY).write_text(json.dumps(plain(summary), indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def plain(value: Any) -> Any:
    """Return `value` in JSON's own types, with null for what is undefined."""
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [plain(item) for item in value]
    if isinstance(value, str):  # a file's name may be no UTF-8
        return value.encode(errors="backslashreplace").decode()
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _kinds(frame: pd.DataFrame) -> dict[str, str]:
    kinds = {"f": "number", "i": "integer", "u": "integer", "b": "flag"}
    return {name: kinds.get(dtype.kind, "text") for name, dtype in frame.dtypes.items()}


def write_csv(frame: pd.DataFrame, sink: Path | IO[bytes], has_header: bool = True) -> None:
    """Write a table with every digit. Text that a spreadsheet would run as a formula gets a leading quote."""
    columns = []
    quoting = "none"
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
        include_header=has_header,
        quoting_style=quoting,
        quoting_header="needed" if _needs_quotes(names) else "none",
        batch_size=1 << 15,
    )
    with arrow_file(sink, "wb") if isinstance(sink, Path) else nullcontext(sink) as file:
        arrow_csv.write_csv(pa.table(columns, names=names.to_pylist()), file, options)


def guarded(words: pa.Array) -> pa.Array:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    quoted = pc.replace_substring_regex(words, f"^('*{_FORMULA})", r"'\1")
    return pc.if_else(pc.match_substring_regex(words, r"^[+-]?[\d.]+$"), words, quoted)


def unguarded(words: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(words, "'")).as_py():
        return words
    return pc.replace_substring_regex(words, f"^'('*{_FORMULA})", r"\1")


def _needs_quotes(words: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(words, '[",\r\n]')).as_py())


def read_summary(folder: Path) -> dict[str, Any] | None:
    """Return the summary of a folder that trimtab wrote, or None."""
    path = folder / SUMMARY
    summary = parse_json(read_document(path), path) if path.is_file() else None
    if not isinstance(summary, dict) or "format_version" not in summary:
        return None
    if summary["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path}: format version {summary['format_version']} needs a newer trimtab")
    return summary


def read_result(folder: Path) -> Result:
    """Read any folder of tables as it was written. `trimtab.stored` also migrates a study's, and checks its summary."""
    return read_versioned(folder)[0]


def read_versioned(folder: Path) -> tuple[Result, int]:
    """Return the result, and the version of its format."""
    with locked_result(folder, is_shared=True):
        return _read_folder(folder)


def _read_folder(folder: Path) -> tuple[Result, int]:
    summary = read_summary(folder)
    if summary is None:
        if not folder.exists():
            raise InputError(f"{folder}: no such folder")
        raise InputError(f"{folder}: not a folder that a trimtab command wrote; it has no {SUMMARY}")
    head = _head(folder, summary)
    tables = read_tables(folder, summary, head.columns)
    rest = {key: value for key, value in summary.items() if key not in _Bookkeeping.model_fields}
    return Result(head.study, tables, rest, head.notes), head.format_version


def read_tables(folder: Path, summary: Mapping[str, Any], names: Collection[str]) -> dict[str, pd.DataFrame]:
    """Read those of these tables that the folder's summary lists."""
    listed = _head(folder, summary).columns
    return {name: _read_table(folder / f"{name}.csv", kinds) for name, kinds in listed.items() if name in names}


def _head(folder: Path, summary: Mapping[str, Any]) -> _Bookkeeping:
    try:
        return _Bookkeeping.model_validate(summary)
    except ValidationError as error:
        raise changed_error(folder / SUMMARY, explained(error)) from None


def changed_error(path: Path, how: str) -> InputError:
    return InputError(f"{path}: changed since trimtab wrote it ({how[:300]})")


def _read_table(path: Path, kinds: Mapping[str, str]) -> pd.DataFrame:
    if not kinds:  # a table with no columns is an empty file
        return pd.DataFrame()
    header = guarded(pa.array(list(kinds), pa.string())).to_pylist()
    types = {name: _TYPES[kind] for name, kind in zip(header, kinds.values(), strict=True)}
    try:
        with reading(path), arrow_file(path) as file:
            table = arrow_csv.read_csv(
                file,
                parse_options=arrow_csv.ParseOptions(newlines_in_values=True),
                convert_options=arrow_csv.ConvertOptions(column_types=types, null_values=[""]),
            )
    except pa.ArrowInvalid as error:
        raise changed_error(path, str(error)) from None
    if table.column_names != header:
        raise changed_error(path, f"its columns were {', '.join(header)}")
    table = table.rename_columns(list(kinds))
    for at, (name, kind) in enumerate(kinds.items()):
        if kind == "text":
            table = table.set_column(at, name, unguarded(table[at]))
    return table.to_pandas()

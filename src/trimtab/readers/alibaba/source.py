"""Streaming the published tables out of .csv, .csv.gz or .tar.gz files."""

import gzip
import re
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from trimtab.errors import InputError
from trimtab.storage.files import MAX_LINE_CHARS, entries, reading

# In the order of conversion: a table comes after those that it is joined with.
_HEADERS = {
    "machine_meta": "machine_id time_stamp failure_domain_1 failure_domain_2 cpu_num mem_size status",
    "container_meta": "container_id machine_id time_stamp app_du status cpu_request cpu_limit mem_size",
    "batch_task": "task_name instance_num job_name task_type status start_time end_time plan_cpu plan_mem",
    "batch_instance": (
        "instance_name task_name job_name task_type status start_time end_time machine_id seq_no total_seq_no "
        "cpu_avg cpu_max mem_avg mem_max"
    ),
    "machine_usage": (
        "machine_id time_stamp cpu_util_percent mem_util_percent mem_gps mkpi net_in net_out disk_io_percent"
    ),
    "container_usage": (
        "container_id machine_id time_stamp cpu_util_percent mem_util_percent cpi mem_gps mpki net_in net_out "
        "disk_io_percent"
    ),
}
_TEXT = re.compile(r"\w+_(id|name|type)|failure_domain_\d|app_du|status")
"""The columns that hold text. All others hold numbers."""

COLUMNS = {
    table: {name: pa.string() if _TEXT.fullmatch(name) else pa.float64() for name in header.split()}
    for table, header in _HEADERS.items()
}
_V2017_WIDTHS = {"batch_instance": 12, "batch_task": 8, "container_usage": 12}
_V2017_ONLY = ("server_event", "server_usage", "container_event")
_NAME = re.compile(rf"({'|'.join([*COLUMNS, *_V2017_ONLY])})\.(csv|csv\.gz|tar\.gz)", re.IGNORECASE)
_IN_A_HEADER = re.compile(rb"machine_id|start_time", re.IGNORECASE)
_ID_PREFIXES = {"machine_id": "m_", "container_id": "c_", "job_name": "j_"}
_BLOCK_BYTES = 1 << 24
_HEADER_LINES = 10  # a header is looked for in this many
_PADDING_BYTES = 4096  # spaces around the cells are looked for in this many


def _v2017_error(path: Path) -> InputError:
    return InputError(
        f"{path}: this is Alibaba's v2017 trace, whose columns and units differ; trimtab reads v2018 only"
    )


def has_tables(path: Path) -> bool:
    return any(_NAME.fullmatch(file.name) for file in entries(path))


def table_by_content(start: bytes) -> str | None:
    """Return the table whose header or published row these bytes begin with, whatever the file's name."""
    cells = re.split("[,;\t]", start.partition(b"\n")[0].decode(errors="replace"))
    cells = list(map(_comparable_name, cells))
    for table, columns in COLUMNS.items():
        if len(cells) != len(columns):
            continue
        is_row = all(cell.startswith(_ID_PREFIXES.get(name, "")) for name, cell in zip(columns, cells, strict=True))
        if is_row or cells == list(map(_comparable_name, columns)):
            return table
    return None


def published_files(path: Path) -> dict[str, Path]:
    """Return the file of each table that is there. An unpacked copy is preferred to its archive."""
    found: dict[str, Path] = {}
    for file in entries(path):
        if match := _NAME.fullmatch(file.name):
            if match[1].lower() in _V2017_ONLY:
                raise _v2017_error(file)
            found.setdefault(match[1].lower(), file)
    if not found:
        raise InputError(
            f"{path}: no Alibaba table here; they are named {', '.join(COLUMNS)} with .csv, .csv.gz or .tar.gz"
        )
    return {name: found[name] for name in COLUMNS if name in found}


def published_batches(table: str, path: Path, advance: Callable[[float], None]) -> Iterator[pa.Table]:
    """Yield the table's rows, a block at a time. `advance` is told the bytes of the file that were read."""
    types = COLUMNS[table]
    try:
        with reading(path), path.open("rb") as raw:
            position = 0
            for stream in _streams(path, raw):
                lines_before = 0
                delimiter = None
                for block in _line_blocks(path, stream):
                    if delimiter is None:
                        block, delimiter, lines_before = _after_header(table, path, block)
                    if block.strip():
                        yield _parse_block(path, block, types, delimiter, lines_before)
                    lines_before += block.count(b"\n")
                    advance(raw.tell() - position)
                    position = raw.tell()
    except tarfile.TarError as error:
        raise InputError(f"{path}: the archive is cut short or corrupt ({error})") from None


def _streams(path: Path, raw: IO[bytes]) -> Iterator[Any]:
    stream: Any = gzip.open(raw) if path.suffix.lower() == ".gz" else raw  # noqa: SIM115
    if not path.name.lower().endswith(".tar.gz"):
        yield stream
        return
    with tarfile.open(fileobj=stream, mode="r|", bufsize=1 << 20) as archive:
        for member in archive:
            if member.isfile() and member.name.lower().endswith(".csv") and not Path(member.name).name.startswith("."):
                yield archive.extractfile(member)
    while stream.read(_BLOCK_BYTES):  # gzip checks its checksum at the end
        pass


def _line_blocks(path: Path, stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(_BLOCK_BYTES):
        rest = stream.readline(MAX_LINE_CHARS)
        if len(rest) == MAX_LINE_CHARS:
            raise InputError(f"{path}: a line is longer than {MAX_LINE_CHARS:,} characters")
        yield block + rest


def _after_header(table: str, path: Path, block: bytes) -> tuple[bytes, str, int]:
    """Return the block without its header, the delimiter and the number of lines cut. Only copies have a header."""
    lines = block.split(b"\n", _HEADER_LINES)
    header_at = next((at for at, line in enumerate(lines[:_HEADER_LINES]) if _IN_A_HEADER.search(line)), None)
    first = block.lstrip().partition(b"\n")[0] if header_at is None else lines[header_at]
    delimiter = max(",;\t", key=lambda mark: first.count(mark.encode()))
    cells = first.decode("utf-8-sig").split(delimiter)
    if len(cells) == _V2017_WIDTHS.get(table):
        raise _v2017_error(path)
    if header_at is None:
        return block, delimiter, 0
    names = list(COLUMNS[table])
    if list(map(_comparable_name, cells)) != list(map(_comparable_name, names)):
        raise InputError(f"{path}, line {header_at + 1}: the columns of {table} must be, in order: {', '.join(names)}")
    return b"\n".join(lines[header_at + 1 :]), delimiter, header_at + 1


def _comparable_name(name: str) -> str:
    """Normalise a column's name. The published schema has both mpki and mkpi."""
    return name.lower().strip('" \r').replace("mpki", "mkpi")


def _parse_block(
    path: Path, block: bytes, types: dict[str, pa.DataType], delimiter: str, lines_before: int
) -> pa.Table:
    start = block[:_PADDING_BYTES]
    if f"{delimiter} ".encode() in start or f" {delimiter}".encode() in start:
        block = re.sub(rb" *([,;\t\n]) *", rb"\1", block)  # no published cell holds a space
    try:
        return arrow_csv.read_csv(
            pa.BufferReader(block),
            arrow_csv.ReadOptions(column_names=list(types), use_threads=False, block_size=len(block) + 1),
            arrow_csv.ParseOptions(
                delimiter=delimiter, invalid_row_handler=lambda row: "error" if row.text.strip() else "skip"
            ),
            arrow_csv.ConvertOptions(column_types=types, strings_can_be_null=True, null_values=[""]),
        )
    except pa.ArrowInvalid as error:
        raise _error_at_line(str(error), path, block, list(types), lines_before) from None


def _error_at_line(message: str, path: Path, block: bytes, names: list[str], lines_before: int) -> InputError:
    """Return Arrow's message, with the file's line and the column's name in place of its own numbers."""
    place = str(path)
    cause = message
    if row := re.search(r"Row #(\d+): ", message):
        filled_lines = [at for at, line in enumerate(block.split(b"\n"), 1) if line.strip(b"\r")]
        number = min(int(row[1]), len(filled_lines))  # Arrow counts no empty line
        place += f", line {lines_before + filled_lines[number - 1]}"
        cause = message[row.end() :]
    if column := re.search(r"column #(\d+)", message):
        place += f", {names[int(column[1])]}"
    return InputError(f"{place}: {cause[:200]}")

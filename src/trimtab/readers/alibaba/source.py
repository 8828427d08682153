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
from trimtab.readers.files import MAX_LINE_CHARS, reading

# In the order of conversion: a table comes after those that it is joined with. Numbers are marked with #.
COLUMNS = {
    "machine_meta": "machine_id #time_stamp failure_domain_1 failure_domain_2 #cpu_num #mem_size status",
    "container_meta": "container_id machine_id #time_stamp app_du status #cpu_request #cpu_limit #mem_size",
    "batch_task": "task_name #instance_num job_name task_type status #start_time #end_time #plan_cpu #plan_mem",
    "batch_instance": "instance_name task_name job_name task_type status #start_time #end_time machine_id #seq_no "
    "#total_seq_no #cpu_avg #cpu_max #mem_avg #mem_max",
    "machine_usage": "machine_id #time_stamp #cpu_util_percent #mem_util_percent #mem_gps #mkpi #net_in #net_out "
    "#disk_io_percent",
    "container_usage": "container_id machine_id #time_stamp #cpu_util_percent #mem_util_percent #cpi #mem_gps #mpki "
    "#net_in #net_out #disk_io_percent",
}
_V2017_WIDTHS = {"batch_instance": 12, "batch_task": 8, "container_usage": 12}
_V2017_ONLY = ("server_event", "server_usage", "container_event")
_NAME = re.compile(rf"({'|'.join([*COLUMNS, *_V2017_ONLY])})\.(csv|csv\.gz|tar\.gz)", re.IGNORECASE)
_BLOCK_BYTES = 1 << 24


def _v2017(path: Path) -> InputError:
    return InputError(
        f"{path}: this is Alibaba's v2017 trace, whose columns and units differ; trimtab reads v2018 only"
    )


def has_tables(path: Path) -> bool:
    return any(_NAME.fullmatch(file.name) for file in (path.iterdir() if path.is_dir() else [path]))


def table_files(path: Path) -> dict[str, Path]:
    """The file of each table that is there. An unpacked copy is preferred to its archive."""
    found: dict[str, Path] = {}
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        if match := _NAME.fullmatch(file.name):
            if match[1].lower() in _V2017_ONLY:
                raise _v2017(file)
            found.setdefault(match[1].lower(), file)
    if not found:
        raise InputError(
            f"{path}: no Alibaba table here; they are named {', '.join(COLUMNS)} with .csv, .csv.gz or .tar.gz"
        )
    return {name: found[name] for name in COLUMNS if name in found}


def batches(table: str, path: Path, advance: Callable[[float], None]) -> Iterator[pa.Table]:
    """The table's rows, a block at a time. `advance` is told the bytes of the file that were read."""
    types = {name.lstrip("#"): pa.float64() if "#" in name else pa.string() for name in COLUMNS[table].split()}
    try:
        with reading(path), path.open("rb") as raw:
            position = 0
            for stream in _streams(path, raw):
                lines_before, delimiter = 0, ""
                for block in _blocks(path, stream):
                    if not delimiter:
                        block, delimiter, lines_before = _after_header(table, path, block, list(types))
                    if block.strip():
                        yield _parsed(path, block, types, delimiter, lines_before)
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


def _blocks(path: Path, stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(_BLOCK_BYTES):
        rest = stream.readline(MAX_LINE_CHARS)
        if len(rest) == MAX_LINE_CHARS:
            raise InputError(f"{path}: a line is longer than {MAX_LINE_CHARS:,} characters")
        yield block + rest


def _after_header(table: str, path: Path, block: bytes, names: list[str]) -> tuple[bytes, str, int]:
    """The published files have no header, but copies often do. Returns the rest, the delimiter and the lines cut."""
    lines = block.split(b"\n", 10)
    headers = [at for at, line in enumerate(lines[:10]) if re.search(rb"machine_id|start_time", line, re.IGNORECASE)]
    first = lines[headers[0]] if headers else block.lstrip().partition(b"\n")[0]
    delimiter = max(",;\t", key=lambda mark: first.count(mark.encode()))
    cells = first.decode("utf-8-sig").lower().split(delimiter)
    if len(cells) == _V2017_WIDTHS.get(table):
        raise _v2017(path)
    if headers and [cell.strip('" \r').replace("mpki", "mkpi") for cell in cells] != [
        n.replace("mpki", "mkpi") for n in names
    ]:
        raise InputError(f"{path}, line {headers[0] + 1}: the columns of {table} must be, in order: {', '.join(names)}")
    cut = headers[0] + 1 if headers else 0
    return b"\n".join(lines[cut:]), delimiter, cut


def _parsed(path: Path, block: bytes, types: dict[str, Any], delimiter: str, lines_before: int) -> pa.Table:
    if delimiter.encode() + b" " in block[:4096] or b" " + delimiter.encode() in block[:4096]:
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
        row = re.search(r"Row #(\d+): ", str(error))
        column = re.search(r"column #(\d+)", str(error))
        filled = [at for at, line in enumerate(block.split(b"\n"), 1) if line.strip(b"\r")]
        place = f", line {lines_before + filled[min(int(row[1]), len(filled)) - 1]}" if row else ""
        place += f", {list(types)[int(column[1])]}" if column else ""
        raise InputError(f"{path}{place}: {str(error)[row.end() if row else 0 :][:200]}") from None

"""Opening input files: gzip, the limit on what one may unpack to, and errors that name the file."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

from trimtab.errors import InputError

MAX_DOCUMENT_BYTES = 1 << 30
"""For files that are parsed whole. Streamed ones have no limit on size."""
MAX_LINE_CHARS = 1 << 20
MAX_GZIP_RATIO = 300
"""Traces unpack to 5 to 50 times their size, and one repeated line to about 1,000 times."""
_ALWAYS_UNPACKED_BYTES = 1 << 24
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".fods")
_ZIP_OR_XLS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # .xlsx and .ods files are zip archives


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn a failure to read `path` into an InputError."""
    try:
        yield
    except UnicodeDecodeError as error:
        refuse_workbook(path)
        raise InputError(f"{path}: not UTF-8 text ({error.reason}); save it as UTF-8") from None
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the compressed data is cut short or corrupt ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None


def refuse_workbook(path: object) -> None:
    """Raise if `path` is a spreadsheet's workbook or a zip archive, whatever its name."""
    if not isinstance(path, Path) or not path.is_file():
        return
    with suppress(OSError), path.open("rb") as stream:
        start = stream.read(4)
        save = "save the sheet as CSV (UTF-8)"
        if path.suffix.lower() in WORKBOOK_SUFFIXES and start.startswith((*_ZIP_OR_XLS, b"<")):
            raise InputError(f"{path}: this is a spreadsheet's workbook, which trimtab cannot read; {save}") from None
        if start in _ZIP_OR_XLS:
            raise InputError(f"{path}: this is a zip archive or a workbook; unpack it, or {save}") from None


def entries(path: Path) -> list[Path]:
    """List what a folder holds, in order; or the file itself."""
    return sorted(path.iterdir()) if path.is_dir() else [path]


def only_file(path: Path) -> list[Path]:
    """List the files of a format that has just one."""
    return [path] if path.is_file() else []


class _LimitedGzip(gzip.GzipFile):
    """Refuses a small file that would fill the memory."""

    _unpacked_bytes = 0

    def read(self, size: int | None = -1) -> bytes:
        return self._counted(super().read(size))

    def read1(self, size: int = -1) -> bytes:
        return self._counted(super().read1(size))

    def _counted(self, data: bytes) -> bytes:
        self._unpacked_bytes += len(data)
        packed_bytes = cast(IO[bytes], self.fileobj).tell()
        if self._unpacked_bytes > max(_ALWAYS_UNPACKED_BYTES, MAX_GZIP_RATIO * packed_bytes):
            raise InputError(
                f"{self.name}: unpacks to more than {MAX_GZIP_RATIO} times its size, the limit for gzip; "
                "if that is right, unpack it first"
            )
        return data


def open_bytes(path: Path) -> IO[bytes]:
    return cast(IO[bytes], _LimitedGzip(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def open_text(path: Path) -> IO[str]:
    return io.TextIOWrapper(open_bytes(path), encoding="utf-8-sig")


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with reading(path), open_text(path) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARS), ""), 1):
            if len(line) == MAX_LINE_CHARS:
                raise too_long_error(path, number)
            yield number, line


def too_long_error(path: Path, line: int) -> InputError:
    return InputError(f"{path}, line {line}: longer than {MAX_LINE_CHARS:,} characters, the limit for a line")


def head(path: Path, size: int = 1 << 16) -> bytes:
    with reading(path), open_bytes(path) as stream:
        return stream.read(size)


def head_of_text(path: Path) -> bytes:
    return head(path).removeprefix(codecs.BOM_UTF8)


def read_document(path: Path) -> bytes:
    with reading(path):
        if path.stat().st_size > MAX_DOCUMENT_BYTES:
            raise too_large_error(path)
        return path.read_bytes()


def too_large_error(path: Path) -> InputError:
    return InputError(f"{path}: holds more than {MAX_DOCUMENT_BYTES >> 20:,} MiB, the limit for this format")


def parse_json(data: bytes | bytearray, path: Path) -> Any:
    try:
        with reading(path):
            return json.loads(data)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}, column {error.colno}: bad JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: the JSON is nested too deeply, or holds a number too long") from None

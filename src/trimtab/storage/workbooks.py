"""Telling a spreadsheet's own file, which trimtab does not read, whatever its name."""

import re
import zipfile
from pathlib import Path

from trimtab.errors import InputError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".fods")
_START_BYTES = 1 << 13
_XLS = bytes.fromhex("d0cf11e0a1b11ae1")
_ZIP = b"PK\x03\x04"
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_SPREADSHEET_TYPE = re.compile(rb"opendocument\.spreadsheet|microsoft-com:office:(spreadsheet|excel)")


def refuse_workbook(path: object) -> None:
    if isinstance(path, Path) and _is_workbook(path):
        raise InputError(
            f"{path}: this is a spreadsheet's workbook, which trimtab cannot read; save the sheet as CSV (UTF-8)"
        ) from None


def _is_workbook(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with path.open("rb") as stream:
            start = stream.read(_START_BYTES)
        if start.startswith(_ZIP):
            return bool(_SPREADSHEET_TYPE.search(start)) or _has_excels_folder(path)
    except (OSError, zipfile.BadZipFile):
        return False
    if _MARKUP.match(start):
        return bool(_SPREADSHEET_TYPE.search(start))
    return start.startswith(_XLS)


def _has_excels_folder(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return any(name.startswith("xl/") for name in archive.namelist())

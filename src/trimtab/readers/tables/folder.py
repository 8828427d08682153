"""Finding the tables in a folder."""

from collections.abc import Sequence
from pathlib import Path

from trimtab.errors import InputError
from trimtab.storage.files import reading
from trimtab.storage.folders import SUMMARY
from trimtab.storage.workbooks import WORKBOOK_SUFFIXES

SUFFIXES = (".csv", ".parquet", ".csv.gz", ".tsv", ".txt")


def table_in(folder: Path, stem: str) -> Path | None:
    """The file of `folder` that holds the table called `stem`."""
    found = _named(folder, stem, SUFFIXES)
    if len(found) > 1:
        raise InputError(
            f"{folder}: both {found[0].name} and {found[1].name} could be the {stem} table; rename or move one"
        )
    # A workbook is taken only so that reading it says to save it as CSV. Otherwise the table would pass for absent.
    found = found or _named(folder, stem, WORKBOOK_SUFFIXES)
    return found[0] if found else None


def _named(folder: Path, stem: str, suffixes: Sequence[str]) -> list[Path]:
    names = {stem + suffix for suffix in suffixes}
    with reading(folder):
        return sorted(path for path in folder.iterdir() if path.name.lower() in names)


def table_files(path: Path, *stems: str) -> list[Path]:
    """The file itself; or the folder's tables of these names, and the summary that `convert` puts beside them."""
    if not path.is_dir():
        return [path]
    found = [*(table_in(path, stem) for stem in stems), path / SUMMARY]
    return [file for file in found if file and file.is_file()]

"""Finding the tables in a folder."""

from pathlib import Path

from trimtab.errors import InputError
from trimtab.folders import SUMMARY
from trimtab.readers.files import reading

SUFFIXES = (".csv", ".parquet", ".csv.gz", ".tsv", ".txt")


def table_in(folder: Path, stem: str) -> Path | None:
    """The file of `folder` that holds the table called `stem`."""
    names = {stem + suffix for suffix in SUFFIXES}
    with reading(folder):
        found = sorted(path for path in folder.iterdir() if path.name.lower() in names)
    if len(found) > 1:
        raise InputError(f"{folder}: both {found[0].name} and {found[1].name} could be the {stem} table")
    return found[0] if found else None


def table_files(path: Path, *stems: str) -> list[Path]:
    """The file itself; or the folder's tables of these names, and the summary that `convert` puts beside them."""
    if not path.is_dir():
        return [path]
    found = [*(table_in(path, stem) for stem in stems), path / SUMMARY]
    return [file for file in found if file and file.is_file()]

"""The files that a user's own balancer or figure script opens, which no config names."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trimtab.workflow.bundle import PACKAGE

_SOFTWARE = (PACKAGE, Path(sys.prefix).resolve(), Path(sys.base_prefix).resolve())
"""An environment often lies in the study's folder."""


@contextmanager
def files_read_under(folders: Sequence[Path]) -> Iterator[list[Path]]:
    """Collect the files that the block reads and does not write. The list is filled when the block ends."""
    read: set[str] = set()
    written: set[str] = set()
    is_watching = True

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if is_watching and event == "open" and not isinstance(arguments[0], int):
            path, _, flags = arguments
            opened = read if flags & os.O_ACCMODE == os.O_RDONLY else written
            opened.add(os.path.abspath(os.fsdecode(path)))  # noqa: PTH100, as only this removes ".."

    sys.addaudithook(note)  # it cannot be removed
    found: list[Path] = []
    try:
        yield found
    finally:
        is_watching = False
    files = sorted(map(Path, read - written))
    found += [file for file in files if any(_is_data_in(folder, file) for folder in folders)]


def _is_data_in(folder: Path, file: Path) -> bool:
    if not file.is_relative_to(folder) or not file.is_file():
        return False
    is_hidden = any(part.startswith((".", "__pycache__")) for part in file.relative_to(folder).parts)
    return not is_hidden and not any(map(file.resolve().is_relative_to, _SOFTWARE))

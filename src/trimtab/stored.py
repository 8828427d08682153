"""Opening a study's result folder. This is the one place where an older format is migrated."""

from pathlib import Path

from trimtab.model.result import Result
from trimtab.readers.uses import Use, read_for
from trimtab.storage.results import read_result


def open_result(folder: Path) -> Result:
    with read_for(Use.RESULT, folder):
        return read_result(folder)

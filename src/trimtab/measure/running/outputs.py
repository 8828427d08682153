"""The files that a run writes, and that are kept with its record."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from trimtab.measure.store.records import OUTPUTS
from trimtab.storage.checksums import Stamp, stamp_of
from trimtab.storage.folders import files_under
from trimtab.support.masking import without_known_secrets

_PIECE_BYTES = 1 << 20


class Outputs:
    """Each lies in the run's own folder, or else where the program ran. There, only what this run wrote counts."""

    def __init__(self, names: Sequence[str], out: Path, cwd: Path) -> None:
        self._names = names
        self._out = out
        self._cwd = cwd
        self._before: dict[Path, Stamp | None] = {}

    def note_what_is_there(self) -> None:
        self._before = {file: stamp_of(file) for name in self._names for file in files_under(self._cwd / name)}

    def keep_in(self, kept: Path) -> str:
        """Keep them all, and return what is wrong if one is missing."""
        for name in self._names:
            written = {file: file.relative_to(self._out) for file in files_under(self._out / name)}
            beside = [file for file in files_under(self._cwd / name) if stamp_of(file) != self._before.get(file)]
            written = written or {file: file.relative_to(self._cwd) for file in beside}
            if not written:
                return f"it did not write its output {name}, in {{out}} or where it ran"
            for file, place in written.items():
                copy = kept / OUTPUTS / place
                copy.parent.mkdir(parents=True, exist_ok=True)
                if not copy.exists():  # a file of a folder may be listed too
                    _copy_masked(file, copy)
                    copy.chmod(0o444)
        return ""


def _copy_masked(file: Path, copy: Path) -> None:
    """Copy a text without its secrets. In any other file, a replacement would shift what follows."""
    with file.open("rb") as source, copy.open("wb") as sink:
        is_text = b"\0" not in source.read(_PIECE_BYTES)
        source.seek(0)
        while is_text and (piece := source.read(_PIECE_BYTES)):
            text = (piece + source.readline()).decode(errors="surrogateescape")
            sink.write(without_known_secrets(text).encode(errors="surrogateescape"))
        shutil.copyfileobj(source, sink)

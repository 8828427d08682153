"""A long job's index, which holds the outline and the landmarks of each thread's file.

It only saves time. An entry is found by its file's checksum, and one that is not there is worked out from the file.
An experiment's recordings get none: an archive takes all of those files, and checksums would give scrubbed names away.
"""

import zlib
from contextlib import suppress
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import numpy as np
from numpy.typing import ArrayLike

from trimtab.model.arrays import Ints
from trimtab.model.long_trace import MOST_ROWS_WHOLE
from trimtab.readers.recording import folder
from trimtab.readers.recording.decoding import content_of
from trimtab.readers.recording.format import Record
from trimtab.readers.recording.landmarks import Landmarks, landmarks_of
from trimtab.readers.recording.thinning import OUTLINED, Content, all_records, outline
from trimtab.storage.files import reading
from trimtab.support.progress import progress
from trimtab.support.room import free_memory

VERSION = 1
"""Raise it when an entry's layout or meaning changes. Older entries are then not found."""
_UNREADABLE = (OSError, BadZipFile, KeyError, EOFError, RuntimeError, ValueError, zlib.error)


def write_index(job: Path) -> None:
    """Write none for a short job, or if the memory or the disk is short."""
    files = folder.call_files(job)
    sizes = [file.stat().st_size for file in files]
    if sum(sizes) // folder.BYTES_IN_A_ROW <= MOST_ROWS_WHOLE or folder.MEMORY_FOR_A_BYTE * max(sizes) > free_memory():
        return
    with (
        suppress(OSError, MemoryError),
        folder.written_whole(job / folder.INDEX_FILE) as partial,
        ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1) as index,
        progress("indexing", len(files)) as advance,
    ):
        for path in files:
            data = content_of(path)
            content, key = all_records(data), _key(path, data)
            sound = np.array([[content.records, content.end]])
            index.writestr(f"{key}.outline", _packed([*outline(content).tables.values(), sound]))
            found = landmarks_of(data, content)
            index.writestr(f"{key}.landmarks", _packed([*found.skeleton.values(), *found[1:]] if found else []))
            advance(1)


class Index:
    def __init__(self, job: Path) -> None:
        self.job = job
        self._file = None
        with suppress(*_UNREADABLE):
            self._file = ZipFile(job / folder.INDEX_FILE)
        self._keys: dict[Path, str] = {}
        """Of the files that are known to be as they were."""

    def outline(self, path: Path, data: Ints) -> Content:
        key = _key(path, data) if self._file else ""
        if not (arrays := self._entry(f"{key}.outline")):
            return outline(all_records(data, OUTLINED))
        self._keys[path] = key
        return Content(dict(zip(Record, arrays, strict=False)), *arrays[-1][0].tolist())

    def with_landmarks(self, path: Path) -> tuple[Ints, Landmarks | Content]:
        """Return the bytes of a file whose outline was asked for. If it has no landmarks, all its records are given."""
        arrays = self._entry(f"{self._keys.get(path)}.landmarks")
        if arrays:
            landmarks = Landmarks(dict(zip(Record, arrays, strict=False)), *arrays[len(Record) :])
            with reading(path):
                return np.asarray(np.memmap(path, mode="c")), landmarks  # few of its pages are needed
        data = content_of(path)
        content = all_records(data)
        return data, (landmarks_of(data, content) if arrays is None else None) or content

    def _entry(self, name: str) -> list[Ints] | None:
        with suppress(*_UNREADABLE):
            return _unpacked(self._file.read(name)) if self._file else None
        return None


def _key(path: Path, data: Ints) -> str:
    return f"{VERSION}/{path.stem}-{len(data)}-{zlib.crc32(data.data):08x}"


def _packed(tables: list[Ints]) -> bytes:
    """Return their number, their shapes and their values."""
    parts: list[ArrayLike] = [[len(tables)], *(table.shape for table in tables), *map(np.ravel, tables)]
    return np.concatenate(parts, dtype="<i8").tobytes()


def _unpacked(packed: bytes) -> list[Ints]:
    values = np.frombuffer(packed, "<i8").astype(np.int64)
    at = 1 + 2 * int(values[0])
    tables: list[Ints] = []
    for rows, columns in values[1:at].reshape(-1, 2).tolist():
        tables.append(values[at : at + rows * columns].reshape(rows, columns))
        at += rows * columns
    return tables

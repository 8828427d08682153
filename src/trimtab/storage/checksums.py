"""SHA-256 of files. A large file is read once, and again only after the file system shows a change."""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

SMALL_BYTES = 64 << 10
"""Reading a file below this size costs no more than looking it up."""
SETTLED_NS = 2 * 10**9
"""Time stamps are coarse, so a file that changed just now can change again under the same stamp."""


class Stamp(NamedTuple):
    """What shows that a file changed. `cp -p`, `mv` and `touch` can set `written_ns`, but not `changed_ns`."""

    size: int
    written_ns: int
    changed_ns: int
    inode: int


def stamp_of(path: Path) -> Stamp | None:
    """Return a file's stamp, or None for anything but a regular file."""
    with suppress(OSError, ValueError):
        if path.is_file():
            status = path.stat()
            return Stamp(status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    return None


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _read_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Checksums:
    cache: Path | None = None
    """The folder that remembers them. Without one, every file is read."""

    def of(self, path: Path) -> str | None:
        """Return a file's checksum, or None if there is no such file."""
        stamp = stamp_of(path)
        if stamp is None:
            return None
        if self.cache is None or stamp.size < SMALL_BYTES:
            return _read_checksum(path)
        entry = self.cache / digest(str(path.absolute()))
        with suppress(OSError, ValueError):
            known_stamp, checksum = json.loads(entry.read_bytes())
            if tuple(known_stamp) == stamp:
                return checksum
        is_settled = time.time_ns() - stamp.changed_ns > SETTLED_NS
        checksum = _read_checksum(path)
        if is_settled and stamp_of(path) == stamp:
            with suppress(OSError):
                self.cache.mkdir(parents=True, exist_ok=True)
                entry.write_text(json.dumps([stamp, checksum]))
        return checksum

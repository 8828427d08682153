"""Writing a file that appears whole, and never in place of another."""

import errno
import os
import secrets
from contextlib import suppress
from pathlib import Path

_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


def write_once(path: Path, content: bytes) -> None:
    """Write a read-only file, or raise FileExistsError."""
    path.parent.mkdir(parents=True, exist_ok=True)
    drafts = path.with_name(f".partial-{path.name}")
    while not os.path.lexists(path):
        draft = drafts / secrets.token_hex(8)
        try:
            with suppress(FileExistsError):
                drafts.mkdir()
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o444), "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _put_in_place(draft, path)
            return
        except FileNotFoundError:  # another writer of this name removed the draft
            if not path.parent.is_dir():
                raise
        finally:
            with suppress(OSError):
                draft.unlink(missing_ok=True)
                drafts.rmdir()
    raise _taken(path)


def _put_in_place(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)  # unlike a rename, it fails where the name is taken
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        # Of two writers, the later to look sees the other's draft or its file. So only one can rename, with no lock.
        for other in set(draft.parent.iterdir()) - {draft}:
            other.unlink(missing_ok=True)
        if os.path.lexists(path):
            raise _taken(path) from None
        draft.rename(path)


def _taken(path: Path) -> FileExistsError:
    return FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))

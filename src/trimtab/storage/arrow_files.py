"""Opening files for pyarrow, which takes a path only if it is UTF-8."""

import os
from pathlib import Path
from typing import Literal

import pyarrow as pa


def arrow_file(path: Path, mode: Literal["rb", "wb"] = "rb") -> pa.NativeFile:
    """Open a file. It is closed when nothing refers to it."""
    return pa.OSFile(os.fsencode(path), mode)

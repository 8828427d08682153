"""Messages for the end of `trimtab run`, since Snakemake's own output buries them."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

_VARIABLE = "TRIMTAB_MESSAGES"


class Message(NamedTuple):
    text: str
    status: int
    """The exit status of a failure, or 0."""


def keep(text: str, status: int = 0) -> bool:
    """Keep a message for the end of `trimtab run`, and return whether one is there to show it."""
    with suppress(KeyError, OSError), os.fdopen(os.open(os.environ[_VARIABLE], os.O_WRONLY | os.O_APPEND), "w") as file:
        print(json.dumps(Message(text, status)), file=file, flush=True)
        return True
    return False


def say(text: str) -> None:
    """Print a message at the end of `trimtab run`, or now under plain Snakemake."""
    if not keep(text):
        print(text, file=sys.stderr)


@contextmanager
def collecting(file: Path) -> Iterator[list[Message]]:
    """Collect the messages of this process and its jobs. The list is filled when the block ends."""
    messages: list[Message] = []
    file.write_text("")
    os.environ[_VARIABLE] = str(file.absolute())
    try:
        yield messages
    finally:
        del os.environ[_VARIABLE]
        messages += [Message(*json.loads(line)) for line in dict.fromkeys(file.read_text().splitlines())]
        file.unlink()

"""Options and output that several commands share."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from trimtab.support.names import visible

if TYPE_CHECKING:
    from trimtab.model.result import Result

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write the results to.")]
OPTIONS = "the options"
"""Stands for the command line in a message, where a config's name would."""


def tell(result: "Result", stream: TextIO | None = None) -> None:
    """Print the notes on standard error, and the answer on `stream` or standard output."""
    from trimtab.publish import findings_of

    for note in dict.fromkeys(result.notes):
        print(visible(note), file=sys.stderr)
    for finding in findings_of(result):
        print(visible(finding), file=stream)

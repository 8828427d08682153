"""Options and output that several commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from trimtab.report.sections.section import Section
    from trimtab.tables import Cluster, Result

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]


def given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def tell(result: "Result", section: Callable[["Result"], "Section"] | None = None) -> None:
    """The answer on standard output, and the notes on standard error."""
    for note in dict.fromkeys(result.notes):
        print(note, file=sys.stderr)
    for finding in section(result).findings if section else ():
        print(finding)


@contextmanager
def opened_cluster(trace: Path) -> Iterator["Cluster"]:
    """A converted Alibaba trace, or a published one converted into a temporary folder."""
    import tempfile

    from trimtab.formats.alibaba.conversion import convert_alibaba
    from trimtab.formats.alibaba.converted import is_converted, open_converted

    if is_converted(trace):
        yield open_converted(trace)
        return
    with tempfile.TemporaryDirectory(prefix="trimtab-") as folder:
        convert_alibaba(trace, Path(folder))
        yield open_converted(Path(folder))

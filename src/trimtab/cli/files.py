"""Commands that turn files into trimtab's tables, and results into a page."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.shared import Out, tell
from trimtab.support.names import visible

app = typer.Typer()
Option = typer.Option


@app.command()
def counters(file: Annotated[Path, typer.Argument(metavar="FILE", help="perf stat's text, CSV or JSON.")]) -> None:
    """Print perf stat's counts as a CSV table.

    There is a row for each interval and each CPU, thread or cgroup. cpi is cycles per instruction; ref_cpi counts
    reference cycles instead, which tick at a fixed rate whatever the clock speed.
    """
    from trimtab.readers.counts import read_counters
    from trimtab.storage.results import write_csv

    rows, notes = read_counters(file)
    for note in notes:
        print(note, file=sys.stderr)
    write_csv(rows.drop(columns="cpu_s"), sys.stdout.buffer)


@app.command()
def convert(
    trace: Annotated[Path, typer.Argument(metavar="TRACE", help="A file or folder.")],
    out: Out,
    trace_format: Annotated[
        str | None, Option("--format", metavar="NAME", help="The trace's format, if trimtab does not recognise it.")
    ] = None,
    time_unit: Annotated[str | None, Option(metavar="s|ms|us|ns", help="Paje: the unit of its times.")] = None,
    state_type: Annotated[str | None, Option(metavar="NAME", help="Paje: the state type that holds the tasks.")] = None,
    machine_memory_bytes: Annotated[
        float | None, Option(min=1, metavar="N", help="Cluster traces: the largest machine's memory, in bytes.")
    ] = None,
) -> None:
    """Turn a trace into plain tables, which the other commands read too."""
    from trimtab.readers.converting import convert_trace
    from trimtab.readers.reader import ReadOptions
    from trimtab.readers.traces import recognise

    options = ReadOptions(time_unit, state_type, machine_memory_bytes)
    if result := convert_trace(recognise(trace, trace_format), trace, options, out):
        tell(result)


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="RESULT...", help="Folders that other commands wrote.")],
    out: Out,
    title: Annotated[str, Option(help="The page's title.")] = "trimtab report",
) -> None:
    """Make figures and one HTML page from other commands' results."""
    from trimtab.publish import write_report
    from trimtab.readers.uses import Use, refuse_other_use
    from trimtab.stored import open_result
    from trimtab.studies import study_names

    results = [open_result(folder) for folder in folders]
    for folder, result in zip(folders, results, strict=True):
        if result.study not in study_names():
            refuse_other_use(Use.RESULT, folder)
    named = list(zip(_distinct_names(folders), results, strict=True))
    findings = write_report(named, out, title, folders)
    print(*map(visible, findings), f"Wrote {out / 'index.html'}.", sep="\n")


def _distinct_names(folders: list[Path]) -> list[str]:
    """Return the folders' names. Equal ones are numbered by their place on the command line."""
    names = [visible(folder.resolve().name) for folder in folders]
    return [name if names.count(name) == 1 else f"{name}-{at}" for at, name in enumerate(names, 1)]

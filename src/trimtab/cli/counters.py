"""Commands on counters, clocks and the host."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from trimtab.cli.shared import Out, given, tell

app = typer.Typer()
WriteCommand = Annotated[
    str, typer.Option(metavar="COMMAND", help="How to write sysfs without root, such as 'sudo -n tee'.")
]


@app.command()
def doctor() -> None:
    """Say what this host can measure, and how to get the rest."""
    import textwrap

    from trimtab.measure.doctor import diagnose

    for topic, sentence in diagnose():
        print(textwrap.fill(sentence, 100, initial_indent=f"{topic:11}", subsequent_indent=" " * 11))


@app.command()
def restore(write_command: WriteCommand = "") -> None:
    """Put back the frequency settings that a killed campaign left."""
    import shlex

    from trimtab.host.guard import host_lock, restore_saved
    from trimtab.host.sysfs import Sysfs

    with host_lock(wait=False):
        restored = restore_saved(Sysfs.of_host(shlex.split(write_command)))
    print("Restored the frequency settings." if restored else "Nothing to restore.")


@app.command()
def counters(file: Annotated[Path, typer.Argument(metavar="FILE", help="perf stat's text, CSV or JSON.")]) -> None:
    """Print perf stat's counts and both CPIs as CSV, a row for each interval and scope."""
    from trimtab.formats.counts import read_counters
    from trimtab.formats.results import write_csv

    rows, notes = read_counters(file)
    for note in notes:
        print(note, file=sys.stderr)
    write_csv(rows.drop(columns="cpu_s"), sys.stdout.buffer)


@app.command()
def cpi(
    counts: Annotated[Path, typer.Argument(metavar="COUNTS", help="A Counts table.")],
    out: Out,
    by: Annotated[str, typer.Option(metavar="COL,COL", help="The columns that make a group.")] = "",
) -> None:
    """Compare the two CPIs across frequencies, and say which to trust."""
    from trimtab.cpi.analysis import analyse_cpi
    from trimtab.formats.counts import read_counts
    from trimtab.formats.results import write_result
    from trimtab.report.sections.cpi import cpi_section

    result = analyse_cpi(read_counts(counts), [name for name in by.split(",") if name.strip()] or None)
    write_result(result, out, [counts])
    tell(result, cpi_section)


@app.command()
def clocks(
    out: Out,
    frequency: Annotated[
        list[str] | None, typer.Option(metavar="GHZ", help="Also measure tick rates at this frequency, turbo, or auto.")
    ] = None,
    write_command: WriteCommand = "",
) -> None:
    """Measure this host's clocks. Under mpiexec, also compare the ranks' clocks."""
    import shlex
    import time

    from trimtab.config.measuring import Clocks
    from trimtab.formats.results import write_result
    from trimtab.host.ranks import compare_ranks, under_mpiexec
    from trimtab.measure.clock_tables import clock_tables
    from trimtab.measure.clocks import measure_clocks
    from trimtab.measure.store import Shelf
    from trimtab.report.sections.clocks import clocks_section

    levels = "auto" if frequency == ["auto"] else frequency or "none"
    settings = Clocks.checked(given(frequencies=levels, write_command=shlex.split(write_command)), "the options")
    ranks = compare_ranks() if under_mpiexec() else []
    if ranks is None:
        return
    measured = measure_clocks(settings, ranks)
    result = clock_tables({"default": Shelf(out / "records").write(f"clocks-{time.time_ns()}", measured)})
    write_result(result, out)
    tell(result, clocks_section)

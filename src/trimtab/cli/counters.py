"""Commands on counters, clocks and the host."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.cli.shared import Out, given, tell
from trimtab.errors import HostError

if TYPE_CHECKING:
    from trimtab.tables import Result

app = typer.Typer()
WriteCommand = Annotated[
    str, typer.Option(metavar="COMMAND", help="How to write sysfs without root, such as 'sudo -n tee'.")
]


def _frequencies(given: list[str]) -> str | list[str]:
    return given[0] if len(given) == 1 and given[0].lower() in ("auto", "none") else given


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


@app.command(context_settings={"allow_interspersed_args": False})
def measure(
    out: Out,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Your program; the built-ins if not given.")
    ] = None,
    frequency: Annotated[
        list[str] | None, typer.Option(metavar="GHZ", help="A frequency to pin, turbo, none, or auto (the default).")
    ] = None,
    repeats: Annotated[int | None, typer.Option(metavar="N", help="Runs at each frequency; 5 by default.")] = None,
    workload: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A built-in: compute, chase, stream, phased or service.")
    ] = None,
    experiment: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="sweep (the default), antagonist or multiplexing.")
    ] = None,
    scale: Annotated[float | None, typer.Option(metavar="X", help="Multiplies the work of the built-ins.")] = None,
    footprint_mib: Annotated[int | None, typer.Option(metavar="N", help="The memory that the built-ins walk.")] = None,
    timeout_s: Annotated[float | None, typer.Option(metavar="S", help="Stop a run that takes longer.")] = None,
    write_command: WriteCommand = "",
) -> None:
    """Count a command, or the built-in workloads, at pinned frequencies. Raw records collect in DIR/records."""
    import shlex

    from trimtab.config.measuring import ANY_NODE, Cpi
    from trimtab.measure.receipts import in_a_new_series, receipt

    options = given(
        frequencies=_frequencies(frequency or ["auto"]),
        repeats=repeats,
        workloads=workload,
        experiments=experiment,
        scale=scale,
        footprint_mib=footprint_mib,
        timeout_s=timeout_s,
        write_command=shlex.split(write_command),
    )
    if command:
        name = Path(command[0]).name
        taken = name in [*(workload or []), "phased"]
        options = {"workloads": [], "commands": {f"my-{name}" if taken else name: {"run": command}}} | options
    settings = in_a_new_series(out / "records", Cpi.checked(options, "the options"))
    (out / "records").mkdir(parents=True, exist_ok=True)  # so that a bad --out fails before the campaign
    found = receipt(out / "records", settings, ANY_NODE, may_measure=True)

    from trimtab.formats.results import write_result
    from trimtab.measure.collect import measured_cpi_result
    from trimtab.report.sections.cpi import cpi_section

    result = measured_cpi_result([found], settings)
    write_result(result, out)
    tell(result, cpi_section)
    if not result.summary.get("valid"):
        raise HostError(f"no run was valid: {_first_cause(result)}")


def _first_cause(result: "Result") -> str:
    return result.tables["runs"]["reason"].iloc[0] if result.tables else "nothing could be measured"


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

    from trimtab.config.measuring import ANY_NODE, Clocks
    from trimtab.formats.results import write_result
    from trimtab.host.ranks import compare_ranks, under_mpiexec
    from trimtab.measure.clock_tables import clock_tables
    from trimtab.measure.clocks import measure_clocks
    from trimtab.measure.store import Shelf
    from trimtab.report.sections.clocks import clocks_section

    levels = _frequencies(frequency or ["none"])
    settings = Clocks.checked(given(frequencies=levels, write_command=shlex.split(write_command)), "the options")
    ranks = compare_ranks() if under_mpiexec() else []
    if ranks is None:
        return
    measured = measure_clocks(settings, ranks)
    Shelf(out / "records").write(f"clocks-{time.time_ns()}", measured)
    result = clock_tables({ANY_NODE: measured})
    write_result(result, out)
    tell(result, clocks_section)

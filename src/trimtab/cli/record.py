"""`trimtab record`."""

import sys
from typing import Annotated

import typer

from trimtab.cli.shared import Out, tell
from trimtab.errors import InputError

app = typer.Typer()
Option = typer.Option
_MOST_STRETCH = 1000
_WRITTEN = (
    "ranks causes waits what_if critical_path rank_timeline why confirm processes threads "
    "utilization metrics resources nodes kinds intervals timeline"
)


@app.command(context_settings={"allow_interspersed_args": False})
def record(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: mpirun -n 8 ./app input")],
    out: Out,
    confirm: Annotated[
        bool, Option("--confirm", help="Test the answer by running the command again, 9 times or more.")
    ] = False,
    repeats: Annotated[
        int, Option(min=3, metavar="N", help="With --confirm: the most rounds of three reruns, if none decides sooner.")
    ] = 10,
    stretch: Annotated[
        list[str] | None,
        Option(metavar="RANK=FACTOR", help="Make a rank's work last longer: 2=1.5 plants a slow rank 2."),
    ] = None,
    mpicc: Annotated[
        str | None, Option(metavar="PROGRAM", help="The C compiler of the program's MPI, if it is not on the PATH.")
    ] = None,
) -> None:
    """Record an MPI program, and say which rank holds it up, where and why.

    The program needs no rebuild. It keeps its input, output and exit status, so the answer goes to standard error.
    DIR gets the tables of `trimtab imbalance`, and the raw records in DIR/records.
    """
    from trimtab import record as recording
    from trimtab.storage.folders import refuse_a_taken_folder

    factors = _factors(stretch or [])
    refuse_a_taken_folder(out, [*(f"{name}.csv" for name in _WRITTEN.split()), "perfetto.json"])
    recorded = recording.record(command, out, mpicc, factors, repeats if confirm else 0)
    tell(recorded.result, sys.stderr)
    raise typer.Exit(recorded.exit_status)


def _factors(texts: list[str]) -> dict[int, float]:
    from trimtab.studies.imbalance.changes import bare_rank, changes_in

    factors = {}
    for text in texts:
        try:
            [(name, factor)] = changes_in(text)
        except ValueError:
            name, factor = "", 0
        rank = bare_rank(name)
        if not rank.isdecimal() or factor is None or not 1 <= factor <= _MOST_STRETCH:
            raise InputError(
                f"--stretch takes a rank's number and a factor from 1 to {_MOST_STRETCH:,}, such as 2=1.5; not {text!r}"
            )
        if int(rank) in factors:
            raise InputError(f"--stretch gives rank {rank} twice")
        factors[int(rank)] = factor
    return factors

"""The `trimtab` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import sys
from typing import Annotated

import typer

from trimtab import __version__
from trimtab.cli import files, host, project, record, studies, watch
from trimtab.support.process import reporting_errors, set_up_process


def _show_version(asked: bool) -> None:
    if asked:
        print(f"trimtab {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Declare the flags that come before a command."""


def build_app(asked: str | None) -> typer.Typer:
    """Return the commands. Of the studies, only `asked`, the one that will be run, gets its flags."""
    app = typer.Typer(
        help=(
            "Find out why a program is slow: which process holds up a parallel run, which load balancer would help, "
            "and whether a change in cycles per instruction (CPI) is interference or only clock speed."
        ),
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        callback=_options,
    )
    studies.add_commands(app, asked)
    for commands in (record, watch, files, project, host):
        app.add_typer(commands.app)
    return app


def main() -> None:
    asked = next((word for word in sys.argv[1:] if not word.startswith("-")), None)
    with reporting_errors():
        set_up_process(starts_workloads=asked in ("run", "measure", "record", "verify"))  # it compares their variables
        build_app(asked)(prog_name="trimtab")

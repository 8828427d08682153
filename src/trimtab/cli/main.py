"""The `trimtab` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import errno
import gc
import io
import os
import signal
import sys
from typing import Annotated, NoReturn

import typer

from trimtab import __version__
from trimtab.cli import counters, project, steps, traces
from trimtab.errors import TrimtabError
from trimtab.workflow.launch import note_failure

app = typer.Typer(
    help="CPI at pinned frequencies, clock checks, load-balancer replay and imbalance metrics.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for commands in (project, counters, traces):
    app.add_typer(commands.app)
app.add_typer(steps.app, name="step", hidden=True)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"trimtab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _spare_the_cpu() -> None:
    # Imports and JSON make millions of lasting objects, which the collector would walk again and again.
    gc.set_threshold(200_000, 50, 100)
    atexit.register(gc.freeze)
    # No analysis gains from BLAS threads, and they spin. Workloads must not inherit the setting.
    if not {"run", "records", "measure"} & set(sys.argv[1:3]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    _spare_the_cpu()
    # As an exception, a termination still removes what was half written.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="trimtab")
    except TrimtabError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        is_bad_path = error.errno in (errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG)
        _fail(f"{error.filename}: {cause}" if error.filename else cause, 2 if is_bad_path else 1)
    except MemoryError:
        _fail("out of memory; give it more, or choose a shorter range or a wider step", 1)


def _fail(message: str, status: int) -> NoReturn:
    print(f"trimtab: {message}", file=sys.stderr)
    if sys.argv[1:2] == ["step"]:
        note_failure(message, status)
    sys.exit(status)

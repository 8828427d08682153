"""A command for each study, and `trimtab measure`. Only the one that is asked for is built."""

import gc
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from trimtab import studies
from trimtab.cli.shared import OPTIONS, Out, tell
from trimtab.errors import InputError

Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="Threads to use; all CPUs by default.")]
Program = Annotated[
    list[str] | None,
    typer.Argument(metavar="[-- COMMAND...]", help="Your program; the built-in workloads if not given."),
]
Setup = Annotated[str | None, typer.Option(metavar="COMMAND", help="Runs before each run, and is not counted.")]
Cleanup = Annotated[str | None, typer.Option(metavar="COMMAND", help="Runs after each run, and is not counted.")]
Warmup = Annotated[str | None, typer.Option(metavar="N", help="Runs that come first, and are not counted.")]
Scan = Annotated[list[str] | None, typer.Option(metavar="NAME=A,B", help="Measure with each value in place of {NAME}.")]
Env = Annotated[list[str] | None, typer.Option(metavar="NAME=VALUE", help="An environment variable for the command.")]
Cwd = Annotated[str | None, typer.Option(metavar="DIR", help="The folder in which the command runs.")]
_MEASURE_HELP = """Measure a program's cycles per instruction (CPI).

It runs the program under perf stat, at fixed clock speeds where this host allows that.
Each run's raw counts are kept in DIR/records.
"""


def add_commands(app: typer.Typer, asked: str | None) -> None:
    measure = _measure_command() if asked == "measure" else _listed_only
    app.command("measure", help=_MEASURE_HELP, context_settings={"allow_interspersed_args": False})(measure)
    for name in studies.study_names():
        package = import_module(f"{studies.__name__}.{name}")
        if getattr(package, "HAS_COMMAND", True):
            app.command(name, help=package.__doc__)(_study_command(name) if name == asked else _listed_only)


def _listed_only() -> None:
    """Stand in `trimtab --help` for a command that is not the one being run."""


def _study_command(name: str) -> Callable[..., None]:
    from trimtab.cli.flags import with_flags

    study = studies.study_named(name)

    def on_one_thread(given: dict[str, Any], out: Out) -> None:
        _execute(name, given, out)

    def on_threads(given: dict[str, Any], out: Out, threads: Threads = None) -> None:
        _execute(name, given, out, threads)

    action = on_threads if study.threads > 1 else on_one_thread
    return with_flags(study.options, study.not_in_command, action, study.command_defaults)


def _measure_command() -> Callable[..., None]:
    from trimtab.cli.flags import with_flags
    from trimtab.host.standard_input import repeatable_input
    from trimtab.measure.settings.commands import words_of

    def action(
        given: dict[str, Any],
        out: Out,
        program: Program = None,
        setup: Setup = None,
        cleanup: Cleanup = None,
        warmup: Warmup = None,
        scan: Scan = None,
        env: Env = None,
        cwd: Cwd = None,
    ) -> None:
        around = {
            "setup": words_of(setup or ""),
            "cleanup": words_of(cleanup or ""),
            "warmup": warmup,
            "scan": {name: values.split(",") for name, values in _assignments("--scan", scan).items()},
            "env": _assignments("--env", env),
            "cwd": cwd,
        }
        around = {key: value for key, value in around.items() if value}
        if program:
            name = Path(program[0]).name
            is_taken = name in [*given.get("workloads", []), "phased"]  # by a built-in that may run too
            if is_taken:
                name = f"my-{name}"
            with repeatable_input() as stdin:
                _execute("cpi", given | {"commands": {name: {"run": program, "stdin": stdin, **around}}}, out)
        elif around:
            raise InputError(f"--{next(iter(around))} applies to a command of your own; give one after --")
        else:
            _execute("cpi", given, out)

    without = {"counts", "commands", "build", "series", "nodes"}
    return with_flags(studies.study_named("cpi").options, without, action, defaults={})


def _assignments(flag: str, texts: list[str] | None) -> dict[str, str]:
    values = {}
    for text in texts or []:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{flag} takes a name, `=` and what it is set to, such as N=4; not {text!r}")
        if name in values:
            raise InputError(f"{flag} gives {name} twice")
        values[name] = value
    return values


def _execute(name: str, given: dict[str, Any], out: Path, threads: int | None = None) -> None:
    from trimtab.studies.needs import Records, Results

    study = studies.study_named(name)
    options = study.options.checked(given, OPTIONS)
    needs = study.needs(options).values()
    # Measured first, so that no analysis library is loaded beside a measurement.
    receipts = []
    for need in needs:
        if isinstance(need, Records):
            from trimtab.measure.receipts import measured_anew

            receipts.append(measured_anew(out / "records", need.settings))

    from trimtab.execute import Places, execute
    from trimtab.storage.results import write_result

    gc.freeze()  # what the imports made is here to stay
    result = execute(study, options, Places(receipts=lambda _: receipts, threads=threads))
    files = [Path(str(source)) for need in needs for _, source in need.sources()]
    folders = [Path(str(folder)) for need in needs if isinstance(need, Results) for folder in need.names]
    write_result(result, out, [*files, *folders])
    tell(result)

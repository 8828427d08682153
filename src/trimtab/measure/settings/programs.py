"""Each program of the user's that a campaign starts, with the folder and environment that it starts in."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trimtab.measure.settings.commands import Command, point_name
from trimtab.measure.settings.options import Campaign

# A shell does this inside perf, so that a variable such as LD_PRELOAD reaches the program and not perf.
_IN_PLACE = 'cd "$1" || exit 127; shift; while [ "$1" != -- ]; do export "$1"; shift; done; shift; exec "$@"'


@dataclass(frozen=True)
class Program:
    title: str  # for messages, such as "the set-up of xz"
    words: Sequence[str]
    inputs: Sequence[str] = ()
    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def line(self) -> list[str]:
        """Return the command that starts it."""
        if not self.cwd and not self.env:
            return list(self.words)
        assignments = [f"{name}={value}" for name, value in self.env.items()]
        return ["sh", "-c", _IN_PLACE, "sh", str(self.folder.absolute()), *assignments, "--", *self.words]

    @property
    def folder(self) -> Path:
        return Path(self.cwd or ".").expanduser()

    def from_here(self, name: str) -> str:
        """Return a path that the program is given, as seen from trimtab's own folder."""
        if not self.cwd or name.startswith(("/", "~")):
            return name
        return f"{self.folder}/{name.removeprefix('./')}"

    @property
    def executable(self) -> str:
        """Return a path, or a name to look up on trimtab's own PATH."""
        name = self.words[0]
        if "/" in name:
            return self.from_here(name)
        if "PATH" not in self.env:
            return name
        places = [self.from_here(f"{folder or '.'}/{name}") for folder in self.env["PATH"].split(os.pathsep)]
        return next(filter(shutil.which, places), places[0])


@dataclass(frozen=True)
class Programs:
    """The programs of one workload, at one point of its scan."""

    main: Program
    setup: Program | None
    cleanup: Program | None
    client: Program | None
    ready: Program | None

    @classmethod
    def of(cls, name: str, command: Command) -> "Programs":
        def helper(role: str, words: Sequence[str]) -> Program | None:
            return Program(f"the {role} of {name}", words, (), command.cwd, command.env) if words else None

        client = command.client
        title = f"the server {name}" if client else f"the workload {name}"
        return cls(
            main=Program(title, command.run, command.inputs, command.cwd, command.env),
            setup=helper("set-up", command.setup),
            cleanup=helper("clean-up", command.cleanup),
            client=helper("client", client.run if client else ()),
            ready=helper("readiness check", client.ready if client else ()),
        )


def every_program(settings: Campaign) -> Iterator[Program]:
    for name, command in settings.commands.items():
        for point in command.points():
            programs = Programs.of(point_name(name, point), command.at(point))
            yield from filter(None, [programs.main, programs.setup, programs.cleanup, programs.client, programs.ready])
    if settings.antagonist:
        yield Program("the antagonist", settings.antagonist.run, settings.antagonist.inputs)

"""Each program of the user's that a campaign starts, with the folder and environment that it starts in."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from trimtab.measure.settings.commands import Command
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.scans import point_name

# A shell does this inside perf, so that a variable such as LD_PRELOAD reaches the program and not perf.
_IN_PLACE = (
    'exec <"$1"; cd "$2" || exit 127; shift 2; while [ "$1" != -- ]; do export "$1"; shift; done; shift; exec "$@"'
)
ANTAGONIST = "(the antagonist)"
"""Its name among those of the points."""


@dataclass(frozen=True)
class Program:
    title: str  # for messages, such as "the set-up of xz"
    words: Sequence[str]
    inputs: Sequence[str] = ()
    cwd: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    stdin: str | None = None

    @property
    def line(self) -> list[str]:
        """Return the command that starts it."""
        if not self.cwd and not self.env and not self.stdin:
            return list(self.words)
        assignments = [f"{name}={value}" for name, value in self.env.items()]
        stdin = str(Path(self.from_here(self.stdin)).expanduser()) if self.stdin else os.devnull
        return ["sh", "-c", _IN_PLACE, "sh", stdin, str(self.folder.absolute()), *assignments, "--", *self.words]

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
        inputs = [*command.inputs, command.stdin] if command.stdin else command.inputs
        title = f"the server {name}" if client else f"the workload {name}"
        return cls(
            main=Program(title, command.run, inputs, command.cwd, command.env, command.ignore, command.stdin),
            setup=helper("set-up", command.setup),
            cleanup=helper("clean-up", command.cleanup),
            client=helper("client", client.run if client else ()),
            ready=helper("readiness check", client.ready if client else ()),
        )


class Point(NamedTuple):
    """One of the user's workloads, at one point of its scan."""

    name: str
    workload: str
    command: Command


def every_point(settings: Campaign) -> Iterator[Point]:
    for workload, command in settings.commands.items():
        yield from (Point(point_name(workload, point), workload, command.at(point)) for point in command.points())


def programs_by_point(settings: Campaign) -> dict[str, list[Program]]:
    found = {}
    for point in every_point(settings):
        own = Programs.of(point.name, point.command)
        found[point.name] = [
            program for program in (own.main, own.setup, own.cleanup, own.client, own.ready) if program
        ]
    if other := settings.antagonist:
        found[ANTAGONIST] = [Program("the antagonist", other.run, other.inputs, ignore=other.ignore)]
    return found


def every_program(settings: Campaign) -> list[Program]:
    return [program for programs in programs_by_point(settings).values() for program in programs]

"""Each program of the user's that a campaign starts, with the folder and environment that it starts in."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from trimtab.host.launchers import is_in_a_slurm_job
from trimtab.measure.settings.commands import Command
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.recipes import Recipe
from trimtab.measure.settings.scans import OUT, REPEAT, Parameters, fields_in, point_name

# A shell does this inside perf, so that a variable such as LD_PRELOAD reaches the program and not perf.
_IN_PLACE = (
    'exec <"$1"; cd "$2" || exit 127; shift 2; while [ "$1" != -- ]; do export "$1"; shift; done; shift; exec "$@"'
)
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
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
    launcher: Sequence[str] = ()
    runs_in: str | None = None
    """The run's own folder, where that is its `cwd`. Its paths still start from the study's."""
    outputs: Sequence[str] = ()
    is_a_build: bool = False

    @classmethod
    def building(cls, recipe: Recipe, title: str) -> "Program":
        return cls(title, recipe.words, (), _in_its_copy(recipe, recipe.cwd), dict(recipe.env), is_a_build=True)

    @property
    def line(self) -> list[str]:
        """Return the command that starts it."""
        if not self.cwd and not self.env and not self.stdin and not self.runs_in:
            return list(self.words)
        assignments = [f"{name}={value}" for name, value in self.env.items()]
        stdin = str(Path(self.from_here(self.stdin)).expanduser()) if self.stdin else os.devnull
        folder = self.runs_in or str(self.folder.absolute())
        words = [self._from_anywhere(word) for word in self.words] if self.runs_in else self.words
        return ["sh", "-c", _IN_PLACE, "sh", stdin, folder, *assignments, "--", *words]

    def _from_anywhere(self, word: str) -> str:
        path = self.folder / word
        is_a_file_of_the_study = os.path.isfile(path) and word not in self.outputs  # noqa: PTH113 (it raises nothing)
        return str(path.absolute()) if is_a_file_of_the_study or ("/" in word and os.path.isdir(path)) else word  # noqa: PTH112

    @property
    def runnable_words(self) -> list[str]:
        """Return those of its words that are programs, as seen from trimtab's own folder."""
        words = [self.executable, *(self.from_here(word) if "/" in word else word for word in self.words[1:])]
        return [path for word in words if "\0" not in word and (path := shutil.which(word))]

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

    def all(self) -> list[Program]:
        return [program for program in (self.main, self.setup, self.cleanup, self.client, self.ready) if program]


def _in_its_copy(recipe: Recipe | None, cwd: str | None) -> str | None:
    return str(recipe.top / (cwd or ".")) if recipe and recipe.is_apart else cwd


class Point(NamedTuple):
    """One of the user's workloads, at one point of its scan."""

    workload: str
    template: Command
    parameters: Parameters

    @property
    def name(self) -> str:
        return point_name(self.workload, self.parameters)

    @property
    def recipe(self) -> Recipe | None:
        return Recipe.of(self.template, self.parameters) if self.template.build else None

    @property
    def is_started_by_srun(self) -> bool:
        launcher = self.template.launcher
        return Path(launcher[0]).name == "srun" if launcher else bool(self.template.ranks) and is_in_a_slurm_job()

    @property
    def is_remote(self) -> bool:
        """Return whether its ranks are out of perf's reach: children of slurmd, or on other nodes."""
        return self.is_started_by_srun or self.template.size_at(self.parameters).get("nodes", 1) > 1

    def programs(self, of_the_run: Mapping[str, str] | None = None) -> Programs:
        command = self.template.at(self.parameters, of_the_run or {REPEAT: "1"})
        runs_in = command.cwd if self.template.uses(OUT) and OUT in fields_in([self.template.cwd or ""]) else None
        recipe = self.recipe
        threads = dict.fromkeys(_THREAD_VARIABLES, command.threads) if command.threads else {}
        cwd = _in_its_copy(recipe, None if runs_in else command.cwd)
        anyone = Program("", [], (), cwd, threads | command.env, runs_in=runs_in, outputs=command.outputs)

        def helper(role: str, words: Sequence[str]) -> Program | None:
            return replace(anyone, title=f"the {role} of {self.name}", words=words) if words else None

        client = command.client
        inputs = [name for name in command.inputs if not recipe or name not in recipe.inputs]
        stdin = [command.stdin] if command.stdin and OUT not in fields_in([self.template.stdin or ""]) else []
        main = replace(
            anyone,
            title=f"the server {self.name}" if client else f"the workload {self.name}",
            words=command.run,
            inputs=[*inputs, *stdin],
            ignore=command.ignore,
            stdin=command.stdin,
            launcher=command.launcher,
        )
        return Programs(
            main=main,
            setup=helper("set-up", command.setup),
            cleanup=helper("clean-up", command.cleanup),
            client=helper("client", client.run if client else ()),
            ready=helper("readiness check", client.ready if client else ()),
        )

    def programs_of_all(self, repeats: int) -> list[Program]:
        """Return the programs of every repeat, or of the first where the repeats do not differ."""
        numbers = range(1, repeats + 1) if self.template.uses(REPEAT) else [1]
        return [program for repeat in numbers for program in self.programs({REPEAT: str(repeat)}).all()]


def every_point(settings: Campaign) -> Iterator[Point]:
    for workload, command in settings.commands.items():
        yield from (Point(workload, command, parameters) for parameters in command.points())


def recipes_of(settings: Campaign) -> dict[Recipe, str]:
    """Return each distinct build, with its title."""
    points: dict[Recipe, list[Point]] = {}
    for point in every_point(settings):
        if recipe := point.recipe:
            points.setdefault(recipe, []).append(point)
    titles = {}
    for recipe, (first, *others) in points.items():
        shared = tuple(pair for pair in first.parameters if all(pair in other.parameters for other in others))
        titles[recipe] = f"the build of {point_name(first.workload, shared if recipe.is_apart else ())}"
    return titles


def programs_by_point(settings: Campaign) -> dict[str, list[Program]]:
    builds = {recipe: _with_its_sources(recipe, title) for recipe, title in recipes_of(settings).items()}
    found = {}
    for point in every_point(settings):
        found[point.name] = point.programs_of_all(settings.repeats)
        if builds and (recipe := point.recipe):
            found[point.name].append(builds[recipe])
    if other := settings.antagonist:
        found[ANTAGONIST] = [Program("the antagonist", other.run, other.inputs, ignore=other.ignore)]
    return found


def _with_its_sources(recipe: Recipe, title: str) -> Program:
    """Return a build as a campaign rests on it: by its sources, one by one, so that no product is among them."""
    built = recipe.built()
    return Program(title, [], recipe.own_files(built) if built else recipe.sources([]), is_a_build=True)


def distinct(programs: Iterable[list[Program]]) -> list[Program]:
    return list({id(program): program for own in programs for program in own}.values())


def every_program(settings: Campaign) -> list[Program]:
    return distinct(programs_by_point(settings).values())

"""The paths that a campaign's commands name. A program may write there, or a rule may have to make them first."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import Program, every_point

_BETWEEN_PATHS = re.compile(r"""[\s;&|<>()'"=,:]+""")
"""As in `--out=FILE`, or in the text that `sh -c` takes."""


def absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111, as these take any word


def programs_of(campaign: Campaign) -> Iterator[Program]:
    """Yield what the runs start, with all of `inputs`. Unlike `every_program`, it looks at no file."""
    for point in every_point(campaign):
        built_from = point.recipe.inputs if point.recipe else ()
        for program in point.programs_of_all(campaign.repeats):
            yield replace(program, inputs=[*program.inputs, *built_from])
    if other := campaign.antagonist:
        yield Program("the antagonist", other.run, other.inputs)


def declared_inputs(programs: Iterable[Program]) -> set[Path]:
    """Return the paths that are known to be read: each program that is given by its path, and `inputs`."""
    return {path for program in programs for path in _read_by(program)}


def possible_outputs(programs: Iterable[Program]) -> set[Path]:
    """Return every other word as a path. The working folder and those above it say nothing, and are left out."""
    paths: set[Path] = set()
    for program in programs:
        texts = [*program.words[1:], *program.env.values()]
        words = {".", *texts, *(word for text in texts for word in _BETWEEN_PATHS.split(text))} - {""}
        paths |= {absolute(program.from_here(word)) for word in words}.difference(_read_by(program))
    return paths - {Path.cwd(), *Path.cwd().parents}


def _read_by(program: Program) -> Iterator[Path]:
    if "/" in program.executable:
        yield absolute(program.executable)
    yield from (absolute(program.from_here(name)) for name in program.inputs)

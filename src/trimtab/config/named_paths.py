"""The paths that a campaign's commands name. A program may write there, or a rule may have to make them first."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.programs import Program, every_program

_BETWEEN_PATHS = re.compile(r"""[\s;&|<>()'"=,:]+""")
"""As in `--out=FILE`, or in the text that `sh -c` takes."""


def absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111, as these take any word


def declared_inputs(campaign: Campaign) -> set[Path]:
    """Return the paths that are known to be read: each program that is given by its path, and `inputs`."""
    return {path for program in every_program(campaign) for path in _read_by(program)}


def possible_outputs(campaign: Campaign) -> set[Path]:
    """Return every other word as a path. The working folder and those above it say nothing, and are left out."""
    paths: set[Path] = set()
    for program in every_program(campaign):
        texts = [*program.words[1:], *program.env.values()]
        words = {".", *texts, *(word for text in texts for word in _BETWEEN_PATHS.split(text))} - {""}
        paths |= {absolute(program.from_here(word)) for word in words}.difference(_read_by(program))
    return paths - {Path.cwd(), *Path.cwd().parents}


def _read_by(program: Program) -> Iterator[Path]:
    if "/" in program.executable:
        yield absolute(program.executable)
    yield from (absolute(program.from_here(name)) for name in program.inputs)

"""How one variant of a program is built, and what its last build read and wrote."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from trimtab.measure.settings.commands import Command
from trimtab.measure.settings.opened import Opened, is_outside_the_study, name_of
from trimtab.measure.settings.scans import OUT, REPEAT, Parameters, fields_in
from trimtab.storage.checksums import digest
from trimtab.storage.folders import files_under

BUILDS = Path(".trimtab/builds")
"""Not in results/, so that the programs outlast those, and their measurements still hold."""
OWN_FOLDERS = ("results", "measurements", "config", ".trimtab", ".snakemake", ".venv", ".git")
"""At the top of a study. They are no part of an input, even where that is the whole folder."""
_is_litter = re.compile(r"\.(git|hg|svn|snakemake|DS_Store|nfs\w+|.+\.sw[a-p])|__pycache__").fullmatch
"""What other tools keep in a folder of inputs."""


def files_of_input(path: Path) -> list[Path]:
    if not path.is_dir() or not path.samefile("."):
        return files_under(path, is_left_out=_is_litter)
    entries = [
        entry for entry in sorted(path.iterdir()) if entry.name not in OWN_FOLDERS and not _is_litter(entry.name)
    ]
    return [file for entry in entries for file in files_under(entry, is_left_out=_is_litter)]


class Built(BaseModel):
    """One build. Files have their checksums."""

    host: str
    command: list[str]
    compilers: dict[str, str]
    """The version of each one that it ran."""
    sources: dict[str, str]
    """The files of `inputs` that it did not write."""
    products: dict[str, str]
    created: list[str] = []
    """The products that were not there before."""
    opened: Opened
    variables: dict[str, str]

    def for_the_record(self) -> "Built":
        """Return it without the compiler's own thousands of files, and without fingerprints of what may be secrets."""
        return self.model_copy(update={"opened": Opened(gaps=self.opened.gaps), "variables": {}})


def _read_built(record: Path) -> Built | None:
    try:
        return Built.model_validate_json(record.read_bytes())
    except (FileNotFoundError, ValidationError):
        return None


def builds_in_the_study() -> list[Built]:
    records = [record for record in BUILDS.glob("*.json") if not record.with_suffix("").is_dir()]
    return [built for built in map(_read_built, records) if built]


def products_in_the_study() -> dict[str, set[str]]:
    """Return the checksums that each file has had as the product of a build that was not apart."""
    products: dict[str, set[str]] = {}
    for built in builds_in_the_study():
        for name, checksum in built.products.items():
            products.setdefault(name, set()).add(checksum)
    return products


@dataclass(frozen=True)
class Recipe:
    words: tuple[str, ...]
    inputs: tuple[str, ...]
    cwd: str | None
    env: tuple[tuple[str, str], ...]
    is_apart: bool
    ignore: tuple[str, ...]
    """What the runs write, or what does not count. It may lie among the inputs."""

    @classmethod
    def of(cls, template: Command, point: Parameters) -> "Recipe":
        """Return the recipe of a command at a point of its scan. What differs from run to run is no part of it."""
        command = template.at(point)

        def lasts(text: str) -> bool:
            return fields_in([text]).isdisjoint({OUT, REPEAT})

        env = tuple((name, value) for name, value in command.env.items() if lasts(value))
        cwd = command.cwd if command.cwd and lasts(command.cwd) else None
        ignore = tuple(name for name in (*template.ignore, *template.outputs) if not fields_in([name]))
        return cls(tuple(command.build), tuple(filter(lasts, command.inputs)), cwd, env, command.build_apart, ignore)

    @property
    def key(self) -> str:
        return digest(json.dumps([self.words, self.inputs, self.cwd, self.env, self.is_apart]))[:16]

    @property
    def top(self) -> Path:
        """Return the folder that stands for the study's, where it is built and run."""
        return BUILDS / self.key if self.is_apart else Path()

    @property
    def record(self) -> Path:
        return BUILDS / f"{self.key}.json"

    def built(self) -> Built | None:
        return _read_built(self.record)

    def input_paths(self) -> list[Path]:
        """Return `inputs`. A build apart also needs its own copy of what its command names, as in `make -C src`."""
        folder = Path(self.cwd or ".").expanduser()
        named = [word for word in self.words if self.is_apart and word and os.path.exists(folder / word)]  # noqa: PTH110
        inside = [folder / word for word in named if not is_outside_the_study(name_of(str(folder / word)))]
        return [*(folder / Path(name).expanduser() for name in self.inputs), *inside]

    def sources(self, products: Sequence[str]) -> list[str]:
        """Return the files of the inputs, but for these, which a build writes."""
        made = {str(Path(name).relative_to(self.top)) for name in products if Path(name).is_relative_to(self.top)}
        names = {name_of(str(file)) for path in self.input_paths() for file in files_of_input(path)}
        ignored = [name_of(str(Path(self.cwd or ".", name).expanduser())) for name in self.ignore]
        return sorted(name for name in names - made if not any(map(Path(name).is_relative_to, ignored)))

    def own_files(self, built: Built) -> list[str]:
        """Return the sources, and the study's other files that the build read, such as a Makefile."""
        in_the_study = [Path(name) for name in built.opened.files if not is_outside_the_study(name)]
        read = {str(file.relative_to(self.top) if file.is_relative_to(self.top) else file) for file in in_the_study}
        installed = {name for name in read if Path(name).parts[0] in OWN_FOLDERS}
        return sorted({*self.sources(list(built.products)), *read} - installed)

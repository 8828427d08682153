"""The build of a campaign: the checksums of the user's programs and of the files that they are given."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from trimtab.errors import HostError
from trimtab.measure.settings.programs import Program
from trimtab.measure.settings.recipes import files_of_input
from trimtab.storage.checksums import Checksums, Stamp, digest, stamp_of
from trimtab.support.masking import has_placeholder, revealed

Role = Literal["program", "input", "argument"]
"""An argument that names a file counts as an input, unless the program turns out to write it."""


@dataclass(frozen=True, order=True)
class NamedFile:
    """A file or folder as a command names it."""

    role: Role
    name: str

    def files(self) -> list[Path]:
        if self.role == "program":
            found = shutil.which(self.name)
            return [Path(found)] if found else []
        if self.role == "input":
            return files_of_input(Path(self.name).expanduser())
        return [Path(self.name)] if stamp_of(Path(self.name)) else []

    def stamps(self) -> list[tuple[Path, Stamp | None]]:
        return [(file, stamp_of(file)) for file in self.files()]

    def checksum(self, checksums: Checksums) -> str | None:
        """Return the checksum, or None if the file is missing. A folder's covers its list of files."""
        path = Path(self.name).expanduser()
        if self.role == "input" and path.is_dir():
            return digest(json.dumps({str(file.relative_to(path)): checksums.of(file) for file in self.files()}))
        files = self.files()
        return checksums.of(files[0]) if files else None


@dataclass(frozen=True)
class MeasuredFile:
    role: Role
    name: str
    sha256: str


Build = Mapping[NamedFile, str]
"""The checksum of each file that exists."""


def named_by(programs: Iterable[Program]) -> list[NamedFile]:
    named = set()
    for program in programs:
        if program.words:
            named.add(NamedFile("program", program.executable))
        named.update(NamedFile("input", program.from_here(name)) for name in program.inputs)
        for argument in program.words[1:]:
            named.add(NamedFile("argument", program.from_here(argument)))
            named.add(NamedFile("argument", program.from_here(argument.rpartition("=")[2])))  # as in --config=FILE
    return sorted(named)


def build_of(named: Iterable[NamedFile], checksums: Checksums) -> Build:
    found = {file: file.checksum(checksums) for file in named}
    return {file: checksum for file, checksum in found.items() if checksum}


def as_stored(build: Build) -> list[MeasuredFile]:
    return [MeasuredFile(file.role, file.name, checksum) for file, checksum in build.items()]


def from_stored(files: Sequence[MeasuredFile]) -> Build:
    return {NamedFile(file.role, file.name): file.sha256 for file in files}


def label(build: Build, unnamed: Iterable[tuple[str, str]]) -> str:
    """Return the build's short name, which the setting `build` takes. `unnamed` are other files, and variables."""
    named = [(file.name, checksum) for file, checksum in sorted(build.items())]
    return digest(json.dumps([*named, *sorted(unnamed)]))[:8]


def differing(measured: Build, named: Iterable[NamedFile], checksums: Checksums) -> list[str]:
    """Return the files that are here, and are not the ones that were measured."""
    relevant = [file for file in named if file.role != "argument" or file in measured]
    now = build_of(relevant, checksums)
    return list(dict.fromkeys(file.name for file, checksum in now.items() if measured.get(file) != checksum))


def refuse_what_cannot_start(programs: Iterable[Program]) -> None:
    for program in programs:
        if program.words and (obstacle := _why_it_cannot_start(program)):
            raise HostError(f"{program.title} cannot start: {obstacle}. Nothing was measured")


def _why_it_cannot_start(command: Program) -> str | None:
    if path := next(filter(has_placeholder, [command.words[0], command.cwd or "", *command.inputs]), None):
        return f"{path} is a path, which is recorded, so it can be neither a secret nor taken from the environment"
    try:
        revealed(" ".join([*command.words, *command.env.values()]))
    except HostError as error:
        return str(error)
    if not command.folder.is_dir():
        return f"its folder {command.cwd} does not exist"
    if command.launcher and not shutil.which(replace(command, words=command.launcher).executable):
        return f"there is no launcher {command.launcher[0]}"
    program = command.executable
    found = shutil.which(program)
    if found is None:
        if "/" not in program:
            return f"there is no program {program} on the PATH{_missing_program_hint(command)}"
        return f"{program} is not executable" if Path(program).exists() else f"{program} does not exist; build it first"
    interpreter = _interpreter(Path(found))
    if interpreter and not shutil.which(interpreter):
        return f"the first line of {program} names the interpreter {interpreter!r}, which does not exist"
    missing = [name for name in map(command.from_here, command.inputs) if not Path(name).expanduser().exists()]
    return f"its input {missing[0]} does not exist" if missing else None


def _missing_program_hint(command: Program) -> str:
    program = command.executable
    if stamp_of(command.folder / program):
        return f"; write ./{program} for the one in this folder"
    return "; give the command as a list of words, since no shell reads it" if " " in program else ""


def _interpreter(program: Path) -> str | None:
    with program.open("rb") as file:
        first_line = file.readline(256).decode(errors="replace")
    if not first_line.startswith("#!"):
        return None
    # A carriage return is part of the name, as it is for the kernel.
    return first_line[2:].strip(" \t\n").replace("\t", " ").partition(" ")[0]

"""What a program was seen to rest on: the files that it opened, and those that it looked for in vain."""

import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from trimtab.errors import HostError
from trimtab.host.tracer import Touch, Use
from trimtab.storage.checksums import Checksums, stamp_of
from trimtab.support.homes import without_homes
from trimtab.support.masking import concealed, revealed

MOST_FILES = 50_000
LOOKED_AT_BYTES = 1 << 20
"""Up to this size, a file counts if it is only looked at: Python and make look at a source, and open its product."""
_VOLATILE = re.compile(
    r"/(proc|sys|dev(?!/shm/)|run(?!/media/)|var/(run|cache|log|lib/sss))(/.*)?"
    r"|/etc/(ld\.so\.cache|resolv\.conf|hosts|hostname|passwd|group|shadow|machine-id|mtab)"
    r"|.*/(__pycache__|\.snakemake)(/.*)?|.*/slurm\.conf",
    re.DOTALL,
)
"""These change by themselves, or are made from files that count."""
_SYSTEM = re.compile(r"/(usr|lib\w*|s?bin|etc|var|nix|snap)/")
_STARTS_ELSEWHERE = {"srun", "ssh", "rsh", "docker", "podman", "systemctl", "systemd-run", "kubectl"}
_IMPORTED = ".py"
"""Python lists a folder only to find a module in it."""


class Opened(BaseModel):
    """Files have the names that `name_of` gives."""

    files: dict[str, str] = {}
    """The checksum of each."""
    on_the_path: dict[str, str] = {}
    """The checksum of each program that was found on the PATH."""
    absent: list[str] = []
    read_whole: dict[str, list[str]] = {}
    """The folders that it listed, with the suffixes of which it read every file there. `*` stands for any."""
    gaps: list[str] = []
    """What could not be followed."""

    def changed(self, checksums: Checksums, on_its_host: bool) -> list[str]:
        """Return the files that are here, and are others or new. Another host has a system of its own."""
        files = [name for name, old in self.files.items() if checksums.of(path_of(name)) not in (old, None)]
        files += [name for name in self.absent if stamp_of(path_of(name))]
        files += [name for folder, suffixes in self.read_whole.items() for name in self._added(folder, suffixes)]
        for program, old in self.on_the_path.items():
            if (found := shutil.which(program)) and checksums.of(Path(found)) != old:
                files.append(name_of(found))
        return [name for name in dict.fromkeys(files) if on_its_host or not is_of_the_system(name)]

    def without_secrets(self) -> "Opened":
        """Return it with placeholders in the names, since a program may look for a file named by any argument."""

        def masked(name: str) -> str:
            return name if is_of_the_system(name) and os.path.lexists(name) else concealed(name)

        return Opened(
            files={masked(name): checksum for name, checksum in self.files.items()},
            on_the_path=self.on_the_path,
            absent=list(map(masked, self.absent)),
            read_whole={masked(name): suffixes for name, suffixes in self.read_whole.items()},
            gaps=[without_homes(concealed(gap)) for gap in self.gaps],
        )

    def missing(self) -> list[str]:
        return [name for name in self.files if not stamp_of(path_of(name))]

    def _added(self, folder: str, suffixes: Sequence[str]) -> Iterator[str]:
        for file in _visible_files(path_of(folder)):
            name = str(Path(folder, file.name))
            if self.files.keys().isdisjoint({name, concealed(name)}) and ("*" in suffixes or file.suffix in suffixes):
                yield name


def is_of_the_system(name: str) -> bool:
    return bool(_SYSTEM.match(name))


def is_outside_the_study(name: str) -> bool:
    """Return whether a name that `name_of` gave lies outside the study's folder."""
    return name.startswith(("/", "~"))


def home() -> Path:
    """Return the user's home, also under sudo."""
    return Path(os.path.expanduser(f"~{os.environ.get('SUDO_USER', '')}"))  # noqa: PTH111 (it raises nothing)


def name_of(path: str) -> str:
    """Return a name that holds wherever the study lies. Links stay in it, since one may be pointed elsewhere."""
    plain = os.path.abspath(path)  # noqa: PTH100, as only this removes ".."
    if ".." in path and os.path.realpath(plain) != os.path.realpath(path):
        plain = os.path.realpath(path)
    here = os.getcwd()  # noqa: PTH109, as a rehearsal asks for thousands of names
    if here != "/" and f"{plain}/".startswith(f"{here}/"):
        name = plain[len(here) + 1 :] or "."
        return f"./{name}" if f"{name}/".startswith("~/") else name
    own = str(home())
    return f"~{plain[len(own) :]}" if own != "/" and f"{plain}/".startswith(f"{own}/") else plain


def path_of(name: str) -> Path:
    with suppress(HostError):  # without the secret in its name, the file is not here
        name = revealed(name)
    return home() / name[2:] if f"{name}/".startswith("~/") else Path(name)


def written_by(touches: Iterable[Touch]) -> set[str]:
    """Return the files that were opened to be written, or have changed since they were touched."""
    return {
        name_of(touch.path) for touch in touches if touch.use == "write" or stamp_of(Path(touch.path)) != touch.stamp
    }


def opened_by(
    touches: Sequence[Touch],
    written: Collection[str],
    ignored: Sequence[Path],
    checksums: Checksums,
    follows_srun: bool = False,
) -> Opened:
    """Return the inputs among the touched files: those that nothing wrote."""
    touches = [touch._replace(path=name_of(touch.path)) for touch in touches]
    uses = _uses(touches, ignored)
    inputs = {name: own for name, own in uses.items() if name not in written}
    wanted = [name for name, own in inputs.items() if _content_counts(path_of(name), own)]
    scratch = (f"{tempfile.gettempdir()}/", "/dev/shm/")  # files come and go there, as MPI's do
    absent = [name for name in inputs if not name.startswith(scratch) and not os.path.lexists(path_of(name))]
    opened = Opened(absent=sorted(absent)[:MOST_FILES])
    if len(wanted) > MOST_FILES:
        opened.gaps.append(f"the files past the first {MOST_FILES:,} that it touched")
    for name in sorted(wanted[:MOST_FILES]):
        with suppress(OSError):  # it could not read the file either
            opened.files[name] = checksums.of(path_of(name)) or ""
    for name, checksum in opened.files.items():
        program = Path(name).name
        if "run" in uses[name] and name_of(shutil.which(program) or "/") == name:
            opened.on_the_path[program] = checksum
        if "run" in uses[name] and program in _STARTS_ELSEWHERE and not (follows_srun and program == "srun"):
            opened.gaps.append(f"the files of what it starts through {program}")
    read = {name for name in opened.files if "read" in uses[name]}
    listed = {name: _suffixes_read_whole(name, read) for name, own in sorted(inputs.items()) if "list" in own}
    opened.read_whole = {name: suffixes for name, suffixes in listed.items() if suffixes}
    opened.gaps += [f"{name}, which it both reads and changes" for name in _rewritten(touches, written, uses)]
    return opened


def _uses(touches: Sequence[Touch], ignored: Sequence[Path]) -> dict[str, list[Use]]:
    unwanted = tuple(f"{name_of(str(path))}/" for path in ignored)
    uses: dict[str, list[Use]] = {}
    for touch in touches:
        name = touch.path
        if not _VOLATILE.fullmatch(name if name.startswith("/") else f"./{name}"):
            uses.setdefault(name, []).append(touch.use)
    return {name: own for name, own in uses.items() if not f"{name}/".startswith(unwanted)}


def _content_counts(path: Path, uses: Sequence[Use]) -> bool:
    stamp = stamp_of(path)
    return stamp is not None and (set(uses) != {"look"} or stamp.size <= LOOKED_AT_BYTES)


def _rewritten(touches: Sequence[Touch], written: Collection[str], uses: dict[str, list[Use]]) -> list[str]:
    """Return the files that were there, and were read before they were changed."""
    first_opens = {touch.path: touch for touch in reversed(touches) if touch.use != "look"}
    created = {touch.path for touch in touches if touch.stamp is None}
    read_first = {name for name, touch in first_opens.items() if touch.use == "read"} - created
    return sorted(name for name in read_first if name in written and name in uses and stamp_of(path_of(name)))


def _visible_files(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [file for file in sorted(folder.iterdir()) if not file.name.startswith(".") and stamp_of(file)]
    return []


def _suffixes_read_whole(folder: str, read: Collection[str]) -> list[str]:
    """Return the kinds of file of which one more in this folder would have been read too."""
    files = _visible_files(path_of(folder))
    unread = {file.suffix for file in files if str(Path(folder, file.name)) not in read}
    suffixes = sorted({file.suffix for file in files} - unread - {_IMPORTED})
    return ["*"] if suffixes and not unread and folder != "." else suffixes

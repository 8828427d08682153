"""The study's own files that measured builds and runs read, with which a reviewer can measure again."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trimtab.measure.settings.opened import is_of_the_system, is_outside_the_study, name_of, path_of
from trimtab.measure.settings.recipes import BUILDS, OWN_FOLDERS
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.support.masking import concealed, has_placeholder
from trimtab.workflow.archive.credentials import looks_like_a_credential
from trimtab.workflow.archive.scrubbing import holds_a_secret
from trimtab.workflow.bundle import CHECKSUMS, LOCAL_CONFIG

LARGE = "it is large"
OUTSIDE = "it lies outside the study's folder"
_CREDENTIAL = "it looks like a credential"
_SECRET = "it holds a token or password"
_NOT_AS_MEASURED = "it is no longer the one that was measured"
_MARKS_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


@dataclass
class MeasuredFiles:
    packed: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    """Why, for each."""
    withheld: set[str] = field(default_factory=set)
    """The checksums from which a password could be guessed."""


@dataclass(frozen=True)
class _Read:
    name: str
    checksum: str
    """As the records hold it. That may be its folder's."""
    is_unchanged: bool
    is_named: bool


def in_the_study(name: str) -> str | None:
    """Return a file's name in the study's folder, if it has one. A build apart reads copies of those."""
    path = Path(name)
    if is_outside_the_study(name):
        return None
    return str(Path(*path.parts[len(BUILDS.parts) + 1 :])) if path.is_relative_to(BUILDS) else name


def measured_files(campaigns: Sequence[StoredCampaign], never: Collection[Path], largest_bytes: float) -> MeasuredFiles:
    """Choose the files to pack. `never` are those that the archive writes anew, such as the config."""
    products = {in_the_study(name) for one in campaigns for built in one.plan.builds for name in built.products}
    by_name: dict[str, list[_Read]] = {}
    for read in (read for campaign in campaigns for read in _read_by(campaign)):
        by_name.setdefault(in_the_study(read.name) or read.name, []).append(read)
    found = MeasuredFiles()
    for name, reads in sorted(by_name.items()):
        if is_of_the_system(name) or name in products:
            continue
        is_inside = in_the_study(name) is not None
        is_rewritten = any(map(Path(name).is_relative_to, never))
        is_wanted = not is_rewritten and not _is_installed(Path(name)) if is_inside else any(r.is_named for r in reads)
        secrecy = _why_secret(name, is_wanted and is_inside, largest_bytes)
        if secrecy or is_rewritten:
            found.withheld.update(read.checksum for read in reads)
        if not is_wanted:
            continue
        if reason := secrecy or _why_not(name, reads, largest_bytes):
            found.left_out[concealed(name)] = reason
        else:
            found.packed.append(name)
    return found


def _read_by(campaign: StoredCampaign) -> Iterator[_Read]:
    for named, checksum in (campaign.build() or {}).items():
        if named.role == "program" and "/" not in named.name:  # it is installed
            continue
        is_unchanged = named.checksum(CHECKSUMS) == checksum
        for file in named.files() or [Path(named.name).expanduser()]:
            yield _Read(name_of(str(file)), checksum, is_unchanged, is_named=True)
    opened = {entry for rehearsal in campaign.rehearsals for entry in rehearsal.opened.files.items()}
    opened |= {entry for built in campaign.plan.builds for entry in built.sources.items()}
    for name, checksum in opened:
        own = in_the_study(name)
        yield _Read(name, checksum, own is not None and CHECKSUMS.of(path_of(own)) == checksum, is_named=False)


def _is_installed(path: Path) -> bool:
    if path.parts[0] in OWN_FOLDERS and path.parts[0] != LOCAL_CONFIG.parts[0]:
        return True
    return any((folder / mark).exists() for folder in path.parents[:-1] for mark in _MARKS_AN_ENVIRONMENT)


def _why_secret(name: str, may_be_packed: bool, largest_bytes: float) -> str | None:
    file = path_of(name)
    if has_placeholder(concealed(name)) or looks_like_a_credential(file):
        return _CREDENTIAL
    is_searched = may_be_packed and file.is_file() and file.stat().st_size <= largest_bytes
    return _SECRET if is_searched and holds_a_secret(file) else None


def _why_not(name: str, reads: Sequence[_Read], largest_bytes: float) -> str | None:
    if in_the_study(name) is None:
        return OUTSIDE
    if not path_of(name).is_file() or not any(read.is_unchanged for read in reads):
        return _NOT_AS_MEASURED
    return LARGE if path_of(name).stat().st_size > largest_bytes else None

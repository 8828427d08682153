"""One archive from which a reviewer can regenerate and verify every result."""

import gzip
import hashlib
import io
import json
import os
import shlex
import stat
import tarfile
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from importlib.metadata import distributions
from pathlib import Path

from trimtab.config.root import Config
from trimtab.errors import InputError
from trimtab.measure.settings.opened import name_of
from trimtab.storage.folders import files_under
from trimtab.workflow.archive.contents import Contents, Members, campaign_of, contents_of, given_in, is_kept_by_a_run
from trimtab.workflow.archive.manifest import Manifest
from trimtab.workflow.archive.measured_files import LARGE, MeasuredFiles
from trimtab.workflow.archive.other_versions import rounded_checksums
from trimtab.workflow.archive.scrubbed_study import ScrubbedStudy, needs_scrubbing
from trimtab.workflow.archive.scrubbing import Scrubber, anonymising, refuse_secrets_in
from trimtab.workflow.bundle import BUNDLE, CHECKSUMS, PACKAGE, STORE

PUBLISHED = "published.json"
_SOFTWARE = Path("trimtab-source")
_BUNDLED = ("Snakefile", "workflow", "config/template.yaml", "profiles", "pyproject.toml", "README.md", "LICENSE")
_EXAMPLE = ("config", "resources")
_LOCK = "requirements/run.txt"


@dataclass(frozen=True)
class Packed:
    files: list[str]
    """The study's files in the archive. A campaign's records are one entry."""
    left_out: dict[str, str]
    """Why, for each."""
    aliases: dict[str, str]


def write_artifact(
    manifest: Manifest, config: Config, config_file: Path, largest_bytes: float, anonymous: bool, out: Path
) -> Packed:
    if os.path.lexists(out):
        raise InputError(f"{out} exists already; remove it, or choose another name")
    never = [Path(name_of(str(config_file))), Path(PUBLISHED), _SOFTWARE]
    contents = contents_of(manifest, config, largest_bytes, never)
    measured = contents.measured
    files = [source for source in contents.members.values() if isinstance(source, Path)]
    for file in files:
        if not file.is_relative_to(STORE) or is_kept_by_a_run(file):
            refuse_secrets_in(file)
    scrubber = Scrubber(withheld=measured.withheld)
    if anonymous:
        scrubber = anonymising(
            manifest, [*files, *map(Path, measured.packed)], str(given_in(config)), measured.withheld
        )
    with tempfile.TemporaryDirectory(prefix="trimtab-") as folder:
        top = Path()
        if anonymous or needs_scrubbing(contents, config):
            top = Path(folder)
            contents = ScrubbedStudy(contents, config, scrubber, top, anonymous).contents()
        sources = _sources(measured, scrubber, anonymous)
        members = sources.members | contents.members
        listed = _listed(members)
        checksums = {str(place): _checksum(members[place]) for place in sources.members} | sources.large
        added = {"sources": checksums, "rounded": rounded_checksums(contents.manifest.outputs, top)}
        published = contents.manifest.model_copy(update=added)
        lock = "trimtab-requirements.txt" if Path("requirements.txt") in members else "requirements.txt"
        readme = "REGENERATE.md" if Path("README.md") in members else "README.md"
        members |= dict(_software())
        members[Path(PUBLISHED)] = f"{published.model_dump_json(indent=1)}\n".encode()
        members[Path(lock)] = _lock(manifest)
        members[Path(readme)] = _instructions(contents, sources, listed, lock).encode()
        _write_archive(members, sources.executable, out)
    left_out = dict.fromkeys(contents.left_out, "it is large or outside this folder") | sources.left_out
    return Packed(listed, left_out, scrubber.aliases)


@dataclass
class _Sources:
    """What measured programs read, under the names that it has in the archive."""

    members: Members = field(default_factory=dict)
    executable: set[Path] = field(default_factory=set)
    left_out: dict[str, str] = field(default_factory=dict)
    large: dict[str, str] = field(default_factory=dict)
    """The checksum of each."""


def _sources(measured: MeasuredFiles, scrubber: Scrubber, anonymous: bool) -> _Sources:
    sources = _Sources(left_out={scrubber.text(name): why for name, why in measured.left_out.items()})
    sources.large = {
        scrubber.text(name): _checksum(Path(name)) for name, why in measured.left_out.items() if why == LARGE
    }
    for name in measured.packed:
        file, place = Path(name), Path(scrubber.text(name))
        try:
            sources.members[place] = scrubber.input(file) if anonymous else file
        except InputError:  # regenerating does without it
            sources.left_out[str(place)] = "names cannot be removed from it"
        if file.stat().st_mode & stat.S_IXUSR:
            sources.executable.add(place)
    return sources


def _checksum(source: Path | bytes) -> str:
    return hashlib.sha256(source).hexdigest() if isinstance(source, bytes) else CHECKSUMS.of(source) or ""


def _listed(members: Members) -> list[str]:
    stored = [place for place in members if place.is_relative_to(STORE)]
    records = Counter(place.parent for place in stored if not is_kept_by_a_run(place))
    kept = Counter(campaign_of(place) for place in stored if is_kept_by_a_run(place))
    lines = [str(place) for place in members if not place.is_relative_to(STORE)]
    for folder, count in records.items():
        of_runs = f", and {kept[folder]:,} files that its runs kept" if kept[folder] else ""
        lines.append(f"{folder}/ ({count:,} of its records{of_runs})")
    return sorted(lines)


def _write_archive(members: Members, executable: Collection[Path], out: Path) -> None:
    """Write each file or content at its place, with no dates or owners, so that equal studies give equal archives."""
    top = Path(out.name.removesuffix(".gz").removesuffix(".tar").removesuffix(".tgz"))
    sink = out.open("xb")
    try:
        with sink, gzip.GzipFile("", "wb", fileobj=sink, mtime=0) as packed, tarfile.open(None, "w", packed) as tar:
            for place, source in sorted(members.items()):
                entry = tarfile.TarInfo(str(top / place))
                entry.mode = 0o755 if place in executable else 0o644
                entry.size = len(source) if isinstance(source, bytes) else source.stat().st_size
                with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as content:
                    tar.addfile(entry, content)
    except BaseException:
        out.unlink()
        raise


def _software() -> Iterator[tuple[Path, Path | bytes]]:
    """Yield the files of trimtab itself, as a source tree: the manifest names its checksum."""
    for file in files_under(PACKAGE):
        inside = file.relative_to(PACKAGE)
        if inside.parts[0] != "bundle" and "__pycache__" not in inside.parts:
            yield _SOFTWARE / "src/trimtab" / inside, file
    for name in (*_BUNDLED, _LOCK):
        for file in files_under(BUNDLE / name):
            yield _SOFTWARE / file.relative_to(BUNDLE), file
    if Path.cwd() == BUNDLE:  # the example's places hold this study, of which only what was read is packed
        yield _SOFTWARE / "resources/README.md", b"The example's traces are not in this archive.\n"
        return
    for name in _EXAMPLE:
        for file in files_under(BUNDLE / name):
            yield _SOFTWARE / file.relative_to(BUNDLE), file


def _lock(manifest: Manifest) -> bytes:
    """Return trimtab's hashed lock if that is what ran, and otherwise the versions that are installed."""
    lock = (BUNDLE / _LOCK).read_text()
    libraries = {
        name: version for name, version in manifest.versions.items() if not name.startswith(("python", "trimtab"))
    }
    if all(f"{name}=={version} " in lock for name, version in libraries.items()):
        return lock.encode()
    installed = {found.name.lower().replace("_", "-"): found.version for found in distributions()}
    return "".join(
        f"{name}=={version}\n" for name, version in sorted(installed.items()) if f"\n{name}==" in f"\n{lock}"
    ).encode()


def _instructions(contents: Contents, sources: _Sources, listed: list[str], lock: str) -> str:
    manifest = contents.manifest
    left_out = {name: manifest.inputs[name] for name in contents.left_out if name in manifest.inputs}
    lines = [
        f"# {' '.join(str(manifest.config['title']).split())}",
        "",
        "This folder has a study's config, inputs and raw measurements, and the version of trimtab that analysed them.",
        f"On Linux with Python {manifest.versions['python']}, install that:",
        "",
        "```console",
        "python3 -m venv .venv && source .venv/bin/activate",
        f"pip install -r {lock}",
        f"pip install --no-deps ./{_SOFTWARE}",
        "```",
        "",
        "Then make every table and figure again, which measures nothing, and compare them with the published ones:",
        "",
        "```sh",
        "trimtab run regenerate",
        f"trimtab verify {shlex.quote(PUBLISHED)}",
        "```",
        "",
        "The report is then `results/report/index.html`.",
    ]
    if left_out:
        lines += ["", "First put these inputs in place. They are large, or lie outside the study's folder:", ""]
        lines += [f"    {checksum}  {json.dumps(name, ensure_ascii=False)}" for name, checksum in left_out.items()]
    if manifest.measurements:
        lines += _measuring_again(sources)
    lines += ["", "Beside trimtab itself, this folder holds:", ""]
    lines += [f"    {json.dumps(name, ensure_ascii=False)}" for name in listed]
    return "\n".join(lines) + "\n"


def _measuring_again(sources: _Sources) -> list[str]:
    lines = [
        "",
        "To build and measure again on your machine, and learn whether that bears out the published experiments:",
        "",
        "```console",
        "trimtab run remeasure",
        f"trimtab verify {shlex.quote(PUBLISHED)}",
        "```",
        "",
        "That runs the commands in `config/config.yaml`, so read them first, and install the programs that they name.",
        "The published records stay, and from then on `regenerate` uses yours.",
    ]
    if sources.left_out:
        lines += ["", "The measured programs also read these files, which are not here:", ""]
    for name, why in sources.left_out.items():
        checksum = f" (SHA-256 {sources.large[name]})" if name in sources.large else ""
        lines.append(f"    {json.dumps(name, ensure_ascii=False)}: {why}{checksum}")
    return lines

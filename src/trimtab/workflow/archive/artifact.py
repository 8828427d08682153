"""One archive from which a reviewer can regenerate and verify every result."""

import gzip
import io
import json
import os
import shlex
import tarfile
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from trimtab.config.root import Config
from trimtab.errors import InputError
from trimtab.storage.folders import files_under
from trimtab.workflow.archive.contents import Contents, Members, contents_of, given_in
from trimtab.workflow.archive.manifest import Manifest
from trimtab.workflow.archive.scrubbed_study import ScrubbedStudy, needs_scrubbing
from trimtab.workflow.archive.scrubbing import Scrubber, anonymising, refuse_secrets_in
from trimtab.workflow.bundle import BUNDLE, PACKAGE, STORE

PUBLISHED = "published.json"
_SOFTWARE = Path("trimtab-source")
_BUNDLED = ("Snakefile", "workflow", "config/template.yaml", "profiles", "pyproject.toml", "README.md", "LICENSE")
_EXAMPLE = ("config", "resources")
_LOCK = "requirements/run.txt"


@dataclass(frozen=True)
class Packed:
    files: list[str]
    """The study's files in the archive. A campaign's records are one entry."""
    left_out: list[str]
    aliases: dict[str, str]


def write_artifact(manifest: Manifest, config: Config, largest_bytes: float, anonymous: bool, out: Path) -> Packed:
    if os.path.lexists(out):
        raise InputError(f"{out} exists already; remove it, or choose another name")
    contents = contents_of(manifest, config, largest_bytes)
    files = [source for source in contents.members.values() if isinstance(source, Path)]
    for file in files:
        if not file.is_relative_to(STORE):
            refuse_secrets_in(file)
    scrubber = anonymising(manifest, files, str(given_in(config))) if anonymous else Scrubber()
    with tempfile.TemporaryDirectory(prefix="trimtab-") as folder:
        if anonymous or needs_scrubbing(contents, config):
            contents = ScrubbedStudy(contents, config, scrubber, Path(folder)).contents(scrubs_inputs=anonymous)
        listed = _listed(contents.members)
        members = contents.members | dict(_software())
        members[Path(PUBLISHED)] = f"{contents.manifest.model_dump_json(indent=1)}\n".encode()
        members[Path("requirements.txt")] = _lock(manifest)
        readme = "REGENERATE.md" if Path("README.md") in members else "README.md"
        members[Path(readme)] = _instructions(contents, listed).encode()
        _write_archive(members, out)
    return Packed(listed, contents.left_out, scrubber.aliases)


def _listed(members: Members) -> list[str]:
    campaigns = Counter(place.parent for place in members if place.is_relative_to(STORE))
    others = [str(place) for place in members if place.parent not in campaigns]
    return sorted([*others, *(f"{folder}/ ({count:,} of its records)" for folder, count in campaigns.items())])


def _write_archive(members: Members, out: Path) -> None:
    """Write each file or content at its place, with no dates or owners, so that equal studies give equal archives."""
    top = Path(out.name.removesuffix(".gz").removesuffix(".tar").removesuffix(".tgz"))
    sink = out.open("xb")
    try:
        with sink, gzip.GzipFile("", "wb", fileobj=sink, mtime=0) as packed, tarfile.open(None, "w", packed) as tar:
            for place, source in sorted(members.items()):
                entry = tarfile.TarInfo(str(top / place))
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


def _instructions(contents: Contents, listed: list[str]) -> str:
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
        "pip install -r requirements.txt",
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
    lines += ["", "Beside trimtab itself, this folder holds:", ""]
    lines += [f"    {json.dumps(name, ensure_ascii=False)}" for name in listed]
    return "\n".join(lines) + "\n"

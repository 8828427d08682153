"""One archive from which a reviewer can regenerate and verify every result."""

import gzip
import io
import json
import shlex
import tarfile
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path

from trimtab.errors import InputError
from trimtab.storage.folders import files_under
from trimtab.workflow.archive.manifest import Manifest
from trimtab.workflow.bundle import BUNDLE, LOCAL_CONFIG, PACKAGE, STORE
from trimtab.workflow.layout import located, portable

PUBLISHED = "published.json"
_SOFTWARE = Path("trimtab-source")
_BUNDLED = ("Snakefile", "workflow", "config", "profiles", "resources", "pyproject.toml", "README.md", "LICENSE")
_LOCK = "requirements/run.txt"


def write_artifact(manifest: Manifest, manifest_file: Path, config: Path, largest_bytes: float, out: Path) -> list[str]:
    """Write the archive to `out`, and return the inputs that it leaves out."""
    members: dict[Path, Path | bytes] = {LOCAL_CONFIG: config, Path(PUBLISHED): manifest_file}
    members |= {file: file for file in files_under(STORE)}
    members |= dict(_software())
    members[Path("requirements.txt")] = _lock(manifest)
    left_out = {}
    for name in _inputs(manifest):
        file = located(name)
        if str(file) != name or file.is_relative_to(manifest.results):  # it comes with trimtab, or is downloaded
            continue
        if file.is_absolute() or ".." in file.parts or file.stat().st_size > largest_bytes:
            left_out[name] = manifest.inputs.get(name, "")
        else:
            members[file] = file
    readme = "REGENERATE.md" if Path("README.md") in members else "README.md"
    members[Path(readme)] = _instructions(manifest, left_out).encode()
    _write_archive(members, out)
    return list(left_out)


def _write_archive(members: dict[Path, Path | bytes], out: Path) -> None:
    """Write each file or content at its place, with no dates or owners, so that equal studies give equal archives."""
    top = Path(out.name.removesuffix(".gz").removesuffix(".tar").removesuffix(".tgz"))
    try:
        sink = out.open("xb")
    except FileExistsError:
        raise InputError(f"{out} exists already; remove it, or choose another name") from None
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


def _inputs(manifest: Manifest) -> list[str]:
    """Return what the jobs read, and the other files of a trace's folder, whose list counts too."""
    names = set(manifest.inputs)
    for source, listed in manifest.listed.items():
        path = located(source)
        names |= {portable((path if path.is_dir() else path.parent) / name) for name in listed}
    return sorted(names)


def _software() -> Iterator[tuple[Path, Path]]:
    """Yield the files of trimtab itself, as a source tree: the manifest names its checksum."""
    for file in files_under(PACKAGE):
        inside = file.relative_to(PACKAGE)
        if inside.parts[0] != "bundle" and "__pycache__" not in inside.parts:
            yield _SOFTWARE / "src/trimtab" / inside, file
    for name in (*_BUNDLED, _LOCK):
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


def _instructions(manifest: Manifest, left_out: dict[str, str]) -> str:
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
    return "\n".join(lines) + "\n"

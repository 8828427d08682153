"""Where a run keeps each thing."""

import json
from dataclasses import dataclass
from pathlib import Path

from trimtab.storage.checksums import digest
from trimtab.support.homes import with_tilde
from trimtab.support.options import Download, FileSource, KeptByARun, slug
from trimtab.workflow.bundle import BUNDLE

_PACKAGED = "<packaged>"


@dataclass(frozen=True)
class Layout:
    base: Path
    """The config's paths are relative to this folder."""
    results: Path = Path("results")
    """Another workflow can give its module a prefix."""

    @property
    def manifest(self) -> Path:
        return self.results / "manifest.json"

    @property
    def page(self) -> Path:
        return self.results / "report/index.html"

    @property
    def numbers(self) -> Path:
        return self.results / "report/numbers.tex"

    def result(self, key: str, name: str) -> Path:
        return self.results / key / slug(name)

    def part(self, folder: str, name: str, number: int) -> Path:
        return self.results / "parts" / slug(name) / f"{folder}-{number}"

    def chapter(self, key: str, name: str) -> Path:
        return self.results / "figures" / key / slug(name)

    def receipt(self, key: str, name: str, node: str) -> Path:
        return self.results / "receipts" / key / slug(name) / f"{slug(node)}.json"

    def downloads(self, files: list[Download]) -> Path:
        contents = json.dumps([(file.name, file.sha256) for file in files])
        return self.results / "downloads" / digest(contents)[:16]

    def taken(self, source: KeptByARun) -> Path:
        return self.results / "outputs" / digest(source.model_dump_json())[:16]

    def build(self, key: str) -> Path:
        return self.results / "builds" / f"{key}.json"

    def path_of(self, source: FileSource) -> Path:
        """Return a source's path. A download of one file is that file; of several, their folder."""
        if isinstance(source, str):
            return self.base / Path(source).expanduser()
        if isinstance(source, KeptByARun):
            return self.taken(source) / Path(source.output or "recording")
        folder = self.downloads(source)
        return folder / source[0].name if len(source) == 1 else folder

    def provenance(self, output: Path) -> Path:
        return self.results / "provenance" / f"{output.relative_to(self.results)}.json"


def portable(path: Path) -> str:
    """Return a file's name for a record, which is the same wherever the study or trimtab is installed."""
    path = path.absolute()
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    if path.is_relative_to(BUNDLE / "resources"):
        return str(_PACKAGED / path.relative_to(BUNDLE))
    return with_tilde(path)


def is_packaged(name: str) -> bool:
    return name.startswith(f"{_PACKAGED}/")


def located(name: str) -> Path:
    """Return the file that has this portable name."""
    if name.startswith("~/"):
        return Path(name).expanduser()
    return BUNDLE / Path(name).relative_to(_PACKAGED) if is_packaged(name) else Path(name)

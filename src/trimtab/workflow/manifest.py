"""What went into a run and what came out, and what has changed since."""

import hashlib
import json
import platform
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from trimtab.config.root import Config
from trimtab.errors import InputError
from trimtab.measure.plan import Plan
from trimtab.measure.receipts import Receipt
from trimtab.measure.store import Shelf
from trimtab.model.clocks import RECORD, ClockRecord
from trimtab.model.host import Host
from trimtab.readers.files import parse_json, read_document
from trimtab.workflow.bundle import BUNDLE
from trimtab.workflow.plan import code_digest
from trimtab.workflow.sources import files_of

_PACKAGES = ("trimtab", "snakemake", "numpy", "pandas", "scipy", "numba", "pyarrow", "matplotlib", "seaborn")
_PACKAGED = "<packaged>"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _checksums(paths: Sequence[Path]) -> dict[str, str]:
    files = dict.fromkeys(file for path in paths for file in files_of(path.absolute()))
    return {_portable(file): _checksum(file) for file in files}


def _portable(path: Path) -> str:
    if path.is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    return str(_PACKAGED / path.relative_to(BUNDLE)) if path.is_relative_to(BUNDLE / "resources") else str(path)


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), **{name: version(name) for name in _PACKAGES}}
    return versions | {"trimtab source": code_digest()[:8] + code_digest("report")[:8]}


def _settings(config: Config) -> dict[str, Any]:
    return config.model_dump(mode="json", exclude={"measure"})


def _host_of(shelf: Shelf) -> Host:
    return shelf.read("plan", Plan).host if shelf.has("plan") else shelf.read(RECORD, ClockRecord).host


def build_manifest(
    config: Config, inputs: Sequence[Path], receipts: Sequence[Path], outputs: Sequence[Path]
) -> dict[str, Any]:
    campaigns = [Receipt.read(path).campaign for path in receipts]
    shelves = [Shelf(campaign) for campaign in campaigns if campaign]
    return {
        "format_version": 1,
        "config": _settings(config),
        "versions": _versions(),
        "seeds": {f"cpi/{name}": study.seed for name, study in config.cpi.items() if not study.counts},
        "hosts": {str(shelf.path): asdict(_host_of(shelf)) for shelf in shelves},
        "inputs": _checksums(inputs),
        "records": _checksums([shelf.path for shelf in shelves]),
        "outputs": _checksums(outputs),
    }


def read_manifest(path: Path) -> dict[str, Any]:
    manifest = parse_json(read_document(path), path)
    if not isinstance(manifest, dict) or not {"config", "versions", "inputs", "records", "outputs"} <= manifest.keys():
        raise InputError(f"{path}: not a manifest that trimtab wrote")
    return manifest


def differences(manifest: dict[str, Any], config: Config) -> Iterator[str]:
    # Through the model again, so that keys added since the manifest was written take their defaults.
    yield from _changed(
        "config", _settings(Config.checked(manifest["config"], "the manifest's config")), _settings(config)
    )
    yield from _changed("version", manifest["versions"], _versions())
    for part in ("inputs", "records", "outputs"):
        for name, checksum in manifest[part].items():
            path = Path(name.replace(_PACKAGED, str(BUNDLE), 1))
            if not path.is_file() or _checksum(path) != checksum:
                yield f"{part[:-1]} {name}: {'changed' if path.is_file() else 'missing'}"
    for folder in sorted(Path("results/paper").glob("*/")):
        if not any(f"{folder}/" in name for name in manifest["outputs"]):
            yield f"output {folder}: not in the manifest; a figure that the config does not declare is never rebuilt"


def _changed(place: str, before: Any, now: Any) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in before | now:
            yield from _changed(f"{place}{'.' if ' ' in place else ' '}{key}", before.get(key), now.get(key))
    elif before != now:
        yield f"{place}: was {json.dumps(before)}, is {json.dumps(now)}"

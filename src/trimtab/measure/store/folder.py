"""The store of raw records. A record is written once, whole, and never changed or removed."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from trimtab import __version__, clock
from trimtab.errors import InputError
from trimtab.storage.files import parse_json, read_document
from trimtab.storage.once import write_once
from trimtab.support.homes import without_places
from trimtab.support.masking import map_texts
from trimtab.support.options import explained

RECORD_VERSION = 1
WHAT_A_PROGRAM_SAID = ("stdout", "stderr", "printed", "problem", "cause")
Record = TypeVar("Record", bound=BaseModel)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class _Dated(BaseModel):
    written: str


@dataclass(frozen=True)
class RecordFolder:
    """A folder of records."""

    path: Path

    def has(self, name: str) -> bool:
        return (self.path / f"{name}.json").exists()

    def read(self, name: str, model: type[Record]) -> Record:
        path = self.path / f"{name}.json"
        if not path.exists():
            raise InputError(f"{path}: this raw record is missing; restore it, or set a new series to measure again")
        record = parse_json(read_document(path), path)
        if not isinstance(record, dict) or record.get("format_version") != RECORD_VERSION:
            raise InputError(f"{path}: not a record of format version {RECORD_VERSION}; it may need a newer trimtab")
        try:
            return model.model_validate(record)
        except ValidationError as error:
            raise InputError(f"{path}: this raw record is damaged ({explained(error)}); restore it") from None

    def names(self, prefix: str) -> list[str]:
        return sorted(path.stem for path in self.path.glob(f"{prefix}*.json"))

    def written(self, name: str) -> str:
        """Return when a record was written, in UTC as ISO 8601."""
        return self.read(name, _Dated).written

    def day(self, name: str) -> str:
        return self.written(name).partition("T")[0]

    def write(self, name: str, content: BaseModel) -> None:
        record = {
            "format_version": RECORD_VERSION,
            "trimtab_version": __version__,
            "written": now(),
            "clock_domain": clock.domain(),
            "clock_ticks": clock.ticks(),
            **content.model_dump(mode="json"),
        }
        for key in record.keys() & {"command", *WHAT_A_PROGRAM_SAID}:  # these are only ever shown
            record[key] = map_texts(record[key], without_places)
        write_once(self.path / f"{name}.json", json.dumps(record, indent=1).encode())

    def subfolders(self) -> list["RecordFolder"]:
        return [RecordFolder(path) for path in sorted(self.path.glob("[!.]*/"))]

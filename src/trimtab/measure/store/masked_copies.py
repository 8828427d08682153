"""Records of releases 1 and 2 hold their commands' secrets, and so does the digest in their folder's name.

They stay as they are. A study uses a masked copy, so that nothing that it publishes leads back to them.
"""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from trimtab.measure.settings.options import Campaign, Measuring
from trimtab.measure.store.folder import WHAT_A_PROGRAM_SAID, RecordFolder
from trimtab.measure.store.naming import as_earlier_releases_read, named_by_its_secrets, note_values, study_folder
from trimtab.storage.files import parse_json, read_document
from trimtab.storage.folders import files_under
from trimtab.support.masking import hidden, map_texts, redacted


def make_masked_copies(store: Path, settings: Measuring, node: str) -> list[RecordFolder]:
    """Copy such records of these settings, unless that is done. Return the new folders."""
    copied = []
    for read_as in [settings, as_earlier_releases_read(settings)] if isinstance(settings, Campaign) else []:
        new = study_folder(store, read_as, node)
        if not new.path.exists() and (old := named_by_its_secrets(new, read_as, node)):
            _copy(old, new)
            note_values(new)
            copied.append(new)
    return copied


def _copy(old: RecordFolder, new: RecordFolder) -> None:
    """Copy a study's records, all or none."""
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=new.path.parent) as scratch:
        stage = Path(scratch, new.path.name)
        stage.mkdir()
        for file in files_under(old.path):
            if file.suffix == ".json":
                copy = stage / file.relative_to(old.path)
                copy.parent.mkdir(exist_ok=True)
                copy.write_bytes(changed_record(file, lambda record: _masked(record, new)))
                copy.chmod(0o444)
        try:
            stage.rename(new.path)
        except OSError:
            if not new.path.exists():  # or else a study with the same settings was quicker
                raise


def changed_record(file: Path, change: Callable[[Any], Any]) -> bytes:
    return json.dumps(change(parse_json(read_document(file), file)), indent=1).encode()


def _masked(tree: Any, new: RecordFolder, key: str = "") -> Any:
    if key == "commands":
        return {name: map_texts(hidden(command), redacted) for name, command in tree.items()}
    if key in ("command", "antagonist", "write_command"):
        return map_texts(hidden(tree), redacted)
    if key in (*WHAT_A_PROGRAM_SAID, "parameters"):
        return map_texts(tree, redacted)
    if key == "record":  # where a reused run came from
        return f"{new.path.name}/{tree.partition('/')[2]}"
    if isinstance(tree, dict):
        return {name: _masked(value, new, name) for name, value in tree.items()}
    return [_masked(item, new) for item in tree] if isinstance(tree, list) else tree

"""The name under which the store keeps a measurement: a digest of the settings that differ from this table."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, JsonValue

from trimtab.errors import HostError
from trimtab.measure.settings.options import Campaign, Measuring
from trimtab.measure.store.folder import RecordFolder
from trimtab.support.masking import fingerprint, map_texts, revealed, variables_in
from trimtab.support.options import slug

UNNAMED: dict[str, JsonValue] = {
    "frequencies": "auto",
    "levels": 4,
    "cpu": None,
    "pin_all_cpus": False,
    "settle_s": 0.2,
    "ranks": None,
    "workloads": ["compute", "chase", "stream"],
    "commands": {},
    "experiments": ["sweep"],
    "repeats": 5,
    "retries": 2,
    "seed": 0,
    "scale": 1.0,
    "footprint_mib": 256,
    "request_rate_per_s": 1000.0,
    "antagonists": 4,
    "interval_ms": 50,
    "timeout_s": 600.0,
    "cpus": [],
    "events": [],
    "energy": False,
    "antagonist": None,
}
"""Never change a value here: stored records would change their meaning. A model's default may change.

A new setting gets the value at which it measures as before.
"""
UNNAMED_IN_A_COMMAND: dict[str, JsonValue] = {
    "marks_region": False,
    "setup": [],
    "cleanup": [],
    "warmup": 0,
    "env": {},
    "cwd": None,
    "stdin": None,
    "scan": {},
    "client": None,
    "build": [],
    "build_apart": False,
    "ranks": None,
    "nodes": None,
    "threads": None,
    "launcher": [],
    "together": [],
    "exclude": [],
    "metrics": {},
    "outputs": [],
    "record": False,
}
UNNAMED_IN_A_CLIENT: dict[str, JsonValue] = {
    "cpus": [],
    "port": None,
    "ready": [],
    "ready_timeout_s": 30.0,
    "fields": {},
}
UNNAMED_IN_AN_ANTAGONIST: dict[str, JsonValue] = {"cpus": [], "head_start_s": 0.5}
NEVER_NAMED = {"series", "nodes", "write_command", "build"}
NEVER_NAMED_IN_A_COMMAND = {"inputs", "ignore"}
"""Their checksums tell campaigns apart."""
_CHOOSE_THE_RUNS = {"scan", "together", "exclude", "metrics"}
"""These keys of a command change no run, but only which there are and what is read from them."""
_VALUES = ".env-"


def _differing(values: dict[str, JsonValue], table: dict[str, JsonValue]) -> dict[str, JsonValue]:
    return {name: value for name, value in values.items() if name not in table or value != table[name]}


def defining(stored: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """Return the settings, as a plan stores them, that say what was measured."""
    named = _differing({name: value for name, value in stored.items() if name in UNNAMED}, UNNAMED)
    if "workloads" in named and named["workloads"] is None:  # the default, which has none beside a command
        named = named | {"workloads": []} if "commands" in named else _without(named, {"workloads"})
    if named.get("footprint_mib") is None:  # the default, which the host's cache sets and the plan keeps
        named = _without(named, {"footprint_mib"})
    commands = named.get("commands")
    if isinstance(commands, dict):
        named["commands"] = {
            name: _defining_a_command(command) for name, command in commands.items() if isinstance(command, dict)
        }
    antagonist = named.get("antagonist")
    if isinstance(antagonist, dict):
        named["antagonist"] = _differing(_without(antagonist, NEVER_NAMED_IN_A_COMMAND), UNNAMED_IN_AN_ANTAGONIST)
    return named


def _without(values: dict[str, JsonValue], names: set[str]) -> dict[str, JsonValue]:
    return {name: value for name, value in values.items() if name not in names}


def _defining_a_command(command: dict[str, JsonValue]) -> dict[str, JsonValue]:
    named = _differing(_without(command, NEVER_NAMED_IN_A_COMMAND), UNNAMED_IN_A_COMMAND)
    client = named.get("client")
    if isinstance(client, dict):
        named["client"] = _differing(client, UNNAMED_IN_A_CLIENT)
    return named


class _ValuesRecord(BaseModel):
    """The folder for the values that a study last took from the environment."""

    folder: str


def study_folder(store: Path, settings: Measuring, node: str, may_measure: bool = True) -> RecordFolder:
    """Return the folder of the campaigns with these settings, one for each host, method and build.

    Values from the environment add to its name. A run that lacks them, or may not measure, takes those used last.
    """
    study = "cpi" if isinstance(settings, Campaign) else "clocks"
    series = store / study / f"series-{slug(settings.series)}"
    bare = RecordFolder(series / _folder_name(_named(settings), settings, node))
    values = _values_suffix(settings) if may_measure else None
    return RecordFolder(series / (_last_values(bare) if values is None else bare.path.name + values))


def as_earlier_releases_read(settings: Campaign) -> Campaign:
    """Return the settings with the built-in workloads that releases 1 and 2 measured unless they were told not to."""
    return settings.model_copy(update={"workloads": UNNAMED["workloads"]}) if settings.workloads is None else settings


def can_share_runs(
    study: RecordFolder, settings: Campaign, node: str, other: RecordFolder, stored: dict[str, Any]
) -> bool:
    """Return whether a campaign of the study `other`, with the `stored` settings, differs only in which runs it has."""

    def of_a_run(folder: RecordFolder, given: dict[str, Any]) -> object:
        named: dict[str, Any] = _without(defining(given), {"repeats", "retries", "seed", "timeout_s"})
        commands = {name: _without(own, _CHOOSE_THE_RUNS) for name, own in named.get("commands", {}).items()}
        place = without_values(folder).path.name.rpartition("-")[0], given["nodes"].get(node)
        return named | {"commands": commands}, place, folder.path.name.partition(_VALUES)[2]

    return of_a_run(study, settings.model_dump(mode="json")) == of_a_run(other, stored)


def named_by_its_secrets(study: RecordFolder, settings: Measuring, node: str) -> RecordFolder | None:
    """Return the folder that releases 1 and 2 made for these settings, if it is there and is another."""
    with suppress(HostError):  # a value is not at hand
        old = study.path.with_name(_folder_name(map_texts(_named(settings), revealed), settings, node))
        if old != study.path and old.is_dir():
            return RecordFolder(old)
    return None


def without_values(study: RecordFolder) -> RecordFolder:
    return RecordFolder(study.path.with_name(study.path.name.partition(_VALUES)[0]))


def note_values(study: RecordFolder) -> None:
    bare = without_values(study)
    if _last_values(bare) != study.path.name:
        with suppress(FileExistsError):  # a study with the same settings was quicker
            bare.write(f"values.{len(bare.names('values.')) + 1:05d}", _ValuesRecord(folder=study.path.name))


def _last_values(bare: RecordFolder) -> str:
    notes = bare.names("values.")
    return Path(bare.read(notes[-1], _ValuesRecord).folder).name if notes else bare.path.name


def _values_suffix(settings: Measuring) -> str | None:
    """Return what the values from the environment add to a folder's name, or None if one is not set."""
    values = [os.environ.get(name) for name in variables_in(_named(settings))]
    if None in values:
        return None
    return _VALUES + fingerprint(json.dumps(values)) if values else ""


def _named(settings: Measuring) -> dict[str, JsonValue]:
    return defining(settings.model_dump(mode="json"))


def _folder_name(named: dict[str, JsonValue], settings: Measuring, node: str) -> str:
    node_type = settings.nodes[node].model_dump(exclude_none=True) if node in settings.nodes else {}
    description = json.dumps([named, node_type], sort_keys=True)
    return f"{slug(node)}-{hashlib.sha256(description.encode()).hexdigest()[:12]}"

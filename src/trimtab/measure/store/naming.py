"""The name under which the store keeps a measurement: a digest of the settings that differ from this table."""

import hashlib
import json
from pathlib import Path

from pydantic import JsonValue

from trimtab.measure.settings.options import Campaign, Measuring
from trimtab.measure.store.folder import RecordFolder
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


def _differing(values: dict[str, JsonValue], table: dict[str, JsonValue]) -> dict[str, JsonValue]:
    return {name: value for name, value in values.items() if name not in table or value != table[name]}


def defining(stored: dict[str, JsonValue]) -> dict[str, JsonValue]:
    """Return the settings, as a plan stores them, that say what was measured."""
    named = _differing({name: value for name, value in stored.items() if name in UNNAMED}, UNNAMED)
    if "workloads" in named and named["workloads"] is None:  # the default, which has none beside a command
        named = named | {"workloads": []} if "commands" in named else _without(named, {"workloads"})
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


def study_folder(store: Path, settings: Measuring, node: str) -> RecordFolder:
    """Return the folder of the campaigns with these settings, one for each host, method and build."""
    study = "cpi" if isinstance(settings, Campaign) else "clocks"
    return RecordFolder(store / study / f"series-{slug(settings.series)}" / _folder_name(settings, node))


def as_earlier_releases_read(settings: Campaign) -> Campaign:
    """Return the settings with the built-in workloads that releases 1 and 2 measured unless they were told not to."""
    return settings.model_copy(update={"workloads": UNNAMED["workloads"]}) if settings.workloads is None else settings


def with_other_repeats(study: RecordFolder, settings: Campaign, node: str, repeats: int) -> RecordFolder:
    return RecordFolder(study.path.with_name(_folder_name(settings.model_copy(update={"repeats": repeats}), node)))


def _folder_name(settings: Measuring, node: str) -> str:
    node_type = settings.nodes[node].model_dump(exclude_none=True) if node in settings.nodes else {}
    description = json.dumps([defining(settings.model_dump(mode="json")), node_type], sort_keys=True)
    return f"{slug(node)}-{hashlib.sha256(description.encode()).hexdigest()[:12]}"

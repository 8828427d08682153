"""OTF2 archives, as Score-P writes them. Needs the `otf2` extra."""

from array import array
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.folders import files_under
from trimtab.model.trace import Role, Tasks
from trimtab.readers.files import entries
from trimtab.readers.reader import Reader
from trimtab.readers.tasks_table import WAITING, assemble


def anchor_file(path: Path) -> Path | None:
    return next((file for file in entries(path) if file.suffix == ".otf2"), None)


def read_otf2(path: Path) -> Tasks:
    try:
        import _otf2
        import otf2
    except ImportError:
        raise InputError(f"{path}: reading OTF2 needs the otf2 extra: pip install '.[otf2]' in a clone") from None
    anchor = anchor_file(path)
    if anchor is None:
        raise InputError(f"{path}: no .otf2 anchor file here")
    try:
        with otf2.reader.open(str(anchor)) as trace:
            return _tasks(anchor, trace, otf2)
    except (_otf2.Error, otf2.error.Error) as error:
        raise InputError(f"{anchor}: not a complete OTF2 archive ({error})") from None


def _tasks(path: Path, trace: Any, otf2: Any) -> Tasks:
    labels: dict[tuple[Any, Any], int] = {}
    label = array("i")
    start = array("Q")
    end = array("Q")
    stacks: dict[Any, list[int]] = defaultdict(list)
    for location, event in trace.events:
        if isinstance(event, otf2.events.Enter):
            stacks[location].append(len(label))
            label.append(labels.setdefault((location, event.region), len(labels)))
            start.append(event.time)
            end.append(event.time)
        elif isinstance(event, otf2.events.Leave):
            if not stacks[location]:
                raise InputError(f"{path}, tick {event.time}: {_name(location)} leaves a region it never entered")
            end[stacks[location].pop()] = event.time
    for location, stack in stacks.items():
        if stack:
            raise InputError(f"{path}: {_name(location)} never leaves a region; the trace is cut short")
    described = [(_name(location), region.name, _role(region, otf2)) for location, region in labels]
    rows = pd.DataFrame(described, columns=["resource", "kind", "role"])
    rows = rows.astype({"resource": "category", "kind": "category", "role": np.int8}).take(np.asarray(label))
    origin = min(start, default=0)
    ms_per_tick = 1000 / trace.timer_resolution
    rows = rows.assign(
        start_ms=(np.asarray(start) - origin) * ms_per_tick, end_ms=(np.asarray(end) - origin) * ms_per_tick
    )
    resources = pd.DataFrame(
        [("CPU" if at.type == otf2.LocationType.CPU_THREAD else "GPU", at.group.name) for at in stacks],
        [_name(location) for location in stacks],
        ["resource_type", "node"],
    )
    if resources.index.has_duplicates:
        raise InputError(f"{path}: two locations are named {resources.index[resources.index.duplicated()][0]}")
    return assemble(path, rows, resources)


def _role(region: Any, otf2: Any) -> Role:
    is_barrier = region.region_role in (otf2.RegionRole.BARRIER, otf2.RegionRole.IMPLICIT_BARRIER)
    return Role.IDLE if is_barrier or WAITING.fullmatch(region.name) else Role.BUSY


def _name(location: Any) -> str:
    return f"{location.group.name}/{location.name}"


def _archive_files(path: Path) -> list[Path]:
    """The anchor, the definitions beside it, and the folder of events."""
    anchor = anchor_file(path)
    if anchor is None:
        return []
    return [anchor, *files_under(anchor.with_suffix(".def")), *files_under(anchor.with_suffix(""))]


READER = Reader(
    "otf2",
    Tasks,
    recognises=lambda path: anchor_file(path) is not None,
    files=_archive_files,
    read=lambda path, _: read_otf2(path),
    order=60,
)

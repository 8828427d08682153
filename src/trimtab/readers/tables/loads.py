"""The Loads table: a folder of objects, pes and comm, or a lone objects file."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.arrays import Floats
from trimtab.model.loads import FOREIGN, Loads, ObjectMessages, Pes, Phase
from trimtab.readers.kinds import Use
from trimtab.readers.reader import Reader
from trimtab.readers.tables.blocks import blocks_of, check_blocks
from trimtab.readers.tables.cells import Column
from trimtab.readers.tables.headers import has_columns
from trimtab.readers.tables.schemas import COMM, LOADS_TABLE, OBJECTS, PES, PHASES, read_table_for
from trimtab.readers.tables.source import OR_RENAME, Frame, TableSource
from trimtab.readers.tables.table import InputTable, misspelt_column, read_table, summary_beside, table_files, table_in
from trimtab.storage.folders import listed_files
from trimtab.storage.results import read_summary

MAX_REPEATED_MESSAGES = 50_000_000
"""Each phase holds its own copy of a comm table that has no phases, at 32 bytes a row."""
_VT_NAME = r"\d+|[^:]*:[^:]*:\d+"  # Charm++'s have one colon


def read_loads_table(path: Path) -> Loads:
    if path.is_dir():
        summary: Mapping[str, Any] = read_summary(path) or {}
        objects_path = table_in(path, "objects")
        if objects_path is None:
            raise InputError(f"{path}: the folder has no objects.csv or objects.parquet")
    elif _stands_for_its_folder(path):
        summary = summary_beside(path, "loads")
        objects_path = path
    else:
        return loads_from(path)
    folder = objects_path.parent
    loads = loads_from(objects_path, table_in(folder, "pes"), table_in(folder, "comm"))
    return _as_converted(_with_wall_times(loads, _phases_table(folder)), summary)


def read_loads_frames(objects: Frame, pes: Frame | None, comm: Frame | None, phases: Frame | None = None) -> Loads:
    return _as_converted(_with_wall_times(loads_from(objects, pes, comm), phases), objects.summary)


def _phases_table(folder: Path) -> Path | None:
    """A replay that was written beside its trace has a table of this name too."""
    path = table_in(folder, "phases")
    return None if path in listed_files(folder) and not summary_beside(folder / "objects", "loads") else path


def _with_wall_times(loads: Loads, source: TableSource | None) -> Loads:
    if source is None:
        return loads
    if isinstance(source, Path) and not has_columns(source, PHASES):
        return replace(
            loads, notes=[*loads.notes, f"{source.name} is not read: it needs the columns phase and wall_s."]
        )
    table = read_table(source, PHASES, may_have_no_rows=True)
    rows = table.rows
    if rows.empty:
        return loads
    table.refuse_negative("wall_s")
    table.refuse(rows["phase"].duplicated(), lambda row: f"phase {row['phase']:.0f} is a duplicate")
    table.refuse(~rows["phase"].isin(loads.phase_ids), lambda row: f"phase {row['phase']:.0f} has no objects or PEs")
    wall_s = rows.dropna(subset="wall_s").set_index("phase")["wall_s"].to_dict()
    phases = {phase.id: replace(phase, wall_s=wall_s.get(phase.id)) for phase in loads}
    return replace(loads, phase=phases.__getitem__, has_wall_times=bool(wall_s))


def _as_converted(loads: Loads, summary: Mapping[str, Any]) -> Loads:
    loads = replace(loads, unit=summary.get("unit", "s"), may_be_charm=summary.get("may_be_charm", True))
    # The sizes may have been filled in since.
    if summary.get("has_block_without_size") and any(phase.blocks and not phase.blocks.size.all() for phase in loads):
        note = "Some blocks had no shared_bytes, and have 0 as their block_bytes, so nothing is said of memory."
        loads = replace(loads, has_block_without_size=True, notes=[*loads.notes, note])
    return _with_doubt_on_blocks(loads, summary)


def _with_doubt_on_blocks(loads: Loads, summary: Mapping[str, Any]) -> Loads:
    """Mark what release 1 may have converted from vt. It did not record the source, so the objects' names tell."""
    is_of_release_1 = summary.get("table") == "loads" and "may_be_charm" not in summary
    if not (is_of_release_1 or summary.get("may_lack_blocks")) or not all(map(_is_like_old_vt, loads)):
        return loads
    note = (
        "Release 1 converted this trace, and kept none of vt's shared blocks, footprints or rank_alpha, so nothing "
        "is said of memory. Convert the trace again."
    )
    return replace(loads, may_be_charm=False, may_lack_blocks=True, notes=[*loads.notes, note])


def _is_like_old_vt(phase: Phase) -> bool:
    has_more = phase.footprint is not None or phase.blocks is not None or phase.stall_share is not None
    return not has_more and phase.pes.names is None and bool(phase.objects.astype("str").str.fullmatch(_VT_NAME).all())


def _stands_for_its_folder(path: Path) -> bool:
    return path.name.lower().startswith("objects.")


def _loads_files(path: Path) -> list[Path]:
    if path.is_file() and _stands_for_its_folder(path):
        return [path, *table_files(path.parent, "pes", "comm"), *filter(None, [_phases_table(path.parent)])]
    phases = _phases_table(path) if path.is_dir() else None
    return [*table_files(path, "objects", "pes", "comm"), *filter(None, [phases])]


def loads_from(
    objects_path: TableSource, pes_path: TableSource | None = None, comm_path: TableSource | None = None
) -> Loads:
    objects = _read_objects(objects_path)
    notes = _ignored_note(objects, OBJECTS)
    if pes_path:
        pes = _read_pes(pes_path)
        notes += _ignored_note(pes, PES)
        phases = _phases_on_listed_pes(objects, pes)
    else:
        seen = _pes_seen(objects)
        if seen.ids[-1] - seen.ids[0] + 1 > len(seen):
            notes.append(
                "The numbers in the column pe have gaps. Only the processing elements (PEs) that hold an object count; "
                "list idle ones in a pes table."
            )
        phases = [
            _phase_of_rows(phase_id or 0, objects, rows, seen) for phase_id, rows in _by_phase(objects.rows).items()
        ]
    if comm_path:
        comm = read_table(comm_path, COMM, may_have_no_rows=True)
        phases, left_out = _phases_with_messages(phases, comm)
        notes += _ignored_note(comm, COMM) + messages_note(left_out)
    return Loads.of(phases, "s", notes)


def _ignored_note(table: InputTable, columns: Sequence[Column]) -> list[str]:
    if misspelt := misspelt_column(table, columns):  # its default would, say, set pinned objects free
        given, meant = misspelt
        raise InputError(f"{table.path}: the column {given} is unknown; spell it {meant} or, {OR_RENAME}")
    if not table.ignored:
        return []
    return [f"{table.path.name}: these columns are not part of the table and were ignored: {', '.join(table.ignored)}."]


def _phases_on_listed_pes(objects: InputTable, pes: InputTable) -> list[Phase]:
    objects_by_phase = _by_phase(objects.rows)
    pes_by_phase = _by_phase(pes.rows)
    if "phase" in objects.rows and "phase" in pes.rows:
        # A phase that only the pes table lists has no objects, and still counts.
        objects_by_phase = dict.fromkeys(pes_by_phase, objects.rows[:0]) | objects_by_phase
    listed = {phase_id: _pes_of_rows(rows) for phase_id, rows in pes_by_phase.items()}
    phases = []
    for phase_id, rows in objects_by_phase.items():
        if "phase" not in pes.rows or (phase_id is None and len(listed) == 1):
            [own] = listed.values()
        elif phase_id in listed:
            own = listed[phase_id]
        else:
            raise InputError(f"{pes.path}: no rows for phase {phase_id or 0}, which {objects.path.name} has")
        phases.append(_phase_of_rows(phase_id or 0, objects, rows, own))
    return phases


def _by_phase(rows: pd.DataFrame) -> dict[int | None, pd.DataFrame]:
    """Split the rows by phase. A table without a phase column is all under None."""
    if "phase" not in rows:
        return {None: rows}
    return {int(phase_id): group for phase_id, group in rows.groupby("phase")}


def _refuse_repeated(table: InputTable, key: str) -> None:
    repeated = table.rows.duplicated([name for name in ("phase", key) if name in table.rows])
    table.refuse(repeated, lambda row: f"{key} {row[key]} is a duplicate in phase {row.get('phase', 0)}")


def _read_objects(path: TableSource) -> InputTable:
    table = read_table_for(Use.LOADS, path, OBJECTS)
    rows = table.rows
    table.refuse_negative("load", "memory", "stall_share", "footprint", "working_memory", "block_bytes", "state_bytes")
    if "state_bytes" in rows:  # what a move sends is an object's size, and `memory` is then only what it holds
        rows["state_bytes"] = rows["state_bytes"].groupby(rows["object"], observed=True).ffill()
        if "memory" in rows:
            rows["footprint"] = rows["footprint"].fillna(rows["memory"]) if "footprint" in rows else rows["memory"]
        rows["memory"] = rows["state_bytes"].fillna(rows["memory"]) if "memory" in rows else rows["state_bytes"]
    _refuse_repeated(table, "object")
    table.refuse(
        rows["pe"] < FOREIGN,
        lambda row: f"unknown PE {row['pe']}; only -1, for an object from outside, may be negative",
    )
    if "stall_share" in rows:
        table.refuse(rows["stall_share"] > 1, "stall_share is above 1; it is a share, not a percentage")
    if "migratable" in rows:
        table.refuse((rows["pe"] == FOREIGN) & ~rows["migratable"], "a foreign object (pe is -1) must be migratable")
    check_blocks(table)
    return table


def _read_pes(path: TableSource) -> InputTable:
    table = read_table(path, PES)
    table.refuse_negative("pe", "background", "memory", "working_memory")
    _refuse_repeated(table, "pe")
    if "speed" in table.rows:
        table.refuse(table.rows["speed"] <= 0, "speed must be above 0")
    return table


def _pes_seen(objects: InputTable) -> Pes:
    ids = np.setdiff1d(objects.rows["pe"].unique(), [FOREIGN])
    if not len(ids):
        raise InputError(f"{objects.path}: every object is foreign (pe is -1); add a pes table that lists the PEs")
    return Pes.plain(ids)


def _column_or_default(rows: pd.DataFrame, name: str, default: Any = None) -> Any:
    if name in rows:
        return rows[name].to_numpy(copy=True)
    return None if default is None else np.full(len(rows), default)


def _pes_of_rows(rows: pd.DataFrame) -> Pes:
    rows = rows.sort_values("pe")
    return Pes(
        ids=_column_or_default(rows, "pe"),
        speed=_column_or_default(rows, "speed", 1.0),
        background=_column_or_default(rows, "background", 0.0),
        available=_column_or_default(rows, "available", True),
        memory=_column_or_default(rows, "memory"),
        names=_column_or_default(rows, "name"),
        working_memory=_column_or_default(rows, "working_memory"),
    )


def _phase_of_rows(phase_id: int, table: InputTable, rows: pd.DataFrame, pes: Pes) -> Phase:
    home = pd.Index(pes.ids).get_indexer(rows["pe"])
    unknown = rows.index[(home < 0) & (rows["pe"] != FOREIGN)]
    if len(unknown):
        table.refuse(table.rows.index == unknown[0], lambda row: f"unknown PE {row['pe']}: not in the pes table")
    return Phase(
        id=phase_id,
        objects=pd.Index(rows["object"].cat.categories.take(rows["object"].cat.codes)),
        home=home.astype(np.int32),
        load=_column_or_default(rows, "load"),
        migratable=_column_or_default(rows, "migratable", True),
        pes=pes,
        memory=_column_or_default(rows, "memory"),
        stall_share=_column_or_default(rows, "stall_share"),
        footprint=_footprint(rows),
        working_memory=_column_or_default(rows, "working_memory"),
        blocks=blocks_of(table, rows, home, pes),
    )


def _footprint(rows: pd.DataFrame) -> Floats | None:
    """Return each object's footprint, which is its size where none is given."""
    if "footprint" in rows and "memory" in rows:
        return rows["footprint"].fillna(rows["memory"]).to_numpy(copy=True)
    return _column_or_default(rows, "footprint")


def _phases_with_messages(phases: list[Phase], table: InputTable) -> tuple[list[Phase], int]:
    """Return the phases with their messages, and how many records fit no phase's objects."""
    if table.rows.empty:
        return phases, 0
    table.refuse_negative("bytes", "messages")
    rows = table.rows.astype({"src_object": "str", "dst_object": "str"})
    if "messages" not in rows:
        rows["messages"] = 1.0
    left_out = 0
    if "phase" in rows:
        left_out += int((~rows["phase"].isin([phase.id for phase in phases])).sum())
    by_phase = _by_phase(rows)
    if "phase" not in rows and len(rows) * (len(phases) - 1) > MAX_REPEATED_MESSAGES:
        raise InputError(
            f"{table.path}: with no phase column, its {len(rows):,} rows hold for each of {len(phases):,} phases, "
            f"which repeats more than {MAX_REPEATED_MESSAGES:,}, the limit; add up the rows of each pair of objects, "
            "or give fewer phases"
        )
    completed = []
    for phase in phases:
        records = by_phase.get(phase.id if "phase" in rows else None)
        if records is None:
            completed.append(phase)
            continue
        records = _one_receiver_each(records, phase.objects)
        messages = ObjectMessages.between(phase.objects, records)
        left_out += len(records) - len(messages)
        completed.append(replace(phase, messages=messages))
    return completed, left_out


def _one_receiver_each(records: pd.DataFrame, objects: pd.Index) -> pd.DataFrame:
    """Split each multicast, which lists its receivers with spaces between them, into a row for each."""
    is_single = records["dst_object"].isin(objects)
    multicasts = records[~is_single]
    multicasts = multicasts.assign(dst_object=multicasts["dst_object"].str.split(" "))
    return pd.concat([records[is_single], multicasts.explode("dst_object")])


def messages_note(left_out: int) -> list[str]:
    if not left_out:
        return []
    return [f"{left_out:,} message records are left out, since their sender or receiver is no object of their phase."]


READER = Reader(
    "loads",
    Loads,
    recognises=lambda path: path.is_dir() and table_in(path, "objects") is not None,
    files=_loads_files,
    read=lambda path, _: read_loads_table(path),
    order=30,
    description=LOADS_TABLE.description,
)

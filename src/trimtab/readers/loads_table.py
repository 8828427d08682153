"""The Loads table: a folder of objects, pes and comm, or a lone objects file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trimtab.errors import InputError
from trimtab.model.loads import FOREIGN, Loads, Messages, Pes, Phase
from trimtab.model.result import Result
from trimtab.readers.cells import Column
from trimtab.readers.reader import Reader
from trimtab.readers.results import read_summary
from trimtab.readers.table import Table, TableSource, read_table, table_files, table_in

_PHASE = Column("phase", "integer", False)
OBJECTS = (
    _PHASE,
    Column("object", "text"),
    Column("pe", "integer"),
    Column("load", "number"),
    Column("migratable", "flag", False),
    Column("memory", "number", False, True),
    Column("stall_share", "number", False),
)
PES = (
    _PHASE,
    Column("pe", "integer"),
    Column("name", "text", False, True),
    Column("speed", "number", False),
    Column("background", "number", False),
    Column("available", "flag", False),
    Column("memory", "number", False, True),
)
COMM = (
    _PHASE,
    Column("src_object", "text", may_be_empty=True),
    Column("dst_object", "text", may_be_empty=True),
    Column("bytes", "number"),
    Column("messages", "number", False),
)


def read_loads_table(path: Path) -> Loads:
    if not path.is_dir():
        loads = loads_from(path)
        if path.stem.lower() == "objects" and table_in(path.parent, "pes"):
            unread = "The pes table beside this file was not read; name the folder to use it."
            return replace(loads, notes=[*loads.notes, unread])
        return loads
    objects_path = table_in(path, "objects")
    if objects_path is None:
        raise InputError(f"{path}: the folder has no objects.csv or objects.parquet")
    unit = (read_summary(path) or {}).get("unit", "s")
    return replace(loads_from(objects_path, table_in(path, "pes"), table_in(path, "comm")), unit=unit)


def loads_from(
    objects_path: TableSource, pes_path: TableSource | None = None, comm_path: TableSource | None = None
) -> Loads:
    objects = _read_objects(objects_path)
    pes = _read_pes(pes_path) if pes_path else None
    notes = [
        f"{table.path.name}: these columns are not part of the table and were ignored: {', '.join(table.ignored)}."
        for table in (objects, pes)
        if table and table.ignored
    ]
    everywhere = None if pes else _pes_seen(objects, notes)
    pes_by_phase = _by_phase(pes.rows) if pes else {}
    phases = []
    by_phase = _by_phase(objects.rows)
    # A phase that only the pes table lists has no objects, and still counts.
    empty = {} if None in by_phase else {key: objects.rows[:0] for key in pes_by_phase if key is not None}
    for phase_id, rows in (empty | by_phase).items():
        listed = pes_by_phase.get(phase_id if None not in pes_by_phase else None)
        if listed is None and phase_id is None and len(pes_by_phase) == 1:
            [listed] = pes_by_phase.values()
        if everywhere is None and listed is None:
            raise InputError(f"{pes_path}: no rows for phase {phase_id or 0}, which {objects_path.name} has")
        phases.append(_phase(phase_id or 0, objects, rows, _pes(listed) if everywhere is None else everywhere))
    if comm_path:
        phases = _with_messages(phases, comm_path, notes)
    return Loads.of(phases, "s", notes)


def _by_phase(rows: pd.DataFrame) -> dict[int | None, pd.DataFrame]:
    return {int(key): group for key, group in rows.groupby("phase")} if "phase" in rows else {None: rows}


def _refuse_repeated(table: Table, key: str) -> None:
    repeated = table.rows.duplicated([name for name in ("phase", key) if name in table.rows])
    table.refuse(repeated, lambda row: f"{key} {row[key]} is a duplicate in phase {row.get('phase', 0)}")


def _refuse_negative(table: Table, *names: str) -> None:
    for name in names:
        if name in table.rows:
            table.refuse(table.rows[name] < 0, f"{name} is negative")


def _read_objects(path: TableSource) -> Table:
    table = read_table(path, OBJECTS)
    rows = table.rows
    _refuse_negative(table, "load", "memory", "stall_share")
    _refuse_repeated(table, "object")
    table.refuse(rows["pe"] < FOREIGN, lambda row: f"unknown PE {row['pe']}; only -1 (foreign) may be negative")
    if "stall_share" in rows:
        table.refuse(rows["stall_share"] > 1, "stall_share is above 1; it is a share, not a percentage")
    if "migratable" in rows:
        table.refuse((rows["pe"] == FOREIGN) & ~rows["migratable"], "a foreign object must be migratable")
    return table


def _read_pes(path: TableSource) -> Table:
    table = read_table(path, PES)
    _refuse_negative(table, "pe", "background", "memory")
    _refuse_repeated(table, "pe")
    if "speed" in table.rows:
        table.refuse(table.rows["speed"] <= 0, "speed must be above 0")
    return table


def _pes_seen(objects: Table, notes: list[str]) -> Pes:
    ids = np.setdiff1d(objects.rows["pe"].unique(), [FOREIGN])
    if not len(ids):
        raise InputError(f"{objects.path}: every object is foreign; add a pes table that lists the PEs")
    if ids[-1] - ids[0] + 1 > len(ids):
        notes.append("PE ids have gaps. Only PEs that hold an object count; list idle ones in a pes table.")
    return Pes.plain(ids)


def _column(rows: pd.DataFrame, name: str, default: Any = None) -> Any:
    if name in rows:
        return rows[name].to_numpy(copy=True)
    return None if default is None else np.full(len(rows), default)


def _pes(rows: pd.DataFrame) -> Pes:
    rows = rows.sort_values("pe")
    return Pes(
        _column(rows, "pe"),
        _column(rows, "speed", 1.0),
        _column(rows, "background", 0.0),
        _column(rows, "available", True),
        _column(rows, "memory"),
        _column(rows, "name"),
    )


def _phase(phase_id: int, table: Table, rows: pd.DataFrame, pes: Pes) -> Phase:
    home = pd.Index(pes.ids).get_indexer(rows["pe"])
    unknown = rows.index[(home < 0) & (rows["pe"] != FOREIGN)]
    if len(unknown):
        table.refuse(table.rows.index == unknown[0], lambda row: f"unknown PE {row['pe']}: not in the pes table")
    return Phase(
        phase_id,
        pd.Index(rows["object"].cat.categories.take(rows["object"].cat.codes)),
        home.astype(np.int32),
        _column(rows, "load"),
        _column(rows, "migratable", True),
        pes,
        _column(rows, "memory"),
        _column(rows, "stall_share"),
    )


def _with_messages(phases: list[Phase], path: TableSource, notes: list[str]) -> list[Phase]:
    table = read_table(path, COMM, may_have_no_rows=True)
    if table.rows.empty:
        return phases
    _refuse_negative(table, "bytes", "messages")
    rows = table.rows.astype({"src_object": "str", "dst_object": "str"})
    by_phase = _by_phase(rows if "messages" in rows else rows.assign(messages=1.0))
    known = {phase.id for phase in phases}
    result, left_out = [], sum(len(rows) for key, rows in by_phase.items() if key not in known | {None})
    for phase in phases:
        records = by_phase.get(phase.id, by_phase.get(None))
        if records is None:
            result.append(phase)
            continue
        single = records["dst_object"].isin(phase.objects)
        multicast = records[~single].assign(dst_object=records["dst_object"][~single].str.split(" "))
        records = pd.concat([records[single], multicast.explode("dst_object")])
        messages = Messages.between(phase.objects, records)
        left_out += len(records) - len(messages)
        result.append(replace(phase, messages=messages))
    notes.extend(messages_note(left_out))
    return result


def messages_note(left_out: int) -> list[str]:
    note = f"{left_out:,} message records have an end that is no object of their phase; their bytes are left out."
    return [note] if left_out else []


def loads_as_tables(loads: Loads) -> Result:
    parts: dict[str, list[pd.DataFrame]] = {"objects": [], "pes": [], "comm": []}

    def add(table: str, **columns: Any) -> None:
        parts[table].append(pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None}))

    for phase in loads:
        pes, messages = phase.pes, phase.messages
        add(
            "objects",
            phase=phase.id,
            object=phase.objects,
            pe=np.where(phase.home == FOREIGN, FOREIGN, pes.ids[phase.home]),
            load=phase.load,
            migratable=phase.migratable,
            memory=phase.memory,
            stall_share=phase.stall_share,
        )
        add(
            "pes",
            phase=phase.id,
            pe=pes.ids,
            name=pes.names,
            speed=pes.speed,
            background=pes.background,
            available=pes.available,
            memory=pes.memory,
        )
        if messages:
            add(
                "comm",
                phase=phase.id,
                src_object=phase.objects[messages.source],
                dst_object=phase.objects[messages.target],
                bytes=messages.size_bytes,
                messages=messages.count,
            )
    tables = {name: pd.concat(frames, ignore_index=True) for name, frames in parts.items() if frames}
    summary = {"table": "loads", "unit": loads.unit, "phases": len(loads.phase_ids), "rows": len(tables["objects"])}
    return Result("convert", tables, summary, list(loads.notes))


READER = Reader(
    "loads",
    Loads,
    recognises=lambda path: path.is_dir() and table_in(path, "objects") is not None,
    files=lambda path: table_files(path, "objects", "pes", "comm"),
    read=lambda path, _: read_loads_table(path),
    order=30,
)

"""Any trace of loads as the Loads table."""

from typing import Any

import numpy as np
import pandas as pd

from trimtab.model.loads import FOREIGN, Loads
from trimtab.model.result import Result
from trimtab.readers.tables.blocks import block_columns


def loads_as_tables(loads: Loads) -> Result:
    parts: dict[str, list[pd.DataFrame]] = {"objects": [], "pes": [], "comm": [], "phases": []}

    def add(table: str, **columns: Any) -> None:
        parts[table].append(pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None}))

    for phase in loads:
        pes = phase.pes
        messages = phase.messages
        add(
            "objects",
            phase=phase.id,
            object=phase.objects,
            pe=np.where(phase.home == FOREIGN, FOREIGN, pes.ids[phase.home]),
            load=phase.load,
            migratable=phase.migratable,
            memory=phase.memory,
            stall_share=phase.stall_share,
            footprint=phase.footprint,
            working_memory=phase.working_memory,
            **block_columns(phase),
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
            working_memory=pes.working_memory,
        )
        if phase.wall_s is not None:
            add("phases", phase=[phase.id], wall_s=[phase.wall_s])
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
    summary = {
        "table": "loads",
        "unit": loads.unit,
        "phases": len(loads.phase_ids),
        "rows": len(tables["objects"]),
        "may_be_charm": loads.may_be_charm,
    }
    if loads.has_block_without_size:
        summary["has_block_without_size"] = True
    if loads.may_lack_blocks:
        summary["may_lack_blocks"] = True
    return Result("convert", tables, summary, list(loads.notes))

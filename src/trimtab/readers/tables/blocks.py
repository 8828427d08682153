"""Shared blocks, as the columns block, block_bytes and block_home of the objects table."""

import numpy as np
import pandas as pd

from trimtab.model.arrays import Ints
from trimtab.model.loads import FOREIGN, NO_BLOCK, Blocks, Pes, Phase
from trimtab.readers.tables.source import OR_RENAME
from trimtab.readers.tables.table import InputTable


def check_blocks(table: InputTable) -> None:
    """Refuse a block with no size, or whose rows disagree. One row is enough to give its size or its home."""
    rows = table.rows.reindex(columns=["phase", "block", "block_bytes", "block_home"]).fillna({"phase": 0})
    has_block = rows["block"].notna()
    table.refuse(~has_block & (rows["block_bytes"] > 0), "block_bytes is given, but block is empty")
    if not has_block.any():
        return
    by_block = rows.groupby(["phase", "block"], observed=True)
    size = by_block["block_bytes"].transform("first")
    table.refuse(
        has_block & size.isna(), lambda row: f"block {row['block']} has no size; give it in block_bytes or, {OR_RENAME}"
    )
    _refuse_second(table, "block_bytes", size, "sizes")
    _refuse_second(table, "block_home", by_block["block_home"].transform("first"), "homes")


def _refuse_second(table: InputTable, column: str, first: pd.Series, what: str) -> None:
    if column not in table.rows:
        return
    differs = first.notna() & table.rows[column].notna() & (table.rows[column] != first)
    earlier = first[differs.idxmax()]
    table.refuse(
        differs,
        lambda row: f"block {row['block']} has two {what}: {column} is {row[column]:,.15g} here, {earlier:,.15g} above",
    )


def blocks_of(table: InputTable, rows: pd.DataFrame, home: Ints, pes: Pes) -> Blocks | None:
    """Return the blocks of one phase's rows. A block that is given no home has the lowest PE that holds it."""
    if "block" not in rows or rows["block"].isna().all():
        return None
    of_object, ids = pd.factorize(rows["block"])
    by_object = rows.reindex(columns=["block_bytes", "block_home"]).assign(
        holder=np.where(home == FOREIGN, np.nan, home)
    )
    given = by_object["block_home"]
    position = pd.Index(pes.ids).get_indexer(given)
    unknown = rows.index[given.notna() & (given != FOREIGN) & (position < 0)]
    if len(unknown):
        table.refuse(
            table.rows.index == unknown[0],
            lambda row: f"block_home is the unknown PE {row['block_home']:.0f}; list idle PEs in a pes table",
        )
    by_object["block_home"] = np.where(given.isna(), np.nan, position)
    by_block = by_object.groupby(of_object).min().drop(NO_BLOCK, errors="ignore")
    homes = by_block["block_home"].fillna(by_block["holder"]).fillna(FOREIGN)
    return Blocks(of_object, pd.Index(ids, dtype="str"), by_block["block_bytes"].to_numpy(float), homes.to_numpy(int))


def block_columns(phase: Phase) -> dict[str, pd.Series]:
    blocks = phase.blocks
    if blocks is None:
        return {}
    home_ids = np.where(blocks.home == FOREIGN, FOREIGN, phase.pes.ids[blocks.home])
    by_block = pd.DataFrame(
        {"block": blocks.ids, "block_bytes": blocks.size, "block_home": pd.array(home_ids, "Int64")}
    )
    return dict(by_block.reindex(blocks.of_object).reset_index(drop=True).items())

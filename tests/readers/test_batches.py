"""Rows come back whole, however they are divided into blocks or row groups."""

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet
from same_results import assert_same
from simulated_mpi import simulated

from trimtab import api
from trimtab.readers.columnar.columns import Blocks, ColumnFiles, write_columns


def test_a_read_may_have_more_blocks_than_one_system_call_takes(tmp_path):
    rows = pd.DataFrame({"number": np.arange(3000), "word": pd.Categorical(list("abc") * 1000), "same": 1.5})
    backwards = [slice(row, row + 1) for row in reversed(range(3000))]
    write_columns(rows, [backwards], tmp_path / "rows.arrow")
    blocks = Blocks(np.zeros(3000, int), np.zeros(3000, int), np.arange(3000)[::-1], np.ones(3000, int))
    pd.testing.assert_frame_equal(ColumnFiles([tmp_path / "rows.arrow"]).read(blocks), rows)


def test_parquet_may_have_tiny_groups_each_with_its_own_words(tmp_path):
    rows = simulated(["allreduce"], steps=60)["tasks"]
    rows["kind"] = rows["kind"].where(rows["kind"].str.startswith("MPI"), "step " + rows.index.astype("str"))
    rows.to_parquet(tmp_path / "plain.parquet")
    frames = (rows[first : first + 7].astype({"kind": "category"}) for first in range(0, len(rows), 7))
    groups = [pa.Table.from_pandas(frame, preserve_index=False) for frame in frames]
    with parquet.ParquetWriter(tmp_path / "tiny.parquet", groups[0].schema) as writer:
        for group in groups:
            writer.write_table(group)
    assert_same(api.imbalance(tmp_path / "tiny.parquet"), api.imbalance(tmp_path / "plain.parquet"))

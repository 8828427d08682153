"""The rows of earlier tables that the conversion keeps, to look up for the rows of later ones."""

from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.model.arrays import Floats, Ints
from trimtab.readers.alibaba.batch import MAX_TIME_S

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no bit of the job's hash is lost
_KEYS_PER_CONTAINER = 2 * MAX_TIME_S


class Plans:
    """The cores that each task asked for. All tasks are added before any is looked up."""

    def __init__(self) -> None:
        self._keys: list[Ints] = [np.empty(0, np.uint64)]
        self._cpu_percent = [np.empty(0, np.float32)]

    def add(self, tasks: pa.Table, cpu_percent: Floats) -> None:
        is_known = cpu_percent >= 0
        self._keys.append(_task_keys(tasks)[is_known])
        self._cpu_percent.append(cpu_percent[is_known].astype(np.float32))

    @cached_property
    def _sorted(self) -> tuple[Ints, Floats]:
        keys = np.concatenate(self._keys)
        cpu_percent = np.concatenate(self._cpu_percent)
        self._keys.clear()
        self._cpu_percent.clear()
        order = np.argsort(keys, kind="stable")
        return keys[order], cpu_percent[order]

    def cores_of(self, attempts: pa.Table) -> Floats:
        keys, cpu_percent = self._sorted
        if not len(keys):
            return np.full(len(attempts), np.nan)
        wanted = _task_keys(attempts)
        at = np.searchsorted(keys, wanted, side="right") - 1
        return np.where(keys[at] == wanted, cpu_percent[at].astype(float) / 100, np.nan)


def _task_keys(rows: pa.Table) -> Ints:
    """Return a 64-bit hash of job and task, so that the plans of all 14 million tasks fit in memory."""
    return _hashes(rows["job_name"]) * _MIXER + _hashes(rows["task_name"])


def _hashes(names: pa.ChunkedArray) -> Ints:
    encoded = pc.dictionary_encode(pc.fill_null(names, "")).combine_chunks()
    words = encoded.dictionary.to_numpy(zero_copy_only=False)
    return pd.util.hash_array(words, categorize=False)[encoded.indices.to_numpy()]


class ContainerLog:
    """The converted rows of container_meta. All are added before any is looked up."""

    def __init__(self) -> None:
        self._parts: list[pa.Table] = []

    def add(self, rows: pa.Table) -> None:
        self._parts.append(rows)

    @cached_property
    def _sorted(self) -> pd.DataFrame:
        """Return the log, sorted by a key that orders first by container and then by time."""
        log = pa.concat_tables(self._parts).to_pandas().astype({"container": "category"})
        log["key"] = log["container"].cat.codes.astype(np.int64) * _KEYS_PER_CONTAINER + log["time_s"]
        return log.sort_values("key", kind="stable", ignore_index=True)

    def latest(self, containers: pa.ChunkedArray, time: Ints) -> pd.DataFrame:
        """Return each sample's container's last row at or before it, or a row of NaN if there is none."""
        columns = ["application", "requested_cores", "memory_pct"]
        if not self._parts:
            return pd.DataFrame(np.nan, range(len(time)), columns)
        log = self._sorted
        known = pa.array(log["container"].cat.categories, pa.string())
        code = pc.fill_null(pc.index_in(containers, known), -1).to_numpy().astype(np.int64)
        at = np.searchsorted(log["key"], code * _KEYS_PER_CONTAINER + time, side="right") - 1
        is_its_own = log["container"].cat.codes.reindex(at).to_numpy() == code
        return log[columns].reindex(np.where(is_its_own, at, -1))

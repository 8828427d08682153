"""From the published columns to columns that name their unit, with every row used or counted under one reason."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trimtab.errors import InputError
from trimtab.model.arrays import Flags, Floats, Ints

MAX_TIME_S = 2_000_000
"""The trace lasts under 800,000 s. A later time is corrupt, and would be cut into countless partitions."""


@dataclass
class Tally:
    rows: int = 0
    used: int = 0
    excluded: Counter[str] = field(default_factory=Counter)
    invalid_cells: Counter[str] = field(default_factory=Counter)


class _Batch:
    def __init__(self, rows: pa.Table, tally: Tally) -> None:
        self.rows, self.tally = rows, tally

    def __getitem__(self, name: str) -> Floats:
        values = self.rows[name].to_numpy()
        return np.where(np.isfinite(values), values, np.nan)

    def empty(self, name: str) -> Flags:
        return pc.is_null(self.rows[name]).to_numpy()

    def time(self, name: str) -> Ints:
        """Whole seconds, with -1 for none."""
        values = np.nan_to_num(self[name], nan=-1)
        if (bad := (np.abs(values) > MAX_TIME_S) | (values % 1 != 0)).any():
            place = f"row {self.tally.rows + int(np.argmax(bad)) + 1:,}"
            raise InputError(f"{place}: {name} is {values[bad][0]:g}, not whole seconds up to {MAX_TIME_S:,}")
        return values.astype(np.int32)

    def percent(self, name: str) -> Floats:
        """A 0-100 column, where -1 and 101 stand for invalid."""
        values = self[name]
        invalid = (values < 0) | (values > 100)
        self.tally.invalid_cells += Counter({name: int(invalid.sum())})
        return np.where(invalid, np.nan, values)

    def usable(self, **reasons: Flags) -> Flags:
        """Counts each row under the first reason that applies."""
        left = np.ones(len(self.rows), bool)
        for reason, applies in reasons.items():
            self.tally.excluded += Counter({reason: int((left & applies).sum())})
            left &= ~applies
        self.tally.rows += len(left)
        self.tally.used += int(left.sum())
        return left

    def table(self, kept: Flags, **columns: Any) -> pa.Table:
        """A text value names a published column to pass on."""
        cells = {
            name: self.rows[value] if isinstance(value, str) else pa.array(value, from_pandas=True)
            for name, value in columns.items()
        }
        return pa.table(cells) if kept.all() else pa.table(cells).filter(kept)


def _task_keys(rows: pa.Table) -> Any:
    """A 64-bit hash of job and task, so that the plans of all 14 million tasks fit in memory."""
    hashes = []
    for name in ("job_name", "task_name"):
        encoded = pc.dictionary_encode(pc.fill_null(rows[name], "")).combine_chunks()
        words = encoded.dictionary.to_numpy(zero_copy_only=False)
        hashes.append(pd.util.hash_array(words, categorize=False)[encoded.indices.to_numpy()])
    return hashes[0] * np.uint64(0x9E3779B97F4A7C15) + hashes[1]


class Converter:
    """A method for each table. It remembers what later tables are joined with."""

    def __init__(self) -> None:
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self.core_seconds = 0.0
        self._plan_parts: list[tuple[Any, Any]] = []
        self._plans: tuple[Any, Any] | None = None
        self._containers: list[pa.Table] = []
        self._container_log: pd.DataFrame | None = None

    def convert(self, table: str, rows: pa.Table) -> pa.Table:
        return getattr(self, f"_{table}")(_Batch(rows, self.tallies[table]))

    def _machine_meta(self, batch: _Batch) -> pa.Table:
        time = batch.time("time_stamp")
        kept = batch.usable(no_machine=batch.empty("machine_id"), time_missing=time < 0)
        domains = {name: name for name in ("failure_domain_1", "failure_domain_2", "status")}
        sizes = {"cores": batch["cpu_num"], "memory_pct": batch.percent("mem_size")}
        return batch.table(kept, machine="machine_id", time_s=time, **sizes, **domains)

    def _container_meta(self, batch: _Batch) -> pa.Table:
        time = batch.time("time_stamp")
        kept = batch.usable(
            no_container=batch.empty("container_id"), no_machine=batch.empty("machine_id"), time_missing=time < 0
        )
        sizes = {"requested_cores": batch["cpu_request"] / 100, "limit_cores": batch["cpu_limit"] / 100}
        names = {"container": "container_id", "machine": "machine_id", "application": "app_du", "status": "status"}
        self._containers.append(batch.table(kept, **names, time_s=time, **sizes, memory_pct=batch.percent("mem_size")))
        return self._containers[-1]

    def _batch_task(self, batch: _Batch) -> pa.Table:
        start, end, cores = batch.time("start_time"), batch.time("end_time"), batch["plan_cpu"] / 100
        self._plan_parts.append((_task_keys(batch.rows)[cores >= 0], batch["plan_cpu"][cores >= 0].astype(np.float32)))
        kept = batch.usable(**_untimed(start, end), plan_cpu_missing=~(cores >= 0), zero_duration=end == start)
        names = {"job": "job_name", "task": "task_name", "task_type": "task_type", "status": "status"}
        plans = {"instances": batch["instance_num"], "requested_cores": cores, "memory_pct": batch.percent("plan_mem")}
        return batch.table(kept, **names, start_s=start, end_s=end, **plans)

    def _batch_instance(self, batch: _Batch) -> pa.Table:
        start, end, cpu = batch.time("start_time"), batch.time("end_time"), batch["cpu_avg"]
        no_machine = batch.empty("machine_id")
        used = batch.usable(
            no_machine=no_machine,
            **_untimed(start, end),
            cpu_avg_missing=np.isnan(cpu),
            cpu_avg_negative=cpu < 0,
            zero_duration=end == start,
        )
        self.core_seconds += float(((end - start) * cpu)[used].sum()) / 100
        # An attempt with times but no usage is kept, with empty cores: it lowers the coverage.
        return batch.table(
            ~no_machine & (start > 0) & (end > start),
            **{"instance": "instance_name", "job": "job_name", "task": "task_name", "status": "status"},
            seq_no=np.nan_to_num(batch["seq_no"], nan=1).clip(0, 2**30).astype(np.int32),
            machine="machine_id",
            start_s=start,
            end_s=end,
            finished_s=end,
            cores=np.where(used, cpu / 100, np.nan),
            peak_cores=batch["cpu_max"] / 100,
            requested_cores=self._planned_cores(batch.rows),
            memory_pct=batch.percent("mem_avg"),
            peak_memory_pct=batch.percent("mem_max"),
        )

    def _planned_cores(self, rows: pa.Table) -> Floats:
        if self._plans is None and self._plan_parts:
            keys, plans = (np.concatenate(column) for column in zip(*self._plan_parts, strict=True))
            self._plan_parts.clear()
            order = np.argsort(keys, kind="stable")
            self._plans = keys[order], plans[order]
        if self._plans is None or not len(self._plans[0]):
            return np.full(len(rows), np.nan)
        (keys, plans), wanted = self._plans, _task_keys(rows)
        at = np.searchsorted(keys, wanted, side="right") - 1
        return np.where(keys[at] == wanted, plans[at].astype(float) / 100, np.nan)

    def _machine_usage(self, batch: _Batch) -> pa.Table:
        time, cpu = batch.time("time_stamp"), batch.percent("cpu_util_percent")
        kept = batch.usable(no_machine=batch.empty("machine_id"), time_missing=time < 0, cpu_util_missing=np.isnan(cpu))
        usage = {"cpu_share": cpu / 100, "memory_share": batch.percent("mem_util_percent") / 100, "mpki": batch["mkpi"]}
        return batch.table(kept, machine="machine_id", time_s=time, **usage, **_traffic(batch))

    def _container_usage(self, batch: _Batch) -> pa.Table:
        time, share = batch.time("time_stamp"), batch.percent("cpu_util_percent") / 100
        kept = batch.usable(
            no_container=batch.empty("container_id"), no_machine=batch.empty("machine_id"), time_missing=time < 0
        )
        meta = self._latest_meta(batch.rows["container_id"], time)
        return batch.table(
            kept,
            container="container_id",
            machine="machine_id",
            application=meta["application"].astype("str"),
            time_s=time,
            share_of_request=share,
            cores=share * meta["requested_cores"].to_numpy(float),
            memory_pct=batch.percent("mem_util_percent") / 100 * meta["memory_pct"].to_numpy(float),
            cpi=batch["cpi"],
            mpki=batch["mpki"],
            **_traffic(batch),
        )

    def _latest_meta(self, containers: Any, time: Ints) -> pd.DataFrame:
        """For each sample, its container's last row of container_meta at or before it."""
        if not self._containers:
            return pd.DataFrame(np.nan, range(len(time)), ["application", "requested_cores", "memory_pct"])
        if self._container_log is None:
            log = pa.concat_tables(self._containers).to_pandas().astype({"container": "category"})
            log["key"] = log["container"].cat.codes.astype(np.int64) * (2 * MAX_TIME_S) + log["time_s"]
            self._container_log = log.sort_values("key", kind="stable", ignore_index=True)
        log = self._container_log
        known = pa.array(log["container"].cat.categories, pa.string())
        code = pc.fill_null(pc.index_in(containers, known), -1).to_numpy().astype(np.int64)
        at = np.searchsorted(log["key"], code * (2 * MAX_TIME_S) + time, side="right") - 1
        matches = log["container"].cat.codes.reindex(at).to_numpy() == code
        return log[["application", "requested_cores", "memory_pct"]].reindex(np.where(matches, at, -1))


def _untimed(start: Ints, end: Ints) -> dict[str, Flags]:
    return {"start_not_positive": start <= 0, "end_not_positive": end <= 0, "end_before_start": end < start}


def _traffic(batch: _Batch) -> dict[str, Floats]:
    published = {
        "memory_bandwidth_pct": "mem_gps",
        "net_in_pct": "net_in",
        "net_out_pct": "net_out",
        "disk_io_pct": "disk_io_percent",
    }
    return {name: batch.percent(column) for name, column in published.items()}

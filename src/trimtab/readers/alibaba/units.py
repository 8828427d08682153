"""Converting the published columns to ones that name their unit. Each row is used, or counted under one reason.

The trace gives CPU in percent of a core, so 100 is one core.
"""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from trimtab.model.arrays import Flags, Floats, Ints
from trimtab.readers.alibaba.batch import Batch, empty_tally, kept_rows
from trimtab.readers.alibaba.converted import Tally
from trimtab.readers.alibaba.joins import ContainerLog, Plans

MAX_SEQ_NO = 2**30  # fits 32 bits


class Converter:
    """Converts published rows, with a method named after each table. It remembers what later tables are joined with."""

    def __init__(self) -> None:
        self.tallies: dict[str, Tally] = defaultdict(empty_tally)
        self.core_seconds = 0.0
        self._plans = Plans()
        self._containers = ContainerLog()

    def convert(self, table: str, rows: pa.Table) -> pa.Table:
        return getattr(self, f"_{table}")(Batch(rows, self.tallies[table]))

    def _machine_meta(self, batch: Batch) -> pa.Table:
        time = batch.time("time_stamp")
        return kept_rows(
            batch.usable(no_machine=batch.empty("machine_id"), time_missing=time < 0),
            machine=batch.text("machine_id"),
            time_s=time,
            cores=batch.number("cpu_num"),
            memory_pct=batch.percent("mem_size"),
            failure_domain_1=batch.text("failure_domain_1"),
            failure_domain_2=batch.text("failure_domain_2"),
            status=batch.text("status"),
        )

    def _container_meta(self, batch: Batch) -> pa.Table:
        time = batch.time("time_stamp")
        rows = kept_rows(
            _usable_container_rows(batch, time),
            container=batch.text("container_id"),
            machine=batch.text("machine_id"),
            application=batch.text("app_du"),
            status=batch.text("status"),
            time_s=time,
            requested_cores=batch.number("cpu_request") / 100,
            limit_cores=batch.number("cpu_limit") / 100,
            memory_pct=batch.percent("mem_size"),
        )
        self._containers.add(rows)
        return rows

    def _batch_task(self, batch: Batch) -> pa.Table:
        start = batch.time("start_time")
        end = batch.time("end_time")
        cpu = batch.number("plan_cpu")
        self._plans.add(batch.rows, cpu)
        return kept_rows(
            batch.usable(**_untimed(start, end), plan_cpu_missing=~(cpu >= 0), zero_duration=end == start),
            job=batch.text("job_name"),
            task=batch.text("task_name"),
            task_type=batch.text("task_type"),
            status=batch.text("status"),
            start_s=start,
            end_s=end,
            instances=batch.number("instance_num"),
            requested_cores=cpu / 100,
            memory_pct=batch.percent("plan_mem"),
        )

    def _batch_instance(self, batch: Batch) -> pa.Table:
        start = batch.time("start_time")
        end = batch.time("end_time")
        cpu = batch.number("cpu_avg")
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
        return kept_rows(
            ~no_machine & (start > 0) & (end > start),
            instance=batch.text("instance_name"),
            job=batch.text("job_name"),
            task=batch.text("task_name"),
            status=batch.text("status"),
            seq_no=np.nan_to_num(batch.number("seq_no"), nan=1).clip(0, MAX_SEQ_NO).astype(np.int32),
            machine=batch.text("machine_id"),
            start_s=start,
            end_s=end,
            finished_s=end,
            cores=np.where(used, cpu / 100, np.nan),
            peak_cores=batch.number("cpu_max") / 100,
            requested_cores=self._plans.cores_of(batch.rows),
            memory_pct=batch.percent("mem_avg"),
            peak_memory_pct=batch.percent("mem_max"),
        )

    def _machine_usage(self, batch: Batch) -> pa.Table:
        time = batch.time("time_stamp")
        cpu = batch.percent("cpu_util_percent")
        return kept_rows(
            batch.usable(no_machine=batch.empty("machine_id"), time_missing=time < 0, cpu_util_missing=np.isnan(cpu)),
            machine=batch.text("machine_id"),
            time_s=time,
            cpu_share=cpu / 100,
            memory_share=batch.percent("mem_util_percent") / 100,
            mpki=batch.number("mkpi"),
            **_traffic_columns(batch),
        )

    def _container_usage(self, batch: Batch) -> pa.Table:
        time = batch.time("time_stamp")
        share = batch.percent("cpu_util_percent") / 100
        meta = self._containers.latest(batch.text("container_id"), time)
        return kept_rows(
            _usable_container_rows(batch, time),
            container=batch.text("container_id"),
            machine=batch.text("machine_id"),
            application=meta["application"].astype("str"),
            time_s=time,
            share_of_request=share,
            cores=share * meta["requested_cores"].to_numpy(float),
            memory_pct=batch.percent("mem_util_percent") / 100 * meta["memory_pct"].to_numpy(float),
            cpi=batch.number("cpi"),
            mpki=batch.number("mpki"),
            **_traffic_columns(batch),
        )


def _usable_container_rows(batch: Batch, time: Ints) -> Flags:
    return batch.usable(
        no_container=batch.empty("container_id"), no_machine=batch.empty("machine_id"), time_missing=time < 0
    )


def _untimed(start: Ints, end: Ints) -> dict[str, Flags]:
    return {"start_not_positive": start <= 0, "end_not_positive": end <= 0, "end_before_start": end < start}


def _traffic_columns(batch: Batch) -> dict[str, Floats]:
    return {
        "memory_bandwidth_pct": batch.percent("mem_gps"),
        "net_in_pct": batch.percent("net_in"),
        "net_out_pct": batch.percent("net_out"),
        "disk_io_pct": batch.percent("disk_io_percent"),
    }

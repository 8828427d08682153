"""The published tables and their columns."""

import re

import pyarrow as pa

# In the order of conversion: a table comes after those that it is joined with.
_HEADERS = {
    "machine_meta": "machine_id time_stamp failure_domain_1 failure_domain_2 cpu_num mem_size status",
    "container_meta": "container_id machine_id time_stamp app_du status cpu_request cpu_limit mem_size",
    "batch_task": "task_name instance_num job_name task_type status start_time end_time plan_cpu plan_mem",
    "batch_instance": (
        "instance_name task_name job_name task_type status start_time end_time machine_id seq_no total_seq_no "
        "cpu_avg cpu_max mem_avg mem_max"
    ),
    "machine_usage": (
        "machine_id time_stamp cpu_util_percent mem_util_percent mem_gps mkpi net_in net_out disk_io_percent"
    ),
    "container_usage": (
        "container_id machine_id time_stamp cpu_util_percent mem_util_percent cpi mem_gps mpki net_in net_out "
        "disk_io_percent"
    ),
}
_TEXT = re.compile(r"\w+_(id|name|type)|failure_domain_\d|app_du|status")
"""The columns that hold text. All others hold numbers."""

COLUMNS = {
    table: {name: pa.string() if _TEXT.fullmatch(name) else pa.float64() for name in header.split()}
    for table, header in _HEADERS.items()
}

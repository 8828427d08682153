"""The published tables and their columns."""

import pyarrow as pa

_TEXT = pa.string()
_NUMBER = pa.float64()

# In the order of conversion: a table comes after those that it is joined with.
COLUMNS = {
    "machine_meta": {
        "machine_id": _TEXT,
        "time_stamp": _NUMBER,
        "failure_domain_1": _TEXT,
        "failure_domain_2": _TEXT,
        "cpu_num": _NUMBER,
        "mem_size": _NUMBER,
        "status": _TEXT,
    },
    "container_meta": {
        "container_id": _TEXT,
        "machine_id": _TEXT,
        "time_stamp": _NUMBER,
        "app_du": _TEXT,
        "status": _TEXT,
        "cpu_request": _NUMBER,
        "cpu_limit": _NUMBER,
        "mem_size": _NUMBER,
    },
    "batch_task": {
        "task_name": _TEXT,
        "instance_num": _NUMBER,
        "job_name": _TEXT,
        "task_type": _TEXT,
        "status": _TEXT,
        "start_time": _NUMBER,
        "end_time": _NUMBER,
        "plan_cpu": _NUMBER,
        "plan_mem": _NUMBER,
    },
    "batch_instance": {
        "instance_name": _TEXT,
        "task_name": _TEXT,
        "job_name": _TEXT,
        "task_type": _TEXT,
        "status": _TEXT,
        "start_time": _NUMBER,
        "end_time": _NUMBER,
        "machine_id": _TEXT,
        "seq_no": _NUMBER,
        "total_seq_no": _NUMBER,
        "cpu_avg": _NUMBER,
        "cpu_max": _NUMBER,
        "mem_avg": _NUMBER,
        "mem_max": _NUMBER,
    },
    "machine_usage": {
        "machine_id": _TEXT,
        "time_stamp": _NUMBER,
        "cpu_util_percent": _NUMBER,
        "mem_util_percent": _NUMBER,
        "mem_gps": _NUMBER,
        "mkpi": _NUMBER,
        "net_in": _NUMBER,
        "net_out": _NUMBER,
        "disk_io_percent": _NUMBER,
    },
    "container_usage": {
        "container_id": _TEXT,
        "machine_id": _TEXT,
        "time_stamp": _NUMBER,
        "cpu_util_percent": _NUMBER,
        "mem_util_percent": _NUMBER,
        "cpi": _NUMBER,
        "mem_gps": _NUMBER,
        "mpki": _NUMBER,
        "net_in": _NUMBER,
        "net_out": _NUMBER,
        "disk_io_percent": _NUMBER,
    },
}

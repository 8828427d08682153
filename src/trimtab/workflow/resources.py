"""What each kind of job asks of the scheduler."""

import sys
from pathlib import Path
from typing import Any

from trimtab.workflow.plan import MACHINE_TOKENS, Plan

_UNPACKS_TO = {".gz": 8, ".br": 20, ".parquet": 4}
_MB_FOR_EACH_MB = 8
_MB_A_MINUTE = 50


def _size_mb(inputs: Any) -> float:
    """The inputs' size once unpacked."""
    paths = [Path(name) for name in inputs]
    files = {file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()}
    return sum(file.stat().st_size * _UNPACKS_TO.get(file.suffix, 1) for file in files) / 1e6


def analysis(streams: bool = False) -> dict[str, Any]:
    """Memory and time by input size, doubled on each retry. A job that streams needs bounded memory."""

    def mem_mb(wildcards: Any, input: Any, attempt: int) -> int:
        by_size = _MB_FOR_EACH_MB * _size_mb(input)
        return int((1000 + (min(by_size, 4000) if streams else by_size)) * 2 ** (attempt - 1))

    def runtime(wildcards: Any, input: Any, attempt: int) -> int:
        return int((15 + min(_size_mb(input) / _MB_A_MINUTE, 600)) * 2 ** (attempt - 1))

    # As a resource and not a param, the interpreter's path reruns nothing when it changes.
    return {"python": sys.executable, "machine": 1, "mem_mb": mem_mb, "runtime": runtime}


def measurement(plan: Plan) -> dict[str, Any]:
    """The whole machine. A campaign that runs out of time resumes on its retry."""

    def mem_mb(wildcards: Any) -> int:
        settings = plan.entry(wildcards.study, wildcards)
        return 1000 + getattr(settings, "footprint_mib", 0) * (1 + getattr(settings, "antagonists", 0))

    return {
        "python": sys.executable,
        "machine": lambda wildcards: MACHINE_TOKENS if plan.workflow.local_exec else 1,
        "mem_mb": mem_mb,
        "runtime": lambda wildcards, attempt: 60 * 2 ** (attempt - 1),
        "slurm_extra": "--exclusive",
        "slurm_partition": plan.node_type("partition"),
        "constraint": plan.node_type("constraint"),
        # With this key the plugin leaves the job in the batch step, with all of the node's CPUs and free to
        # call srun; with a false value it still submits an ordinary job.
        "mpi": 0,
    }

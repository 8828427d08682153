"""What each kind of job asks of the scheduler."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from snakemake.io import get_flag_value

from trimtab.measure.settings.options import Campaign, NodeType
from trimtab.measure.settings.plan import footprint_for
from trimtab.measure.settings.programs import Point, every_point
from trimtab.measure.settings.scans import OUT
from trimtab.storage.folders import files_under
from trimtab.workflow.freshness.records import recipe_of, wanted_by
from trimtab.workflow.plan import WRITES, WorkflowPlan

MACHINE_TOKENS = 1000
"""The tokens of `machine`. Locally a measurement takes all and any other job one, so nothing runs beside it."""
_ONE_AT_A_TIME = MACHINE_TOKENS // 2 + 1
_BASE_MB = 1000
_LARGEST_CACHE_MIB = 512  # the node's own is not known when its job is submitted
_MB_TO_BUILD = 2000
_MOST_MB_WHEN_STREAMING = 4000
_BASE_MINUTES = 15
_MOST_MINUTES = 600
_MINUTES_TO_MEASURE = 60
_UNPACKS_TO = {".gz": 8, ".br": 20, ".parquet": 4, ".calls": 8}
_MB_FOR_EACH_MB = 8
_MB_A_MINUTE = 50
_IN_THE_BATCH_STEP = {"mpi": 0}
"""With this key Slurm's plugin starts no step of its own, for which it would strip the SLURM_CONF that srun may need.

The job has all of its CPUs, and is free to call srun. With a false value, it is still submitted as an ordinary job.
"""
_ALL_MEMORY = "0"
"""Slurm's word for all of a node's memory. It is text, since the plugin leaves out a request that is the number 0."""


def _size_mb(inputs: Any, patterns: Sequence[str] = ("*",)) -> float:
    """Return the size, once unpacked, of the input files with such names."""
    names = [*inputs, *(source for name in inputs for source in get_flag_value(name, WRITES) or [])]
    files = {file for name in names for file in files_under(Path(name)) if any(map(file.match, patterns))}
    return sum(file.stat().st_size * _UNPACKS_TO.get(file.suffix, 1) for file in files) / 1e6


def analysis(streamed: Sequence[str] = ()) -> dict[str, Any]:
    """Return memory and time by input size, doubled on each retry. Files that are `streamed` need bounded memory."""

    def mem_mb(wildcards: Any, input: Any, attempt: int) -> int:
        spared = max(0, _MB_FOR_EACH_MB * _size_mb(input, streamed) - _MOST_MB_WHEN_STREAMING)
        by_size = _MB_FOR_EACH_MB * _size_mb(input) - spared
        return int((_BASE_MB + by_size) * 2 ** (attempt - 1))

    def runtime(wildcards: Any, input: Any, attempt: int) -> int:
        by_size = min(_size_mb(input) / _MB_A_MINUTE, _MOST_MINUTES)
        return int((_BASE_MINUTES + by_size) * 2 ** (attempt - 1))

    # As a resource and not a param, the interpreter's path reruns nothing when it changes.
    return {"python": sys.executable, "machine": 1, "mem_mb": mem_mb, "runtime": runtime, **_IN_THE_BATCH_STEP}


def building(plan: WorkflowPlan, pattern: str) -> dict[str, Any]:
    """Return the resources of a build. Two that are made in place could write the same files."""

    def machine(wildcards: Any) -> int:
        return 1 if recipe_of(plan.job(pattern, wildcards))[0].is_apart else _ONE_AT_A_TIME

    return analysis() | {
        "machine": machine,
        "mem_mb": lambda wildcards, attempt: _MB_TO_BUILD * 2 ** (attempt - 1),
        "runtime": lambda wildcards, attempt: _MINUTES_TO_MEASURE * 2 ** (attempt - 1),
    }


def measurement(plan: WorkflowPlan, pattern: str) -> dict[str, Any]:
    """Return resources that take the whole machine. A campaign that runs out of time resumes on its retry."""

    def mem_mb(wildcards: Any) -> int:
        settings = wanted_by(plan.job(pattern, wildcards)).settings
        if isinstance(settings, Campaign):
            hogs = settings.antagonists if settings.has_a_hog else 0
            for_any_cache = footprint_for(settings, _LARGEST_CACHE_MIB) * (1 + hogs)
            return _BASE_MB + max(for_any_cache, footprint_for(settings, 0) * (1 + settings.antagonists))
        return _BASE_MB

    def mem_mb_per_cpu(wildcards: Any, rulename: str) -> str | None:
        """--exclusive gives only the memory that is asked for, and what a user's program needs is unknown."""
        users = plan.workflow.resource_settings._parsed_overwrite_resources.get(rulename, {})
        return None if "mem_mb" in users else _ALL_MEMORY

    def default(name: str, wildcards: Any, job: dict[str, Any]) -> Any:
        """Return what --default-resources gives. A rule's own resource replaces that, even where it is None."""
        return plan.workflow.resource_settings._parsed_default_resources.get(name).evaluate(wildcards, **job).value

    def slurm_extra(wildcards: Any, **job: Any) -> str:
        return f"{default('slurm_extra', wildcards, job) or ''} --exclusive".lstrip()

    def partition(wildcards: Any, **job: Any) -> Any:
        return node_type(wildcards).partition or default("slurm_partition", wildcards, job)

    def constraint(wildcards: Any, **job: Any) -> Any:
        return node_type(wildcards).constraint or default("constraint", wildcards, job)

    def points(wildcards: Any) -> list[Point]:
        wanted = wanted_by(plan.job(pattern, wildcards))
        return list(every_point(wanted.settings.of_size(wanted.size))) if isinstance(wanted.settings, Campaign) else []

    def largest(key: str, wildcards: Any) -> int | None:
        sizes = [point.template.size_at(point.parameters).get(key, 0) for point in points(wildcards)]
        return max(sizes, default=0) or None

    def machine(wildcards: Any) -> int:
        """Runs that write their outputs into a folder that they share would take each other's."""
        shares = any(point.template.outputs and not point.template.uses(OUT) for point in points(wildcards))
        if plan.workflow.local_exec:
            return MACHINE_TOKENS
        return _ONE_AT_A_TIME if shares else 1

    def node_type(wildcards: Any) -> NodeType:
        wanted = wanted_by(plan.job(pattern, wildcards))
        return wanted.settings.nodes.get(wanted.node, NodeType())

    return {
        "python": sys.executable,
        "machine": machine,
        "tasks": lambda wildcards: largest("ranks", wildcards) or 1,
        "nodes": lambda wildcards: largest("nodes", wildcards),
        "cpus_per_task": lambda wildcards: largest("threads", wildcards) or 1,
        "mem_mb": mem_mb,
        "mem_mb_per_cpu": mem_mb_per_cpu,
        "runtime": lambda wildcards, attempt: _MINUTES_TO_MEASURE * 2 ** (attempt - 1),
        "slurm_extra": slurm_extra,
        "slurm_partition": partition,
        "constraint": constraint,
        **_IN_THE_BATCH_STEP,
    }

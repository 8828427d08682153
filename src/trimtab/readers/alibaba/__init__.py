"""Alibaba's cluster-trace-v2018. docs/balancing.md explains its units and traps.

`container_usage` lacks day 1 and has a day 9. Its times are right, and must not be shifted. A start or end of 0 means
that it was not recorded. v2017 has the same file names with other columns and units, and is refused.

An attempt is cut at each hour, so cores x (`end_s` - `start_s`) sums to `core_seconds`. `finished_s` is its real end.
"""

from pathlib import Path

from trimtab.model.cluster import Cluster
from trimtab.readers.alibaba.converted import converted_files, is_converted, open_converted
from trimtab.readers.alibaba.source import has_tables, published_files
from trimtab.readers.kinds import Use
from trimtab.readers.reader import Reader, ReadOptions


def _alibaba_files(path: Path) -> list[Path]:
    if is_converted(path):
        return converted_files(path)
    return list(published_files(path).values()) if has_tables(path) else []


def _convert(path: Path, folder: Path, options: ReadOptions) -> None:
    from trimtab.readers.alibaba.conversion import convert_alibaba

    convert_alibaba(path, folder, options.machine_memory_bytes)


def _read_cluster(path: Path, options: ReadOptions) -> Cluster:
    if is_converted(path):
        return open_converted(path)
    if options.scratch is None:
        raise READER.too_large_error(path)
    folder = options.scratch()
    _convert(path, folder, options)
    return open_converted(folder, path)


READER: Reader = Reader(
    "alibaba",
    Cluster,
    recognises=lambda path: is_converted(path) or has_tables(path),
    files=_alibaba_files,
    read=_read_cluster,
    order=10,
    description="Alibaba's cluster trace",
    options=("machine_memory_bytes",),
    uses=(Use.CLUSTER, Use.TASKS, Use.LOADS),
    convert=_convert,
)

"""Alibaba's cluster-trace-v2018. docs/alibaba.md explains its units and traps."""

from pathlib import Path

from trimtab.errors import InputError
from trimtab.model.cluster import Cluster
from trimtab.readers.alibaba.converted import converted_files, is_converted, open_converted
from trimtab.readers.alibaba.source import has_tables, table_files
from trimtab.readers.reader import Reader, ReadOptions
from trimtab.readers.uses import Use, read_for


def too_large_to_hold_error(path: Path) -> InputError:
    return InputError(f"{path}: the Alibaba trace is not read whole; give it to a study, such as imbalance or replay")


def _files(path: Path) -> list[Path]:
    with read_for(Use.CLUSTER, path):
        return converted_files(path) if is_converted(path) else list(table_files(path).values())


def _read(path: Path, options: ReadOptions) -> Cluster:
    if is_converted(path):
        return open_converted(path)
    if options.scratch is None:
        raise too_large_to_hold_error(path)
    from trimtab.readers.alibaba.conversion import convert_alibaba

    folder = options.scratch()
    convert_alibaba(path, folder, options.machine_memory_bytes)
    return open_converted(folder)


READER = Reader(
    "alibaba",
    Cluster,
    recognises=lambda path: is_converted(path) or has_tables(path),
    files=_files,
    read=_read,
    order=10,
)

"""Outputs of jobs that the config no longer asks for."""

from collections.abc import Collection
from pathlib import Path

from trimtab.storage.folders import files_under
from trimtab.studies import result_folders
from trimtab.workflow.bundle import CHECKSUMS, FOLDER_MARK
from trimtab.workflow.freshness.provenance import own_files, provenance_of
from trimtab.workflow.layout import Layout, located


def left_over(layout: Layout, wanted: Collection[Path]) -> list[Path]:
    folders = [f"{folder}/*" for folder in result_folders()]
    folders += ["figures/*/*", "paper/*", "tables/*", "parts/*/*", "converted/*", "downloads/*", "outputs/*"]
    outputs = {mark.parent for pattern in folders for mark in layout.results.glob(f"{pattern}/{FOLDER_MARK}")}
    outputs.update(layout.results.glob("receipts/*/*/*.json"))
    records = layout.results / "provenance"
    outputs.update(layout.results / file.relative_to(records).with_suffix("") for file in records.rglob("*.json"))
    return sorted(outputs.difference(wanted))


def cleanup_of(output: Path, layout: Layout) -> tuple[list[Path], list[Path]]:
    """Return an output's files to delete, and those to keep because someone added or edited them."""
    own = own_files(output, layout)
    if record := provenance_of(output, layout):
        own = {located(name) for name, checksum in record.wrote.items() if CHECKSUMS.of(located(name)) == checksum}
    files = files_under(output)
    log = layout.results / "logs" / output.relative_to(layout.results).with_suffix(".log")
    bookkeeping = [layout.provenance(output), log]
    if output.is_dir():
        bookkeeping.append(output / FOLDER_MARK)
    to_delete = [file for file in files if file in own]
    return to_delete + bookkeeping, [file for file in files if file not in own]

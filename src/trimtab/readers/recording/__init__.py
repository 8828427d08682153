"""What `trimtab record` wrote. Starting a recording needs only `format` and `folder`, so the rest is loaded on use."""

from pathlib import Path

from trimtab.model.trace import Tasks
from trimtab.readers.reader import InPieces, Reader
from trimtab.readers.recording import folder


def _files(path: Path) -> list[Path]:
    jobs = folder.jobs_named_by(path)
    if not jobs:
        return []
    run = jobs[0].parent
    small = [file for file in (run / folder.RUN_FILE, run / folder.STRETCH_FILE) if file.exists()]
    return [*(file for job in jobs for file in folder.call_files(job)), *small, *folder.rerun_files(run)]


def _expected_rows(path: Path) -> int:
    sizes = (sum(file.stat().st_size for file in folder.call_files(job)) for job in folder.jobs_named_by(path))
    return max(sizes, default=0) // folder.BYTES_IN_A_ROW


def _read(path: Path, _: object) -> Tasks:
    from trimtab.readers.recording.tasks import read_recording

    return read_recording(path)


READER = Reader(
    "recording",
    Tasks,
    recognises=lambda path: bool(folder.jobs_named_by(path)),
    files=_files,
    read=_read,
    order=5,
    in_pieces=InPieces(_expected_rows, f"{__package__}.in_pieces"),
    description="a recording of an MPI program",
)

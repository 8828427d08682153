"""vt's LB data files: one JSON document for each rank, plain or Brotli."""

from dataclasses import replace
from functools import partial

from trimtab.model.loads import Loads
from trimtab.readers.chrome.reader import has_events
from trimtab.readers.reader import Reader
from trimtab.readers.vt.documents import has_rank_files, rank_files
from trimtab.readers.vt.phases import read_vt
from trimtab.readers.vt.writing import write_vt

READER = Reader(
    "vt",
    Loads,
    recognises=lambda path: has_rank_files(path) and not has_events(path),
    files=rank_files,
    read=lambda path, _: replace(read_vt(path), write_vt=partial(write_vt, path)),
    order=70,
    description="a vt trace of loads",
)

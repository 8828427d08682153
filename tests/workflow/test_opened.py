"""Which files count as inputs of a user's own code."""

from pathlib import Path

import pandas as pd
from support import write

from trimtab.workflow.freshness.opened import files_read_under


def test_only_the_studys_data_counts(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    for name in ("baseline.csv", "unread.csv", "later.csv", ".cache/font", "__pycache__/a.pyc", "../outside.csv"):
        write(folder / name, "a\n1\n")
    monkeypatch.chdir(folder)
    with files_read_under([folder]) as found:
        pd.read_csv("baseline.csv")
        Path("scratch.txt").write_text("x")
        for name in ("scratch.txt", ".cache/font", "__pycache__/a.pyc", "../outside.csv", "../study/baseline.csv"):
            Path(name).read_text()
    Path("later.csv").read_text()
    assert found == [folder / "baseline.csv"]

"""Stored recordings open without MPI. Never rewrite these fixtures; add newer ones beside them."""

import shutil

import pandas as pd
import pytest
from every_call import check_every_call
from hypothesis import given
from hypothesis import strategies as st
from support import FIXTURES, trimtab

from trimtab import api
from trimtab.errors import InputError
from trimtab.readers.traces import read_tasks

STORED = FIXTURES / "recording-1"


def copy_of(name, folder):
    """Returns the copy, and its ranks' files."""
    shutil.copytree(STORED / name, folder, dirs_exist_ok=True)
    return folder, sorted(folder.glob("job-*/*"))


def test_every_call():
    check_every_call(read_tasks(STORED / "every-call"))


def test_the_rows_of_a_rank_cover_its_run_once():
    for _, rows in api.read_tasks(STORED / "slow-rank").groupby("resource"):
        assert rows["start_ms"].to_list()[1:] == rows["end_ms"].to_list()[:-1]


def test_two_functions_in_one_stretch_are_told_apart():
    result = api.imbalance(STORED / "slow-rank")
    assert (result.summary["cause"]["rank"], result.summary["cause"]["kind"]) == ("Rank 1", "assemble")
    work = api.read_tasks(STORED / "slow-rank").groupby(["kind", "resource"])["cpu_ms"].sum()
    assert work["assemble"].to_list() == pytest.approx([8 * 10, 8 * 30], rel=0.15)
    assert work["solve"].to_list() == pytest.approx([8 * 21, 8 * 21], rel=0.15)


@pytest.mark.parametrize("name", ["every-call", "slow-rank"])
def test_a_conversion_gives_the_same_causes(name, tmp_path):
    trimtab("convert", STORED / name, "--out", tmp_path)
    original, converted = api.imbalance(STORED / name), api.imbalance(tmp_path)
    assert converted.summary["cause"] == original.summary["cause"]
    assert converted.summary["doubts"] == original.summary["doubts"]
    for table in ("ranks", "processes", "threads"):
        pd.testing.assert_frame_equal(converted.tables[table], original.tables[table], check_dtype=False)


@given(rank=st.integers(0, 1), share=st.floats(0, 1))
def test_a_file_that_is_cut_anywhere_names_no_other_rank(rank, share, tmp_path):
    folder, files = copy_of("slow-rank", tmp_path)
    content = files[rank].read_bytes()
    start = content.index(b"MPI_Init")
    files[rank].write_bytes(content[: start + int(share * (len(content) - start - 1))])
    try:
        result = api.imbalance(folder)
    except InputError as error:
        message = str(error)
        assert "cut short" in message
        return
    assert "cut short" in result.notes[0] or result.summary.get("ranks") is None
    if result.summary["run_ms"] > 50:
        assert (result.summary["cause"] or {}).get("rank") in ("Rank 1", None)


def test_a_lost_rank_is_missing(tmp_path):
    folder, files = copy_of("every-call", tmp_path)
    files[0].unlink()
    summary = api.imbalance(folder).summary
    assert (summary["missing_ranks"], "missing_ranks" in summary["doubts"]) == (["Rank 0"], True)


def test_a_later_format_is_refused_by_name(tmp_path):
    folder, files = copy_of("slow-rank", tmp_path)
    files[0].write_bytes(files[0].read_bytes().replace(b"trimtab\n\1", b"trimtab\n\2"))
    with pytest.raises(InputError, match="format version 2 needs a newer trimtab"):
        read_tasks(folder)

"""A range of a long recording is read as an excerpt, which has all that the whole has there."""

import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mpi_runs import OPEN_MPI, recorded, under_both

from trimtab import api
from trimtab.errors import InputError
from trimtab.model.long_trace import ALL, ALWAYS, LeftOutError
from trimtab.readers.columnar import batches
from trimtab.readers.columnar.reading import ColumnarTrace
from trimtab.readers.recording import in_pieces, index, landmarks
from trimtab.readers.recording.decoding import AT, content_of, states_before
from trimtab.readers.recording.folder import INDEX_FILE, jobs_named_by
from trimtab.readers.recording.tasks import read_recording
from trimtab.studies.imbalance.windows import plan

RANKS = 3


def record_traffic(mpi, mode):
    """Returns the time at which each step ends on rank 1."""
    recorded([*mpi.launcher(RANKS), mpi.program("traffic.c"), mode])
    rows = read_recording(Path("run")).rows
    return rows.query("resource == 'Rank 1' and kind == 'MPI_Sendrecv'")["end_ms"].to_numpy()


def stored(wanted, name):
    folder = Path(name)
    folder.mkdir()
    in_pieces.store_rows(Path("run"), ALL, folder, wanted, 1)
    in_pieces.store_messages(Path("run"), ALL, [folder], folder)
    return ColumnarTrace([folder])


def between(trace, span):
    tasks, numbered = (trace.between(*(np.full(RANKS, ms) for ms in span), numbered) for numbered in (False, True))
    turns = numbered.rows.query("kind.str.startswith('MPI')")[["start_ms", "turn"]]
    tables = tasks.rows, tasks.ranks.messages, turns.astype(float)
    plain = (table.astype(dict.fromkeys(table.select_dtypes("category"), "str")) for table in tables)
    return [table.sort_values(list(table.columns), ignore_index=True) for table in plain]


@pytest.fixture(autouse=True)
def narrow_margins(monkeypatch):
    monkeypatch.setattr(landmarks, "NEAR_CALLS", 100)
    monkeypatch.setattr(landmarks, "FEWEST_CALLS", 16)
    monkeypatch.setattr(batches, "BLOCK_ROWS", 16)


@pytest.fixture
def indexed(monkeypatch):
    """Returns the job of a recording that has an index, and a range of it."""
    monkeypatch.setattr(index, "MOST_ROWS_WHOLE", 0)
    step_ms = record_traffic(OPEN_MPI, "plain")
    [job] = jobs_named_by(Path("run"))
    return job, tuple(step_ms[[148, 153]])


def assert_same_between(excerpt, whole, span):
    for found, expected in zip(between(excerpt, span), between(whole, span), strict=True):
        pd.testing.assert_frame_equal(found, expected)


def rewrite(file, content):
    file.unlink()
    file.write_bytes(content)


@under_both
@pytest.mark.parametrize("mode", ["plain", "wildcard", "probes", "no-peer", "persistent"])
def test_an_excerpt_has_the_rows_and_messages_of_the_whole(mpi, mode, monkeypatch):
    step_ms = record_traffic(mpi, mode)
    whole = stored(ALWAYS, "whole")
    for first, last in [(100, 103), (135, 145), (0, 7), (290, 299), (171, 230)]:
        monkeypatch.setattr(in_pieces, "_BYTES_AT_ONCE", 1 if first % 2 else 10**6)
        span = step_ms[first], step_ms[last]
        excerpt = stored(span, f"from-{first}")
        assert excerpt.messages < 0.6 * whole.messages
        assert excerpt.rows == pytest.approx(whole.rows, rel=0.2)
        assert set(excerpt.outline.rows["kind"].cat.categories) >= {"assemble", "solve"} & set(
            whole.outline.rows["kind"]
        )
        assert_same_between(excerpt, whole, span)
        with pytest.raises(LeftOutError):
            between(excerpt, step_ms[[50, 51]])


def test_a_message_from_long_before_is_never_just_dropped():
    step_ms = record_traffic(OPEN_MPI, "delayed")
    span = tuple(step_ms[[148, 153]])
    excerpt = stored(span, "excerpt")
    with pytest.raises(LeftOutError):
        between(excerpt, span)


def test_a_lost_message_is_counted_though_it_is_far_from_the_range():
    step_ms = record_traffic(OPEN_MPI, "lost")
    with pytest.raises(LeftOutError):
        stored(tuple(step_ms[[148, 153]]), "excerpt")
    notes = api.imbalance("run", from_ms=step_ms[148], to_ms=step_ms[153], window_rows=500).notes
    assert any(note.startswith("Unmatched messages: 1,") for note in notes)


def test_a_range_gives_the_answer_of_the_whole_recording(monkeypatch):
    step_ms = record_traffic(OPEN_MPI, "plain")
    span = {"from_ms": step_ms[120], "to_ms": step_ms[180]}
    whole = api.imbalance("run", **span)
    for name, value in {"WINDOW_ROWS": 3000, "WINDOW_ROWS_ON_A_RANK": 1, "PROBED_ROWS_ON_A_RANK": 16}.items():
        monkeypatch.setattr(plan, name, value)
    spans = []
    store_rows = in_pieces.store_rows
    monkeypatch.setattr(in_pieces, "store_rows", lambda *given: spans.append(given[3]) or store_rows(*given))
    found = api.imbalance("run", window_rows=3000, **span)
    assert ALWAYS not in spans
    pd.testing.assert_frame_equal(found.tables["ranks"], whole.tables["ranks"])
    assert found.summary["ideal_ms"] == pytest.approx(whole.summary["ideal_ms"])


def test_with_an_index_no_file_is_decoded_whole(indexed, monkeypatch):
    _, span = indexed
    whole = stored(ALWAYS, "whole")
    monkeypatch.delattr(index, "all_records")
    monkeypatch.delattr(in_pieces, "all_records")
    assert_same_between(stored(span, "excerpt"), whole, span)


@pytest.mark.parametrize(
    "spoil", [lambda _: b"", lambda old: old[:-40], lambda old: old[:99] + bytes(3000) + old[3099:]]
)
def test_a_damaged_index_changes_nothing(spoil, indexed):
    job, span = indexed
    whole = stored(ALWAYS, "whole")
    rewrite(job / INDEX_FILE, spoil((job / INDEX_FILE).read_bytes()))
    assert_same_between(stored(span, "excerpt"), whole, span)


def test_the_index_does_not_hide_damage_to_a_file(indexed):
    job, _ = indexed
    file = job / "rank-1.0.calls"
    data = content_of(file)
    data[states_before(data, np.array([1000]))[0, AT]] = 0  # a record's tag
    rewrite(file, data.tobytes())
    assert any("the file of Rank 1 is damaged" in note for note in api.imbalance("run", window_rows=500).notes)


def test_a_full_disk_leaves_no_part_of_an_index(indexed, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "full")

    job, _ = indexed
    (job / INDEX_FILE).unlink()
    monkeypatch.setattr(index.ZipFile, "writestr", fail)
    index.write_index(job)
    assert {file.suffix for file in job.iterdir()} == {".calls"}


def test_a_range_that_ends_before_it_begins_is_refused_as_such():
    step_ms = record_traffic(OPEN_MPI, "plain")
    with pytest.raises(InputError, match="no time is left"):
        api.imbalance("run", window_rows=500, from_ms=step_ms[250], to_ms=step_ms[50])


def test_a_short_recording_gets_no_index():
    record_traffic(OPEN_MPI, "plain")
    assert not list(Path("run").rglob(INDEX_FILE))

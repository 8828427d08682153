"""The Loads table, Charm++ dumps and vt files."""

import json
import struct

import brotli
import numpy as np
import pandas as pd
import pytest
from samples import BIG_ID, vt_documents, vt_task, write_vt
from support import FIXTURES, SHARED, shared, write

from trimtab.analysis.placements.known_loads import balance
from trimtab.balancers.balancer import built_in
from trimtab.balancers.limits import Limits
from trimtab.errors import InputError
from trimtab.readers.tables.loads_as_tables import loads_as_tables
from trimtab.readers.traces import read_loads, recognise
from trimtab.storage import files
from trimtab.storage.results import write_result


def assert_same(ours, theirs):
    ours, theirs = loads_as_tables(ours).tables, loads_as_tables(theirs).tables
    assert ours.keys() == theirs.keys()
    for name in ours:
        ordered = [table[name].sort_values(list(table[name]), ignore_index=True) for table in (ours, theirs)]
        pd.testing.assert_frame_equal(*ordered, check_dtype=False, check_exact=True)


@pytest.mark.parametrize(
    "folder", [*sorted(FIXTURES.glob("charm/v*")), *sorted(SHARED.glob("charm/dumps/*"))], ids=lambda path: path.name
)
def test_dumps_hold_what_charm_unpacked_from_them(folder, tmp_path):
    assert recognise(folder).name == "charm"
    assert_same(read_loads(folder), read_loads(folder, "loads"))
    write_result(loads_as_tables(read_loads(folder)), tmp_path)
    assert_same(read_loads(tmp_path), read_loads(folder))


@pytest.mark.parametrize(
    ("offset", "patch", "message"),
    [
        (200, struct.pack("<Q", 2**60), "byte 208: the file ends inside its 1,152,921,504,606,846,976 object records"),
        (228, struct.pack("<d", -1), "object record 0: the load is negative"),
        (228, struct.pack("<d", np.nan), "object record 0: the load is negative or not a number"),
        (208 + 64 * 32 + 8, struct.pack("<i", 4), "object record 0: its home is an unknown PE"),
        (10, b"\0", "byte order"),
        (3000, None, "truncated"),
    ],
)
def test_a_damaged_dump(offset, patch, message, tmp_path):
    data = (FIXTURES / "charm/v8_mixed/lb.dat.0").read_bytes()
    with pytest.raises(InputError, match=message):
        read_loads(
            write(tmp_path / "lb.dat.0", data[:offset] + (patch + data[offset + len(patch) :] if patch else b""))
        )


@pytest.mark.parametrize(
    ("objects", "message"),
    [
        ("a,0,-1", "objects.csv, line 2: load is negative"),
        ("a,0,1\na,1,1", "line 3: object a is a duplicate in phase 0"),
        ("a,0,1\nb,7,1", "line 3: unknown PE 7"),
    ],
)
def test_a_bad_loads_table(objects, message, tmp_path):
    write(tmp_path / "pes.csv", "pe\n0\n1\n")
    with pytest.raises(InputError, match=message):
        read_loads(write(tmp_path / "objects.csv", f"object,pe,load\n{objects}\n").parent)


def test_a_lone_objects_file_has_the_pes_that_it_names(tmp_path):
    loads = read_loads(write(tmp_path / "run.csv", "object,pe,load,owner\na,1,1,0\nb,4,1,0\n"))
    assert loads.phase(0).pes.ids.tolist() == [1, 4]
    assert "ignored: owner" in loads.notes[0]


def test_a_misspelt_column_is_refused(tmp_path):
    with pytest.raises(InputError, match="migrateable is unknown; spell it migratable"):
        read_loads(write(tmp_path / "run.csv", "object,pe,load,migrateable\na,1,1,0\n"))


def test_the_objects_file_stands_for_its_folder(tmp_path):
    objects = write(tmp_path / "objects.csv", "object,pe,load\na,0,4\nb,0,4\nc,1,1\n")
    pes = write(tmp_path / "pes.csv", "pe,available\n0,1\n1,0\n2,1\n")
    comm = write(tmp_path / "comm.csv", "src_object,dst_object,bytes\na,b,8\n")
    assert_same(read_loads(objects), read_loads(tmp_path))
    assert 1 not in balance(read_loads(objects), built_in("trim"), Limits()).tables["mapping"]["pe"].to_list()
    assert recognise(objects).files(objects) == [objects, pes, comm]


def test_vt_repeated_and_skipped_phases_and_whole_ids(tmp_path):
    write_vt(tmp_path, vt_documents())
    plain = tmp_path / "data.1.json"
    write(tmp_path / "data.1.json.br", brotli.compress(plain.read_bytes()))
    plain.unlink()
    loads = read_loads(tmp_path)
    assert {phase.id: phase.load.tolist() for phase in loads} == {0: [2, 1], 1: [2, 1], 3: [5, 0.5]}
    assert loads.phase(3).objects.to_list() == [str(BIG_ID), str(BIG_ID + 1)]


def test_a_placement_written_as_vt_reads_back(tmp_path):
    source = write_vt(tmp_path / "in", vt_documents())
    mapping = balance(read_loads(source), built_in("trim"), Limits()).tables["mapping"]
    read_loads(source).write_vt(mapping, [0, 1, 3], tmp_path / "out")
    tables = loads_as_tables(read_loads(tmp_path / "out")).tables
    assert len(tables["objects"].merge(mapping)) == len(mapping) == 6
    assert tables["comm"]["bytes"].to_list() == [64, 64]
    assert "subphases" in json.loads((tmp_path / "out/data.1.json").read_text())["phases"][0]["tasks"][0]


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([vt_task(5, 1, -1)], "data.1.json, phase 0, task 0: the load .* is negative"),
        ([vt_task(5, 1, float("nan"))], "not a number"),
        ([vt_task(0, 1, 1)], "is a duplicate; rank 0 has it too"),
        ([vt_task(5, 9, 1)], "unknown or wrong PE 9"),
    ],
)
def test_a_bad_vt_task(tasks, message, tmp_path):
    documents = vt_documents()
    documents[1]["phases"][0]["tasks"] = tasks
    with pytest.raises(InputError, match=message):
        read_loads(write_vt(tmp_path, documents))


def test_a_missing_rank_and_a_file_that_unpacks_too_far(tmp_path, monkeypatch):
    write_vt(tmp_path, vt_documents())
    (tmp_path / "data.0.json").unlink()
    with pytest.raises(InputError, match="the file of rank 0 is missing"):
        read_loads(tmp_path)
    monkeypatch.setattr(files, "MAX_DOCUMENT_BYTES", 1 << 20)
    write(tmp_path / "data.0.json", brotli.compress(b" " * (1 << 26), quality=1))
    with pytest.raises(InputError, match="the limit for this format"):
        read_loads(tmp_path)


def test_a_small_file_cannot_repeat_itself_without_bound(tmp_path):
    [document, _] = vt_documents()
    document["phases"] = [{"id": 0, "tasks": [vt_task(number, 0, 1) for number in range(100)]}]
    document["metadata"]["phases"] = {"identical_to_previous": {"range": [[1, 99_999]]}}
    with pytest.raises(InputError, match="more than 2,000,000 tasks"):
        read_loads(write_vt(tmp_path, [document]))


def test_published_vt_sets():
    for name, expected in json.loads(shared("vt/expected.json").read_text()).items():
        loads = read_loads(shared(f"vt/{name}"))
        assert list(loads.phase_ids) == [row["phase"] for row in expected["phases"]]
        for phase, row in zip(loads, expected["phases"], strict=True):
            by_rank = np.bincount(phase.home, phase.load, expected["ranks"])
            ours = (
                len(phase.load),
                phase.migratable.sum(),
                by_rank.sum(),
                by_rank.max(),
                by_rank.max() / by_rank.mean() - 1,
            )
            assert ours == pytest.approx(
                [row[key] for key in ("objects", "migratable", "total_load", "max_rank_load", "imbalance")], rel=1e-12
            )


def test_a_phase_with_no_objects_survives_conversion(tmp_path):
    documents = vt_documents()
    for document in documents:
        document["phases"].append({"id": 4, "tasks": []})
    write_result(loads_as_tables(read_loads(write_vt(tmp_path / "in", documents))), tmp_path / "out")
    assert read_loads(tmp_path / "out").phase_ids == [0, 1, 3, 4]

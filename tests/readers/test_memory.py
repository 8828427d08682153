"""Memory fields in vt's files and in the Loads table, and vt's odd records."""

import json
from collections import defaultdict

import pandas as pd
import pytest
from samples import vt_task, write_vt
from support import FIXTURES, shared, write

from trimtab import api
from trimtab.errors import InputError
from trimtab.readers.tables.loads_as_tables import loads_as_tables
from trimtab.readers.traces import read_loads
from trimtab.storage.results import write_result

ODD = FIXTURES / "loads"


def vt_files(folder, *ranks, metadata=None):
    """Each rank is a list of a time and its user_defined."""
    documents = []
    for rank, tasks in enumerate(ranks):
        made = [vt_task(100 * rank + at, rank, time) | {"user_defined": own} for at, (time, own) in enumerate(tasks)]
        documents.append({"metadata": metadata[rank] if metadata else {}, "phases": [{"id": 0, "tasks": made}]})
    return write_vt(folder, documents)


def fields(block, size=100.0, footprint=1, working=10, rank_working=1000, **more):
    return {
        "shared_id": block,
        "shared_bytes": size,
        "task_footprint_bytes": footprint,
        "task_working_bytes": working,
        "rank_working_bytes": rank_working,
        "task_serialized_bytes": 7,
        **more,
    }


def mixed(folder):
    first = [(4, fields(0)), (3, fields(0.0, working=20)), (2, fields(-1, footprint=5))]
    second = [(1, fields(1, 300, rank_working=2000, home_rank=0)), (1, fields(0, rank_working=2000))]
    return vt_files(folder, first, second, [])


def recorded(trace, **options):
    return api.balance(trace, "none", **options).tables["pe_loads"].query("strategy == 'none'")


def memory_in_files(folder):
    """By rank, from the JSON alone."""
    needed = []
    for file in sorted(folder.glob("*.json")):
        [phase] = json.loads(file.read_text())["phases"]
        tasks = [defaultdict(float, task["user_defined"]) for task in phase["tasks"]]
        blocks = {task["shared_id"]: task["shared_bytes"] for task in tasks if task["shared_id"] >= 0}
        largest = [
            max((task[name] for task in tasks), default=0) for name in ("rank_working_bytes", "task_working_bytes")
        ]
        needed.append(sum(blocks.values()) + sum(task["task_footprint_bytes"] for task in tasks) + sum(largest))
    return needed


def test_a_rank_pays_once_for_each_block_and_for_its_largest_working_set(tmp_path):
    pes = recorded(mixed(tmp_path), homing_cost=0.01)
    # The idle rank is taken to need as much as any.
    assert pes["memory"].to_list() == [1000 + 100 + 7 + 20, 2000 + 400 + 2 + 10, 2000]
    assert pes["time"].to_list() == [9, 2 + 4, 0]  # both of the second rank's blocks are at home on the first


def test_a_converted_trace_has_the_same_memory_and_gets_no_advice_on_charm(tmp_path):
    source = mixed(tmp_path / "vt")
    write_result(loads_as_tables(read_loads(source)), tmp_path / "tables")
    pd.testing.assert_frame_equal(recorded(tmp_path / "tables", homing_cost=1), recorded(source, homing_cost=1))
    assert not read_loads(tmp_path / "tables").may_be_charm


def test_written_files_keep_each_ranks_own_memory_and_each_blocks_home(tmp_path):
    result = api.balance(mixed(tmp_path / "in"), lambda problem: [1, 2, 0, 0, 2], homing_cost=1, write_vt=True)
    write_result(result, tmp_path / "out")
    after = result.tables["pe_loads"].query("strategy != 'recorded'")
    assert memory_in_files(tmp_path / "out/vt") == after["memory"].to_list()
    assert recorded(tmp_path / "out/vt", homing_cost=1)["time"].to_list() == after["time"].to_list()


def test_trims_written_files_are_within_the_limit(tmp_path):
    # A rank has room for two blocks. There are four, so none can be split, and the best is 6 + 1.
    heavy = [(3, fields(0)), (3, fields(0)), (1, fields(1)), (1, fields(1))]
    source = vt_files(tmp_path / "in", heavy, [(1, fields(2)), (1, fields(3))])
    for name, limit in {"free": None, "limited": 1250}.items():
        write_result(api.balance(source, "trim", max_memory=limit, write_vt=True), tmp_path / name)
    assert max(memory_in_files(tmp_path / "free/vt")) > 1250
    assert max(memory_in_files(tmp_path / "limited/vt")) <= 1250
    assert recorded(tmp_path / "limited/vt")["load"].max() == 7


def test_the_files_of_lbafs_memory_problem_are_within_its_limit(tmp_path):
    result = api.balance(shared("vt/user-defined-memory-toy-problem"), "trim", max_memory="8GB", write_vt=True)
    write_result(result, tmp_path / "out")
    [row] = result.tables["summary"].itertuples()
    assert max(memory_in_files(tmp_path / "out/vt")) == row.max_memory <= 8e9
    assert row.max_load < row.max_load_before


def test_rank_alpha_multiplies_the_times_on_its_rank(tmp_path):
    trace = vt_files(tmp_path, [(4, {})], [(3, {})], metadata=[{"rank_alpha": 2.0}, {}])
    [row] = api.balance(trace, lambda problem: [1, 0]).tables["summary"].itertuples()
    assert (row.max_load_before, row.max_load) == (8, 6)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (fields(0, 200), "data.1.json, phase 0, task 0: block 0 has two sizes: shared_bytes is 200 here, 100 before"),
        (fields(0, home_rank=1), "block 0 has two homes"),
        (fields(1, home_rank=2), "home_rank is 2, but the ranks run from 0 to 1"),
        (fields(0.5), "shared_id is 0.5, not a whole number"),
        (fields(1, working=-1), "task_working_bytes is -1, which is negative"),
    ],
)
def test_wrong_vt_fields(second, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_loads(vt_files(tmp_path, [(1, fields(0, home_rank=0))], [(1, second)]))


HEADER = "object,pe,load,block,block_bytes,block_home\n"


def test_one_row_can_give_a_blocks_size_and_its_home_is_the_lowest_pe_that_holds_it(tmp_path):
    table = write(tmp_path / "a.csv", HEADER + "a,7,1,x,,\nb,5,1,x,10,\nc,5,1,y,200,7\nd,7,1,,,\n")
    pes = recorded(table, homing_cost=1)
    assert pes["memory"].to_list() == [210, 10]
    assert pes["time"].to_list() == [2 + 200, 2 + 10]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("b,1,1,x,20,", "line 3: block x has two sizes: block_bytes is 20 here, 10 above"),
        ("b,1,1,x,10,1", "line 3: block x has two homes"),
        ("b,1,1,y,,", "line 3: block y has no size"),
        ("b,1,1,,5,", "line 3: block_bytes is given, but block is empty"),
        ("b,1,1,y,5,9", "line 3: block_home is the unknown PE 9"),
        ("b,1,1,y,-5,", "line 3: block_bytes is negative"),
    ],
)
def test_wrong_block_columns(row, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_loads(write(tmp_path / "a.csv", f"{HEADER}a,0,1,x,10,0\n{row}\n"))


def test_placeholders_are_no_objects_and_stay_on_their_ranks(tmp_path):
    result = api.balance(ODD / "vt-placeholder", lambda problem: [0, 0], write_vt=True)
    assert result.notes == ["vt's placeholder tasks, with id 0 and no time, are left out: 2 in all."]
    write_result(result, tmp_path / "out")
    [phase] = json.loads((tmp_path / "out/vt/data.1.json").read_text())["phases"]
    assert [task["entity"]["id"] for task in phase["tasks"]] == [0]


def test_an_end_without_a_home_is_the_only_object_that_it_can_be():
    [row] = api.balance(ODD / "vt-end-without-home", "none").tables["summary"].itertuples()
    assert (row.max_load, row.crossing_bytes) == (3, 64)


def test_points_that_may_group_digits_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2: load is '1.250', where the point may be a decimal mark or group"):
        read_loads(ODD / "grouped-digits.csv")
    decimal = write(tmp_path / "a.csv", "object;pe;load\na;0;1.250\nb;0;0.5\nc;0;7\n")
    assert read_loads(decimal).phase(0).load.sum() == 8.75


def test_a_block_without_a_size_keeps_any_limit_from_being_declared_kept(tmp_path):
    trace = vt_files(tmp_path / "vt", [(4, fields(0, size=None)), (3, fields(1))], [(1, fields(1, size=None))])
    write_result(loads_as_tables(read_loads(trace)), tmp_path / "tables")
    for source in (trace, tmp_path / "tables"):
        for option in ({"max_memory": 2000}, {"homing_cost": 1e-9}):
            with pytest.raises(InputError, match="shared_id but no shared_bytes"):
                api.balance(source, "trim", **option)
        said = " ".join(api.findings(api.balance(source, "greedy")))
        assert said.startswith("Use this placement")
        assert "memory" not in said


def test_one_task_is_enough_to_give_a_blocks_size(tmp_path):
    trace = vt_files(tmp_path, [(4, fields(0, size=None))], [(1, fields(0))])
    assert "memory" in " ".join(api.findings(api.balance(trace, "trim", max_memory=2000)))

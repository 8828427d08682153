"""Ranks and messages from tables, and through `convert`."""

import gzip
from dataclasses import replace

import pandas as pd
import pytest
from support import FIXTURES, write

from trimtab.errors import InputError
from trimtab.readers.tables.tasks_as_tables import tasks_as_tables
from trimtab.readers.traces import read_tasks
from trimtab.storage.results import write_result
from trimtab.studies.imbalance.composing import imbalance
from trimtab.studies.imbalance.options import ImbalanceOptions

TASKS = "resource,start_ms,end_ms,kind\na,0,10,solve\na,10,10,MPI_Send\nb,0,2,solve\nb,2,10.5,MPI_Recv\n"
HEADER = "sender,receiver,send_ms,receive_ms\n"
MESSAGE = ["a", "b", 10, 10.5, False]


@pytest.fixture
def read(tmp_path):
    def read_both(tasks, messages=None):
        if messages is not None:
            write(tmp_path / "messages.csv", messages)
        return read_tasks(write(tmp_path / "tasks.csv", tasks))

    return read_both


def with_columns(text, **columns):
    rows = [line.split(",") for line in text.splitlines()]
    return pd.DataFrame(rows[1:], columns=rows[0]).assign(**columns).to_csv(index=False)


@pytest.mark.parametrize(
    "header",
    [
        HEADER,
        "src,dst,start_ms,end_ms\n",
        "From,To,Send Time (ms),recv_ms\n",
        "src_resource,dst_resource,sent_ms,received_ms\n",
        "source,destination,Start,End\n",
    ],
)
def test_messages_beside_the_file_or_in_the_folder(header, read, tmp_path):
    for tasks in (read(TASKS, header + "a,b,10,10.5\n"), read_tasks(tmp_path)):
        assert tasks.ranks.of_resource.to_dict() == {"a": "a", "b": "b"}
        assert tasks.ranks.messages.to_numpy().tolist() == [MESSAGE]


def test_gzipped_and_parquet_messages(read, tmp_path):
    packed = write(tmp_path / "messages.csv.gz", gzip.compress(f"{HEADER}a,b,10,10.5\n".encode()))
    messages = read(TASKS).ranks.messages
    packed.unlink()
    messages.assign(any_source=True).to_parquet(tmp_path / "messages.parquet")
    assert read(TASKS).ranks.messages.to_numpy().tolist() == [["a", "b", 10, 10.5, True]]


def test_messages_count_from_the_tasks_origin(read):
    tasks = "resource,start_ms,end_ms\na,1800000000000,1800000000011\nb,1800000000005,1800000000020\n"
    messages = read(tasks, HEADER + "a,b,1800000000010.000001,1800000000012\n").ranks.messages
    assert messages["send_ms"][0] == pytest.approx(10.000001, abs=1e-12)


def test_a_peer_may_be_a_rank(read):
    tasks = with_columns(TASKS + "gpu,0,1,gemm\n", rank=["0", "", "1", "1", "1"])
    ranks = read(tasks, HEADER + "0,1,10,10.5\n").ranks
    assert ranks.of_resource.to_dict() == {"a": "0", "b": "1", "gpu": "1"}
    assert ranks.messages.to_numpy().tolist() == [MESSAGE]


def test_half_a_message_is_unmatched(read):
    tasks = read(TASKS, HEADER + "a,b,10,10.5\na,b,10,\na,,10,11\na,c,10,11\n")
    assert tasks.ranks.messages.to_numpy().tolist() == [MESSAGE]
    assert tasks.ranks.unmatched_messages == 3
    assert tasks.notes[-1].endswith("no rank of the tasks: c.")


@pytest.mark.parametrize(
    ("tasks", "messages", "error"),
    [
        (TASKS, "sender,receiver,send_ms\na,b,1\n", "no column named receive_ms"),
        (TASKS, HEADER + "a,b,10,11\na,b,soon,11\n", "line 3: send_ms is 'soon'"),
        (TASKS, HEADER + "0,1,10,10.5\n", "no message joins two ranks"),
        (TASKS, HEADER + "a,b,10000,10500\n", "one origin and unit"),
        (with_columns(TASKS, rank="0"), HEADER + "0,b,10,10.5\n", "line 2: the sender is a rank with several"),
    ],
)
def test_bad_messages(tasks, messages, error, read):
    with pytest.raises(InputError, match=error):
        read(tasks, messages)


@pytest.mark.parametrize("messages", ["level,text\ninfo,started\n", ""])
def test_a_file_of_other_messages_is_passed_over(messages, read):
    tasks = read(TASKS, messages)
    assert tasks.ranks.messages.empty
    assert "messages.csv" in tasks.notes[-1]


def test_ranks_without_a_rank_column(read):
    workers = "resource,start_ms,end_ms,kind,node\na,0,1,mm,n0\nb,0,1,mm,n0\nc,0,1,mm,n1\n"
    assert read(workers).ranks is None
    assert read(workers + "b,1,2,gloo:all_reduce,n0\n").ranks.of_resource.to_dict() == {"a": "n0", "b": "n0", "c": "n1"}
    assert read(workers + "b,1,2,MPI_Barrier,n0\n").ranks.of_resource.to_dict() == {"b": "b"}
    assert read(workers, HEADER + "a,c,1,1\n").ranks.of_resource.to_dict() == {"a": "a", "c": "c"}


def test_a_rank_column_that_means_something_else(read):
    tasks = read("resource,start_ms,end_ms,rank\na,0,1,16\na,1,2,32\n")
    assert tasks.ranks is None
    assert "rank is not used" in tasks.notes[-1]


def test_a_table_of_calls_only(read):
    header = "resource,start_ms,end_ms,kind,rank,communicator,root\n"
    rows = read(header + "a,0,1,MPI_Init,0,,\na,5,6,MPI_Bcast,0,row,1.0\nb,0,6,MPI_Bcast,1,row,b\n").rows
    assert rows[["kind", "start_ms", "end_ms"]].iloc[1].tolist() == ["computing", 1, 5]
    assert rows["root"].astype("str").fillna("").tolist() == ["", "", "1", "1"]
    assert rows["communicator"].isna().tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    "name",
    ["causes/simgrid/chain.paje", "simgrid_links/any_source.paje.gz", "causes/uftrace/slow", "causes/pytorch/slow"],
)
def test_a_converted_trace_gives_the_same_causes(name, tmp_path):
    tasks = read_tasks(FIXTURES / name)
    tasks = replace(tasks, ranks=replace(tasks.ranks, unmatched_messages=3, missing=["rank9"]))
    write_result(tasks_as_tables(tasks), tmp_path / "out")
    expected = imbalance(tasks, ImbalanceOptions()).tables
    for path in (tmp_path / "out", tmp_path / "out/tasks.csv"):
        converted = read_tasks(path)
        assert converted.ranks.unmatched_messages == 3
        assert converted.ranks.missing == ["rank9"]
        assert converted.ranks.messages.to_numpy().tolist() == tasks.ranks.messages.to_numpy().tolist()
    tables = imbalance(converted, ImbalanceOptions()).tables
    for table in ("ranks", "causes"):
        pd.testing.assert_frame_equal(tables[table], expected[table])


def test_a_converted_trace_of_workers_stays_one(read, tmp_path):
    write_result(tasks_as_tables(replace(read(TASKS), ranks=None)), tmp_path / "out")
    assert read_tasks(tmp_path / "out").ranks is None


@pytest.mark.parametrize("last", ["B,5,9,sum", "B,5,13,total", "sum,5,9,mul"])
def test_a_task_called_sum_is_no_row_of_totals(last, read):
    assert len(read(f"resource,start_ms,end_ms,kind\nA,0,5,load\nA,5,8,mul\n{last}\n").rows) == 3


def test_a_row_of_totals_is_refused(read):
    with pytest.raises(InputError, match="line 4: this is a row of totals"):
        read("resource,start_ms,end_ms\nA,0,5\nA,5,8\nTotal,5,13\n")

"""Names that differ only in letter case or Unicode form get a warning."""

import unicodedata

import pandas as pd
import pytest
from samples import CHROME, PAJE
from support import trimtab, write

from trimtab import api
from trimtab.model.lookalikes import lookalike_warnings
from trimtab.readers.traces import read_loads, read_tasks

TASK = {"resource": "r", "start_ms": 0, "end_ms": 1, "kind": "k", "resource_type": "t", "node": "n"}


def warnings(notes):
    return [note for note in notes if "differ only in letter case or Unicode form" in note]


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["sort", "Sort", "other", None], "'sort' and 'Sort'."),
        (["Straße", "STRASSE"], "'Straße' and 'STRASSE'."),
        (["café", unicodedata.normalize("NFD", "café")], r"'caf\xe9' and 'cafe\u0301'."),
        ([*"abcdefg", *"ABCDEFG"], "'e' and 'E'; and 2 more sets."),
    ],
)
def test_the_names_are_shown_so_that_they_can_be_told_apart(names, shown):
    [warning] = lookalike_warnings({"workload": pd.Series(names)})
    assert shown in warning


@pytest.mark.parametrize("names", [[], ["a", "a", "B"], ["cafe", "café"]])
def test_other_names_get_none(names):
    assert lookalike_warnings({"workload": pd.Series(names, dtype="str")}) == []


@pytest.mark.parametrize("column", ["resource", "kind", "resource_type", "node", "rank", "communicator"])
def test_in_a_table_of_tasks(column):
    rows = [TASK | {column: "abc"}, TASK | {"resource": "s"} | {column: "ABC"}]
    [warning] = warnings(api.imbalance(pd.DataFrame(rows)).notes)
    assert f"these {column} names" in warning


def test_in_traces(tmp_path):
    paje = write(tmp_path / "run.trace", PAJE.replace('"rank 1"', '"Rank 0"'))
    chrome = write(tmp_path / "run.json", CHROME.replace('"inner"', '"Outer"'))
    assert "'Rank 0' and 'rank 0'" in warnings(read_tasks(paje).notes)[0]
    assert "'Outer' and 'outer'" in warnings(read_tasks(chrome).notes)[0]


def test_among_objects_pes_and_the_ends_of_messages(tmp_path):
    write(tmp_path / "objects.csv", "object,pe,load\na,0,1\nb,1,1\n")
    write(tmp_path / "pes.csv", "pe,name\n0,gpu\n1,GPU\n")
    write(tmp_path / "comm.csv", "src_object,dst_object,bytes\na,B,1\n")
    of_pes, of_objects = warnings(read_loads(tmp_path).notes)
    assert "'gpu' and 'GPU'" in of_pes
    assert "'b' and 'B'" in of_objects
    renamed = write(tmp_path / "two.csv", "phase,object,pe,load\n0,a,0,1\n1,A,0,1\n")
    assert "'a' and 'A'" in warnings(read_loads(renamed).notes)[0]


def test_across_files_of_counts_to_the_console_and_the_page(tmp_path):
    header = "workload,machine,instructions,cycles\n"
    files = [write(tmp_path / "a.csv", header + "sort,m,5,4\n"), write(tmp_path / "b.csv", header + "Sort,M,5,4\n")]
    of_workloads, of_machines = warnings(trimtab("cpi", *files, "--out", tmp_path / "cpi").stderr.splitlines())
    assert "'sort' and 'Sort'" in of_workloads
    assert "these machine names" in of_machines
    api.report({"cpi": api.cpi(files)}, tmp_path / "page")
    assert "these workload names differ only" in (tmp_path / "page/index.html").read_text()

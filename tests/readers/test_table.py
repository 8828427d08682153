"""The one table reader, on files as people save them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from support import write

from trimtab import api
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.readers.tables.schemas import OBJECTS
from trimtab.readers.tables.table import read_table
from trimtab.storage.results import read_result, staged, write_result

CLEAN = "object,pe,load,migratable\nNA,0,1.5,true\n007,1,0.25,false\n"
EXPECTED = [["NA", 0, 1.5, True], ["007", 1, 0.25, False]]


def rows(path):
    return read_table(path, OBJECTS).rows[["object", "pe", "load", "migratable"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.upper(),
        "My run, by hand\n\n" + CLEAN,
        "sep=,\n" + CLEAN,
        CLEAN.replace("\n", "\n\n,,,\n  \n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("true", "Yes").replace("false", "0").replace(",1,", ",1.0,"),
        CLEAN.replace("1.5", '"1,5"').replace("0.25", '"0,25"').rstrip(),
        'Migratable, Load, PE, Object\nyes, 1.5E+00, 0, "NA"\nno, .25, 1, "007"\n',
    ],
)
def test_the_same_rows_however_they_are_saved(text, tmp_path):
    assert rows(write(tmp_path / "objects.csv", text)) == EXPECTED


def test_whole_numbers_and_flags_as_numpy_saves_them(tmp_path):
    path = tmp_path / "objects.csv"
    cells = [[1, 9_876_543_210, 0.5, 0], [2, -1, 2, 1]]
    np.savetxt(path, cells, delimiter=",", header="object,pe,load,migratable")
    assert [row[1:] for row in rows(path)] == [[9_876_543_210, 0.5, False], [-1, 2, True]]


def test_gzip_and_parquet(tmp_path):
    pd.DataFrame(EXPECTED, columns=["Object", "pe", "load", "migratable"]).to_parquet(tmp_path / "o.parquet")
    assert rows(tmp_path / "o.parquet") == rows(write(tmp_path / "o.csv.gz", gzip.compress(CLEAN.encode()))) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("object,pe,load\n\n", "no rows"),
        ("object,pe,cost\na,0,1\n", "line 1: no column named load"),
        ("object,pe,load,Load\na,0,1,2\n", "two columns are named load"),
        ("title\nobject,pe,load\n\na,0,1\nb,0,x\n", "line 5: load is 'x', which is not a number"),
        ("object,pe,load\na,0,nan\n", "line 2: load is 'nan'"),
        ("object,pe,load\na,0,\n", "line 2: load is empty"),
        ("object,pe,load\na,0,1\nb,1,2\nTotal,1,3\n", "line 4: this is a row of totals"),
        ("object,pe,load\na,0.5,1\n", "not a whole number"),
        ("object,pe,load\na,1.25e+01,1\n", "pe is '1.25e.01', which is not a whole number"),
        ("object,pe,load\na,1.23457E+11,1\n", "not a whole number"),
        ("object,pe,load\na,0,1\nb,0\n", "line 3: 2 cells, but the header has 3"),
        ('object,pe,load\na,0,"1,234"\n', "may be a decimal mark or group digits"),
        ("object,pe,load\na,0,5\xa0000\n", "has grouped digits"),
        ("object;pe;load\na;0;5.000.000\n", "has grouped digits"),
        ("object;pe;load\na;0;1.234\nb;0;0,5\n", "both commas and points"),
        ('pe,load,object\n0,1,"a\n0,1,b\n', "line 2: a quote is not closed"),
        (CLEAN.replace("true", "maybe"), "must be true or false"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_anything_else_gets_its_cause(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        rows(write(tmp_path / "objects.csv", text))


def test_a_row_that_only_looks_like_totals_is_read_once_it_is_moved_as_the_message_says(tmp_path):
    path = write(tmp_path / "objects.csv", "object,pe,load\na,0,1\nb,1,2\nsum,1,3\n")
    with pytest.raises(InputError, match="if it is data, move it up"):
        read_table(path, OBJECTS)
    assert len(read_table(write(path, "object,pe,load\na,0,1\nsum,1,3\nb,1,2\n"), OBJECTS).rows) == 3


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (api.read_loads, "object,pe,load,memory\na,0,1,DDR4\n"),
        (api.read_loads, "object,pe,load,block\na,0,1,north\n"),
        (api.read_tasks, "resource,start_ms,end_ms,role\na,0,1,server\n"),
        (api.read_tasks, "resource,start_ms,end_ms,node\na,0,1,left\na,1,2,right\n"),
        (api.read_counts, "workload,cycles,instructions,basis\nw,1,1,cc-pVDZ\n"),
    ],
)
def test_a_column_that_means_something_else_is_told_the_way_round(read, text, tmp_path):
    with pytest.raises(InputError, match="if the column means something else, rename it"):
        read(write(tmp_path / "table.csv", text))
    assert len(read(write(tmp_path / "table.csv", text.replace("\n", "_of_mine\n", 1))))


def test_a_table_that_starts_with_a_column_called_state_is_no_pj_dump(tmp_path):
    path = write(tmp_path / "run.csv", "State,ResourceId,Start,End\nok,a,0,1.5\n")
    assert api.read_tasks(path)["end_ms"].to_list() == [1.5]


def test_names_stay_text_in_a_spreadsheet_and_come_back_unchanged(tmp_path):
    names = ["=1+1", "@x", "'=kept", "-7", 'a "b", c', "NA", "two\nlines"]
    write_result(Result("any", {"objects": pd.DataFrame({"object": names, "pe": 0, "load": 1.0})}), tmp_path)
    assert pd.read_csv(tmp_path / "objects.csv")["object"][:4].to_list() == ["'=1+1", "'@x", "''=kept", "-7"]
    assert read_result(tmp_path).tables["objects"]["object"].to_list() == names
    assert read_table(tmp_path / "objects.csv", OBJECTS).rows["object"].to_list() == names


def test_a_result_replaces_an_earlier_one_whole_and_spares_other_files(tmp_path):
    table = pd.DataFrame({"a": [1]})
    write_result(Result("any", {"old": table}), tmp_path)
    write(tmp_path / "mine.txt", "")
    with pytest.raises(ZeroDivisionError), staged(tmp_path) as stage:
        write(stage / "half.csv", str(1 / 0))
    with pytest.raises(InputError, match="would replace part of the input"):
        write_result(Result("any", {"new": table}), tmp_path, [tmp_path / "old.csv"])
    write_result(Result("any", {"new": table}), tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.txt", "new.csv", "summary.json"]


def test_a_file_of_the_users_is_never_replaced_and_a_killed_commands_is_cleared(tmp_path):
    write(tmp_path / "out/figures/mine.pdf", "")
    write(tmp_path / "out/.out.partial-x/half.csv", "")
    with pytest.raises(InputError, match="is in the way"), staged(tmp_path / "out") as stage:
        write(stage / "figures/mine.pdf", "ours")
    assert sorted(path.name for path in (tmp_path / "out").rglob("*")) == ["figures", "mine.pdf"]

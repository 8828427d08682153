"""`--out` replaces only what an earlier result there lists."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from support import FIXTURES, RESOURCES, contents, trimtab, wait_for, write

from trimtab import api
from trimtab.cli import files
from trimtab.errors import InputError
from trimtab.model.result import Result
from trimtab.storage import checksums
from trimtab.storage.checksums import Checksums
from trimtab.storage.folders import staged
from trimtab.storage.lock import locked
from trimtab.storage.results import read_result, write_csv, write_into, write_result

TASKS = "resource,start_ms,end_ms\na,0,4\nb,0,2\n"
LOADS = "object,pe,load\na,0,1\nb,0,1\nc,1,1\n"


def publish(out, *names):
    with staged(out) as stage:
        for name in names:
            write(stage / name, "ours")
        write_into(Result("test", {}), stage)


@pytest.mark.parametrize(
    ("command", "mine"),
    [
        (["imbalance", "t.csv"], "metrics.csv"),
        (["imbalance", "t.csv"], "summary.json"),
        (["balance", "l.csv", "--strategy", "none"], "mapping.csv"),
        (["convert", "l.csv"], "objects.csv"),
        (["convert", RESOURCES / "alibaba-synthetic"], "machine_usage"),
    ],
)
def test_a_command_refuses_to_overwrite_a_users_file(command, mine, tmp_path):
    for name, text in {"t.csv": TASKS, "l.csv": LOADS, mine: '{"format_version": 1}'}.items():
        write(tmp_path / name, text)
    before = contents(tmp_path)
    assert f"{mine}: this is in the way" in trimtab(*command, "--out", ".", cwd=tmp_path, status=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("release_1", [False, True])
def test_a_report_replaces_its_own_figures_and_keeps_strangers(release_1, tmp_path):
    write(tmp_path / "t.csv", TASKS)
    trimtab("imbalance", "t.csv", "--out", "old", cwd=tmp_path)
    mine = [write(tmp_path / "page/figures/mine.png", "mine")]
    trimtab("report", "old", "--out", "page", cwd=tmp_path)
    mine.append(write(tmp_path / "page/figures/old/annotated.png", "mine"))
    if release_1:
        summary = json.loads((tmp_path / "page/summary.json").read_text())
        del summary["files_in_folders"]
        write(tmp_path / "page/summary.json", json.dumps(summary | {"format_version": 1}))
    (tmp_path / "old").rename(tmp_path / "new")
    trimtab("report", "new", "--out", "page", cwd=tmp_path)
    assert [file.read_text() for file in mine] == ["mine", "mine"]
    assert list(contents(tmp_path / "page/figures/old")) == ["annotated.png"]


def test_what_the_earlier_result_had_and_the_new_one_lacks_goes(tmp_path):
    publish(tmp_path, "a.csv", "vt/data.0.json")
    publish(tmp_path, "b.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "summary.json"]


def test_a_converted_trace_of_format_1_is_replaced_but_for_a_users_file(tmp_path):
    shutil.copytree(FIXTURES / "format-1/alibaba", tmp_path, dirs_exist_ok=True)
    write(tmp_path / "batch_task/notes.txt", "mine")
    publish(tmp_path, "a.csv")
    assert sorted(map(str, contents(tmp_path))) == ["a.csv", "batch_task/notes.txt", "summary.json"]


def test_format_2_owns_no_file_by_its_name_alone(tmp_path):
    write_result(Result("test", {}, folders={"vt": Path.mkdir}), tmp_path)
    mine = write(tmp_path / "vt/data.0.json", "mine")
    publish(tmp_path, "a.csv")
    assert mine.exists()


def test_a_result_that_is_written_again_lists_only_what_was_written(tmp_path):
    publish(tmp_path / "first", "vt/data.0.json")
    mine = write(tmp_path / "second/vt/data.0.json", "mine")
    write_result(read_result(tmp_path / "first"), tmp_path / "second")
    publish(tmp_path / "second", "a.csv")
    assert mine.exists()


def test_a_link_is_a_users_file(tmp_path):
    (tmp_path / "a.csv").symlink_to("nowhere")
    with pytest.raises(InputError, match=r"a\.csv: this is in the way"):
        publish(tmp_path, "a.csv")


def test_a_summary_cannot_list_files_outside_its_folder(tmp_path):
    outside = write(tmp_path / "outside", "mine")
    summary = {"format_version": 1, "study": "test", "files": ["../outside", str(outside)]}
    write(tmp_path / "out/summary.json", json.dumps(summary))
    publish(tmp_path / "out", "a.csv")
    assert outside.exists()


def test_after_a_kill_in_the_middle_the_next_command_finishes(tmp_path, monkeypatch):
    publish(tmp_path, "a.csv", "b.csv")
    rename = Path.rename
    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", lambda old, new: 1 / 0 if new.name == "c.csv" else rename(old, new))
        with pytest.raises(ZeroDivisionError):
            publish(tmp_path, "b.csv", "c.csv")
    assert list(contents(tmp_path)) == ["b.csv"]
    publish(tmp_path, "b.csv")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["b.csv", "summary.json"]


def test_a_large_file_is_read_once_until_it_changes_whatever_its_time_stamp(tmp_path, monkeypatch):
    reads = []
    read = checksums._read_checksum
    monkeypatch.setattr(checksums, "_read_checksum", lambda path: reads.append(path) or read(path))
    remembering = Checksums(tmp_path / "cache")
    trace = write(tmp_path / "trace", b"a" * checksums.SMALL_BYTES)
    remembering.of(trace)
    assert not (tmp_path / "cache").exists()  # it was written just now

    monkeypatch.setattr(checksums, "SETTLED_NS", -(10**9))
    first = remembering.of(trace)
    assert (remembering.of(trace), len(reads)) == (first, 2)
    status = trace.stat()
    while trace.stat().st_ctime_ns == status.st_ctime_ns:
        write(trace, b"b" * checksums.SMALL_BYTES)
        os.utime(trace, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert remembering.of(trace) != first


def test_commands_with_one_out_replace_it_in_turn_and_a_reader_waits(tmp_path, capsys):
    out = tmp_path / "out"
    publish(out, "first.csv")
    with ThreadPoolExecutor() as pool:
        with locked(out):
            writing = pool.submit(publish, out, "second.csv")
            reading = pool.submit(read_result, out)
            said = []
            wait_for(lambda: said.append(capsys.readouterr().err) or "".join(said).count("Waiting for another") == 2)
            assert [file.name for file in out.glob("*.csv")] == ["first.csv"]
        writing.result()
        assert reading.result().study == "test"
    assert sorted(contents(out)) == ["second.csv", "summary.json"]


def test_many_writers_leave_one_whole_result(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda at: publish(tmp_path / "out", f"{at}-a.csv", f"{at}-b.csv"), range(64)))
    listed = json.loads((tmp_path / "out/summary.json").read_text())["files"]
    assert sorted(entry.name for entry in (tmp_path / "out").iterdir()) == [*listed, "summary.json"]


def test_a_full_disk_is_blamed_on_the_output(tmp_path):
    with pytest.raises(OSError, match=r"No space.*/out'"), staged(tmp_path / "out"):
        write_csv(pd.DataFrame({"n": [1]}), Path("/dev/full"))


def test_paths_need_not_be_utf_8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    write(folder / "t.csv", TASKS)
    pd.read_csv(folder / "t.csv").to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t.parquet").rename(folder / "t.parquet")
    write_result(api.imbalance(folder / "t.parquet"), folder / folder.name)
    files.report([folder / folder.name], folder / "page", folder.name)
    assert r"<small>caf\udce9</small>" in (folder / "page/index.html").read_text()
    files.convert(RESOURCES / "alibaba-synthetic", folder / "converted")
    assert read_result(folder / "converted").tables["machines"].size


def test_a_result_can_be_read_where_it_is_being_staged(tmp_path):
    with staged(tmp_path / "out") as stage:
        with locked(stage, is_shared=True):  # what a reader waits for; without a message, it raises instead
            pass
        with pytest.raises(BlockingIOError), locked(stage):  # it is still not taken for a killed command's
            pass

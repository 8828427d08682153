"""`Reader.files` names all that a trace rests on, since the workflow reruns a study only when one of those changes."""

import json
import shutil

import pandas as pd
import pytest
from samples import CHROME, PAJE, PJ_DUMP, vt_documents, write_vt
from support import FIXTURES, write

from trimtab.model.cluster import ClusterTable
from trimtab.model.loads import Loads
from trimtab.model.trace import Tasks
from trimtab.readers.reader import ReadOptions, all_readers
from trimtab.readers.tables.loads_as_tables import loads_as_tables
from trimtab.readers.tables.tasks_as_tables import tasks_as_tables
from trimtab.readers.traces import recognise
from trimtab.workflow.sources import listing

OBJECTS = "object,pe,load\na,0,1\nb,1,2\n"
PES = "pe,speed\n0,1\n1,2\n2,1\n"
TASKS = "resource,start_ms,end_ms\na,0,1\n"
USAGE = "m_1,3600,10,1,,,1,1,1\n"


# Each of these writes a trace into a folder, and returns the path that a user would name.
def charm_folder(folder):
    return shutil.copytree(FIXTURES / "charm/v8_mixed", folder, dirs_exist_ok=True)


def charm_file(folder):
    return charm_folder(folder) / "lb.dat.2"


def vt_folder(folder):
    return write_vt(folder, vt_documents())


def vt_file(folder):
    write(folder / "other_run.0.json", "{}")
    return vt_folder(folder) / "data.1.json"


def loads_folder(folder):
    write(folder / "objects.csv", OBJECTS)
    write(folder / "PEs.tsv", PES.replace(",", "\t"))
    return folder


def loads_converted(folder):
    shutil.copytree(FIXTURES / "format-1/loads", folder, dirs_exist_ok=True)
    summary = json.loads((folder / "summary.json").read_text())
    write(folder / "summary.json", json.dumps(summary | {"unit": "cores"}))
    return folder


def loads_file_beside_its_pes(folder):
    return loads_folder(folder) / "objects.csv"


def tasks_file(folder):
    return write(folder / "run.csv", TASKS)


def tasks_beside_their_messages(folder):
    write(folder / "messages.csv", "sender,receiver,send_ms,receive_ms\na,b,1,2\n")
    return write(folder / "tasks.csv", "resource,start_ms,end_ms\na,0,1\nb,2,3\n")


def tasks_converted(folder):
    return shutil.copytree(FIXTURES / "format-1/tasks", folder, dirs_exist_ok=True)


def paje_file(folder):
    return write(folder / "run.trace", PAJE)


def pj_dump_file(folder):
    return write(folder / "run.csv", PJ_DUMP)


def starvz_folder(folder):
    return write(folder / "paje.worker_state.csv", PJ_DUMP).parent


def chrome_file(folder):
    return write(folder / "rank0.json", CHROME)


def chrome_folder(folder):
    write(folder / "rank1.json", CHROME.replace('"rank": 0', '"rank": 1'))
    return chrome_file(folder).parent


def paraver_folder(folder):
    return shutil.copytree(FIXTURES / "paraver", folder, dirs_exist_ok=True)


def paraver_file(folder):
    return paraver_folder(folder) / "hybrid.prv"


def otf2_folder(folder):
    otf2 = pytest.importorskip("otf2")
    with otf2.writer.open(str(folder), timer_resolution=1000) as trace:
        node = trace.definitions.system_tree_node("node")
        work = trace.definitions.region("work")
        for rank in (0, 1):
            group = trace.definitions.location_group(f"rank {rank}", system_tree_parent=node)
            events = trace.event_writer("thread", group=group)
            events.enter(1, work)
            events.leave(5 + rank, work)
    return folder


def otf2_anchor(folder):
    return otf2_folder(folder) / "traces.otf2"


def alibaba_published(folder):
    write(folder / "machine_meta.csv", "m_1,0,7,1,48,100,USING\n")
    return write(folder / "machine_usage.csv", USAGE).parent


def alibaba_converted(folder):
    return shutil.copytree(FIXTURES / "format-1/alibaba", folder, dirs_exist_ok=True)


def alibaba_with_a_linked_table(folder):
    table = alibaba_converted(folder) / "machine_usage"
    table.symlink_to(table.rename(folder.parent / "larger_disk"))
    return folder


def recording_folder(folder):
    shutil.copytree(FIXTURES / "recording-1/slow-rank", folder / "records/mpi-1")
    return folder


TRACES = {
    "recording": [recording_folder],
    "charm": [charm_folder, charm_file],
    "vt": [vt_folder, vt_file],
    "loads": [loads_folder, loads_converted, loads_file_beside_its_pes],
    "tasks": [tasks_file, tasks_beside_their_messages, tasks_converted],
    "paje": [paje_file],
    "pj_dump": [pj_dump_file, starvz_folder],
    "chrome": [chrome_file, chrome_folder],
    "paraver": [paraver_folder, paraver_file],
    "otf2": [otf2_folder, otf2_anchor],
    "alibaba": [alibaba_published, alibaba_converted, alibaba_with_a_linked_table],
}
MAKERS = [make for makers in TRACES.values() for make in makers]


def content(path, scratch):
    """All that the trace holds, in a form that can be compared."""
    scratch.mkdir()
    trace = recognise(path).read(path, ReadOptions(scratch=lambda: scratch))
    if isinstance(trace, Loads | Tasks):
        result = loads_as_tables(trace) if isinstance(trace, Loads) else tasks_as_tables(trace)
        tables = result.tables
        facts = result.summary
    else:
        times = {
            ClusterTable.BATCH_ATTEMPTS: ["start_s", "end_s"],
            ClusterTable.MACHINE_SAMPLES: ["time_s"],
            ClusterTable.CONTAINER_SAMPLES: ["time_s"],
        }
        tables = {name: trace.rows(name, *trace.span_s, ["machine", *columns]) for name, columns in times.items()}
        tables |= {"machines": trace.machines, "containers": pd.DataFrame(trace.container_log)}
        facts = (trace.tables, trace.span_s, trace.row_count, trace.machine_memory_bytes)
    return {name: table.to_csv() for name, table in tables.items()}, facts, list(trace.notes)


def test_every_reader_has_a_trace_here():
    assert TRACES.keys() == all_readers().keys()


@pytest.mark.parametrize(("name", "make"), [(name, make) for name, makers in TRACES.items() for make in makers])
def test_the_listed_files_alone_give_the_same_trace(name, make, tmp_path):
    original = tmp_path / "original"
    path = make(original)
    unrelated = write(original / "README.md", "How this run was made.")
    reader = recognise(path)
    assert reader.name == name
    assert unrelated not in reader.files(path)
    for file in reader.files(path):
        write(tmp_path / "copy" / file.relative_to(original), file.read_bytes())
    copy = tmp_path / "copy" / path.relative_to(original)
    assert content(copy, tmp_path / "scratch-copy") == content(path, tmp_path / "scratch-original")


# The listing enters no linked folder. A conversion's files are fixed, so it has no added one to notice there.
@pytest.mark.parametrize("make", [make for make in MAKERS if make is not alibaba_with_a_linked_table])
def test_the_workflow_lists_every_file_that_the_reader_does(make, tmp_path):
    folder = tmp_path / "trace"
    path = make(folder)
    listed = {folder / name for name in listing(path, tmp_path / "results")}
    assert set(recognise(path).files(path)) <= listed


@pytest.mark.parametrize(
    ("make", "added"),
    [
        (charm_folder, "lb.dat.4"),
        (vt_folder, "data.2.json"),
        (vt_file, "data.2.json.br"),
        (loads_folder, "comm.csv"),
        (chrome_folder, "rank2.json.gz"),
        (otf2_anchor, "traces/2.evt"),
        (alibaba_published, "batch_instance.tar.gz"),
        (alibaba_converted, "machine_usage/hour=2/part-000002.parquet"),
    ],
)
def test_a_further_rank_phase_or_table_is_listed_without_being_parsed(make, added, tmp_path):
    path = make(tmp_path / "trace")
    reader = recognise(path)
    before = reader.files(path)
    file = write(tmp_path / "trace" / added, "not valid in any format")
    assert sorted(reader.files(path)) == sorted([*before, file])
    assert added in listing(path, tmp_path / "results")


@pytest.mark.parametrize("name", ["charm", "loads", "tasks", "paje", "pj_dump", "chrome", "otf2", "alibaba"])
def test_a_folder_without_the_format_has_no_files(name, tmp_path):
    assert all_readers()[name].files(tmp_path) == []

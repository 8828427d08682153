"""An input of another kind is told what it is, and which command takes it."""

import gzip
import io
import json
import lzma
import sys
import tarfile
import zipfile

import pandas as pd
import pytest
from samples import CHROME, PAJE, PJ_DUMP, vt_documents, write_vt
from support import FIXTURES, RESOURCES, write
from typer.testing import CliRunner
from watched import counts, export

from trimtab import api
from trimtab.cli.main import build_app
from trimtab.config.yaml_text import read_yaml
from trimtab.errors import InputError
from trimtab.storage.results import write_result

TASKS = "resource,start_ms,end_ms\na,0,1\nb,0,2\n"
OBJECTS = "object,pe,load\na,0,1\nb,1,2\n"
COUNTS = "workload,instructions,cycles\nw,5,4\n"
PERF = "4,,cycles,1,100.00,,\n2,,instructions,1,100.00,,\n"
PROMETHEUS = export(*(({"cpi_field": name}, counts(size=5)[name]) for name in ("cycles", "instructions")))


def zipped(**members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return data.getvalue()


def tarred():
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("tasks.csv"))
    return gzip.compress(data.getvalue())


def file(name, content):
    return lambda folder: write(folder / name, content)


def result(folder):
    write_result(api.cpi(write(folder / "counts.csv", COUNTS)), folder / "result")
    return folder / "result"


XLSX = zipped(**{"[Content_Types].xml": "<Types/>", "xl/workbook.xml": "<workbook/>"})
WORKBOOKS = {
    "xlsx": XLSX,
    "ods": zipped(mimetype="application/vnd.oasis.opendocument.spreadsheet"),
    "xls": bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600),
}
FOR_TASKS = ("try `trimtab imbalance`", {"imbalance", "convert"})
FOR_LOADS = ("try `trimtab replay`", {"replay", "balance", "frequency", "convert"})
FOR_COUNTS = ("try `trimtab cpi`", {"cpi"})
FOR_PERF = ("try `trimtab cpi`", {"cpi", "counters"})
# How to make each input, what it is told, and the commands that take it.
INPUTS = {
    "tasks": (file("run.csv", TASKS), *FOR_TASKS),
    "tasks converted": (lambda _: FIXTURES / "format-1/tasks", *FOR_TASKS),
    "paje": (file("run.trace", PAJE), *FOR_TASKS),
    "pj_dump": (file("run.csv", PJ_DUMP), *FOR_TASKS),
    "chrome": (file("run.json", CHROME), *FOR_TASKS),
    "chrome folder": (lambda _: FIXTURES / "causes/uftrace/slow", *FOR_TASKS),
    "otf2": (lambda _: FIXTURES / "causes/eztrace/eztrace_log.otf2", *FOR_TASKS),
    "alibaba": (lambda _: RESOURCES / "alibaba-synthetic", FOR_TASKS[0], FOR_TASKS[1] | FOR_LOADS[1]),
    "objects": (file("run.csv", OBJECTS), *FOR_LOADS),
    "loads converted": (lambda _: FIXTURES / "format-1/loads", *FOR_LOADS),
    "charm": (lambda _: RESOURCES / "stencil3d/lb.dat.0", *FOR_LOADS),
    "charm folder": (lambda _: RESOURCES / "stencil3d", *FOR_LOADS),
    "vt": (lambda folder: write_vt(folder, vt_documents()) / "data.0.json", *FOR_LOADS),
    "vt folder": (lambda folder: write_vt(folder, vt_documents()), *FOR_LOADS),
    "counts": (file("run.csv", COUNTS), *FOR_COUNTS),
    "samples": (file("run.csv", "time_s,cycles,instructions\n1,4,2\n"), *FOR_COUNTS),
    "prometheus": (file("cycles.0.json", PROMETHEUS), *FOR_COUNTS),
    "perf csv": (file("run.csv", PERF), *FOR_PERF),
    "perf text": (lambda _: FIXTURES / "counters/program-output.txt", *FOR_PERF),
    "perf json": (lambda _: FIXTURES / "perf_stat_vm/perf6.1_per_core.json", *FOR_PERF),
    "result": (result, "try `trimtab report`", {"report", "compare"}),
    "summary": (lambda folder: result(folder) / "summary.json", "name the folder", set()),
    "config": (file("study.yaml", "replay:\n  a: {trace: x}\n"), "try `trimtab run --configfile`", {"clean"}),
    "manifest": (file("manifest.json", json.dumps({"format_version": 1})), "try `trimtab verify`", {"verify"}),
    "pes": (file("pes.csv", "pe,speed\n0,1\n"), "with its table of objects", set()),
    "comm": (file("comm.csv", "src_object,dst_object,bytes\na,b,1\n"), "with its table of objects", set()),
    "messages": (file("m.csv", "sender,receiver,send_ms,receive_ms\na,b,1,2\n"), "with its table of tasks", set()),
    "perf.data": (file("perf.data", b"PERFILE2" + b"\xff" * 50), "count with `perf stat`", set()),
    "zip": (file("run.zip", zipped(**{"tasks.csv": TASKS})), "unpack it", set()),
    "tar": (file("run.tar.gz", tarred()), "unpack it", set()),
    "workbook": (file("run.xlsx", XLSX), "save the sheet as CSV", set()),
}
COMMANDS = {
    "imbalance": ["--out", "out"],
    "replay": ["--out", "out"],
    "balance": ["--strategy", "greedy", "--out", "out"],
    "frequency": ["--reference-ghz", "2", "--stall-share", "0.5", "--out", "out"],
    "cpi": ["--out", "out"],
    "counters": [],
    "convert": ["--out", "out"],
    "report": ["--out", "out"],
    "compare": ["other", "--out", "out"],
    "verify": [],
    "clean": ["--dry-run"],
}
# Where a converted trace is no result, `compare` says that it takes those of imbalance and cpi.
TOLD_BY_THE_STUDY = {("compare", "tasks converted"), ("compare", "loads converted")}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_input_against_every_command(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = build_app(command)
    before = [command, "--configfile"] if command == "clean" else [command]
    for name, (make, advice, takers) in INPUTS.items():
        if command in takers or (command, name) in TOLD_BY_THE_STUDY:
            continue
        done = CliRunner().invoke(app, [*before, str(make(tmp_path / name)), *COMMANDS[command]])
        assert isinstance(done.exception, InputError), (name, done.output)
        assert advice in str(done.exception), name
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("study", "text", "advice"),
    [(api.imbalance, COUNTS, "study cpi"), (api.replay, TASKS, "study imbalance"), (api.cpi, OBJECTS, "study replay")],
)
def test_a_data_frame_of_another_kind(study, text, advice):
    with pytest.raises(InputError, match=advice):
        study(pd.read_csv(io.StringIO(text)))


def test_the_cluster_study_names_the_one_that_takes_the_trace():
    with pytest.raises(InputError, match="try `trimtab replay`"):
        api.run("cluster", trace=RESOURCES / "stencil3d")


@pytest.mark.parametrize("name", ["run.csv", "run.json", "run.parquet", "run.yaml", "run.csv.gz", "run"])
@pytest.mark.parametrize("workbook", WORKBOOKS)
def test_a_workbook_under_any_name(workbook, name, tmp_path):
    path = write(tmp_path / name, WORKBOOKS[workbook])
    for read in (api.read_tasks, api.read_loads, api.read_counts, read_yaml):
        with pytest.raises(InputError, match="save the sheet as CSV"):
            read(path)


@pytest.mark.parametrize("name", ["pes.xlsx", "pes.csv", "comm.ods"])
def test_a_workbook_among_a_folders_tables_is_not_passed_over(name, tmp_path):
    write(tmp_path / "objects.csv", OBJECTS)
    write(tmp_path / name, XLSX)
    with pytest.raises(InputError, match=f"{name}: this is .* workbook"):
        api.read_loads(tmp_path)
    write(tmp_path / f"{name[:-4].rstrip('.')}.csv", "pe,src_object,dst_object,bytes\n0,a,b,1\n1,a,b,1\n")
    assert len(api.read_loads(tmp_path)["objects"]) == 2


def test_a_workbook_that_is_xml(tmp_path):
    with pytest.raises(InputError, match="this is a spreadsheet's workbook"):
        api.read_tasks(write(tmp_path / "run.fods", '<?xml version="1.0"?>\n<office:document/>\n'))


def test_a_workbook_as_the_roster(tmp_path):
    with pytest.raises(InputError, match="save the sheet as CSV"):
        api.imbalance(write(tmp_path / "run.csv", TASKS), roster=write(tmp_path / "roster.xlsx", XLSX))


def test_a_table_of_two_kinds_serves_both_and_keeps_its_own_errors(tmp_path):
    header = "resource,start_ms,end_ms,object,pe,load\n"
    path = write(tmp_path / "both.csv", header + "r,0,1,a,0,1\n")
    assert len(api.read_tasks(path)) == len(api.read_loads(path)["objects"]) == 1
    with pytest.raises(InputError, match="line 2: load is 'x'"):
        api.read_loads(write(path, header + "r,0,1,a,0,x\n"))


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--configfile", "run.xlsx"], "save the sheet as CSV"),
        (["--cores", "1", "--configfile=run.csv"], "try `trimtab imbalance`"),
        (["run.csv"], "try `trimtab imbalance`"),
        (["study.yaml"], "try `trimtab run --configfile`"),
    ],
)
def test_the_workflow_is_not_started_on_a_wrong_file(arguments, advice, tmp_path, monkeypatch):
    for name in ("tasks", "workbook", "config"):
        make, _, _ = INPUTS[name]
        make(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["trimtab", "run", *arguments])
    assert advice in str(CliRunner().invoke(build_app("run"), sys.argv[1:]).exception)
    assert not (tmp_path / ".snakemake").exists()


NOT_READ = "not one of those that trimtab reads"
INSTANCES = "ins_1,M1,j_1,1,Terminated,200000,200100,m_1,1,1,100,100,0.1,0.1\n"
PLANS = "M1,1,j_1,1,Terminated,200000,200100,100,0.1\n"
UNREAD = {
    "report.sqlite": (b"SQLite format 3\0\x10\0\x01\x01" + b"\0\xfe" * 40, f"SQLite database.*{NOT_READ}"),
    "run.pftrace": (b"\n\x8f\x01\x18\x02\xff" * 20, f"a binary file.*{NOT_READ}"),
    "caliper.json": (json.dumps({"data": [[0, 1.5]], "columns": ["mpi.rank", "time"]}), NOT_READ),
    "api.json": (json.dumps({"status": "ok", "result": [{"metric": "time"}]}), NOT_READ),
    "log.jsonl": ('{"step": 1}\n{"step": 2}\n', NOT_READ),
    "tasks.csv.xz": (lzma.compress(TASKS.encode()), "xz compressed.*unpack it"),
    "wide.csv": (TASKS.encode("utf-16"), "save it as UTF-8"),
    "lb_example.json": (json.dumps(vt_documents()[0]), "name the run's files data.0.json"),
    "sample.csv": (INSTANCES, "name the file batch_instance.csv$"),
    "plans.csv.gz": (gzip.compress(PLANS.encode()), "name the file batch_task.csv.gz$"),
    "usage.csv": ("m_1,10,5,6,,,1,1,2\n", "name the file machine_usage.csv$"),
}


@pytest.mark.parametrize("name", UNREAD)
def test_a_file_that_no_reader_takes_is_told_why(name, tmp_path):
    content, advice = UNREAD[name]
    for read in (api.read_tasks, api.read_loads, api.cpi):
        with pytest.raises(InputError, match=advice):
            read(write(tmp_path / name, content))


def test_the_advice_on_a_folder_of_alibabas_tables_can_be_followed(tmp_path):
    plans = write(tmp_path / "plans.csv", PLANS)
    with pytest.raises(InputError, match=r"plans.csv is Alibaba's table .* name the file batch_task.csv"):
        api.imbalance(tmp_path)
    plans.rename(tmp_path / "batch_task.csv")
    with pytest.raises(InputError, match=f"^{tmp_path}: no usable row of batch_instance.* add one of those tables"):
        api.imbalance(tmp_path)
    write(tmp_path / "batch_instance.csv", INSTANCES)
    assert api.imbalance(tmp_path).tables["resources"].shape[0] == 1

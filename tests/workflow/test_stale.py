"""Each number comes from the inputs that it names, and no file of the user's is lost."""

import json
import os
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support import contents, needs, study, trimtab, write

from trimtab.workflow.bundle import SNAKEFILE

pytestmark = pytest.mark.slow
TABLES = "results/imbalance/a"


def tasks(end):
    return f"resource,start_ms,end_ms\nslow,0,{end}\nfast,0,1\n"


def busiest_ms(folder, name="a"):
    return pd.read_csv(folder / f"results/imbalance/{name}/resources.csv")["busy_ms"].max()


def jobs(done):
    return re.findall(r"^(?:local)?rule (\w+):", done.stdout + done.stderr, re.MULTILINE)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write(folder / "a.csv", tasks(4))
    write(folder / "b/tasks.csv", tasks(5))
    trimtab("run", cwd=study(folder, imbalance={"a": {"trace": "a.csv"}, "b": {"trace": "b"}}))
    return folder


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study")


def test_a_trace_with_an_older_time_reruns_what_depends_on_it_and_no_more(folder):
    os.utime(folder / "b/tasks.csv")
    assert jobs(trimtab("run", "--full-log", cwd=folder)) == []
    os.utime(write(folder / "older.csv", tasks(7)), (0, 0))
    (folder / "older.csv").rename(folder / "a.csv")
    assert "input a.csv: changed" in trimtab("verify", cwd=folder, status=1).stdout
    assert jobs(trimtab("run", "--full-log", cwd=folder)) == ["analyse_imbalance", "chapter", "manifest", "page", "all"]
    assert busiest_ms(folder) == 7
    assert "Everything matches" in trimtab("verify", cwd=folder).stdout


def test_verify_covers_the_page_the_latex_and_added_files_and_a_run_mends_the_outputs(folder):
    before = contents(folder / "results/report")
    for name in ("report/numbers.tex", "report/index.html", "figures/imbalance/a/table-task-kinds.tex"):
        write(folder / "results" / name, "edited")
    write(folder / "b/rank-2.csv", "")
    write(folder / "results/paper/old/old.pdf", "")
    assert sorted(trimtab("verify", cwd=folder, status=1).stdout.splitlines()) == [
        "input b/rank-2.csv: added",
        "output results/figures/imbalance/a/table-task-kinds.tex: changed",
        "output results/paper/old/old.pdf: not in the manifest, so it is added or left over",
        "output results/report/index.html: changed",
        "output results/report/numbers.tex: changed",
    ]
    trimtab("run", cwd=folder)
    assert contents(folder / "results/report") == before


def test_a_manifest_of_release_1_never_listed_the_report_so_that_is_not_added(folder):
    manifest = json.loads((folder / "results/manifest.json").read_text())
    old = {key: manifest[key] for key in ("config", "versions", "inputs", "records")}
    old["outputs"] = {name: checksum for name, checksum in manifest["outputs"].items() if "/report/" not in name}
    write(folder / "old.json", json.dumps(old))
    assert "does not cover the page" in trimtab("verify", "old.json", cwd=folder).stderr


def test_a_target_that_writes_no_page_points_to_none(folder):
    write(folder / "a.csv", tasks(7))
    for arguments in (["imbalance"], ["--dry-run"]):
        assert "The report is" not in trimtab("run", *arguments, cwd=folder).stderr


def test_a_dry_run_changes_nothing_that_a_later_run_sees(folder):
    def times():
        return {file: file.stat().st_mtime_ns for file in (folder / "results").rglob("*")}

    before = times()
    write(folder / "a.csv", tasks(7))
    planned = jobs(trimtab("run", "-n", cwd=folder))
    assert planned == ["analyse_imbalance", "chapter", "manifest", "page", "all"]
    plain = [sys.executable, "-m", "snakemake", "--snakefile", SNAKEFILE]
    assert jobs(subprocess.run([*plain, "-n"], cwd=folder, capture_output=True, text=True, check=True)) == planned
    write(folder / "a.csv", tasks(4))
    assert times() == before
    assert jobs(trimtab("run", "--full-log", cwd=folder)) == []


def test_a_removed_study_is_named_and_one_command_clears_it(folder):
    study(folder, imbalance={"a": {"trace": "a.csv"}})
    write(folder / "results/imbalance/b/notes.txt", "mine")
    write(folder / "results/imbalance/b/kinds.csv", "edited")
    assert "no longer asks for results/figures/imbalance/b, results/imbalance/b" in trimtab("run", cwd=folder).stderr
    before = contents(folder / "results")
    assert "Would remove results/imbalance/b" in trimtab("clean", "--dry-run", cwd=folder).stdout
    assert contents(folder / "results") == before
    assert "but not results/imbalance/b/notes.txt" in trimtab("clean", cwd=folder).stdout
    left = [name for name in contents(folder / "results") if re.search(r"/b\b", name)]
    assert left == ["imbalance/b/kinds.csv", "imbalance/b/notes.txt"]
    assert "no longer asks" not in trimtab("run", cwd=folder).stderr


def test_a_users_file_among_the_results_stops_the_job_that_would_delete_it(folder):
    mine = write(folder / "results/figures/imbalance/a/annotated.png", "mine")
    trimtab("run", cwd=folder)
    write(folder / "a.csv", tasks(7))
    assert "annotated.png: trimtab did not write this" in trimtab("run", cwd=folder, status=2).stderr
    assert mine.exists()


def test_a_trace_that_grows_while_its_job_runs_is_read_again_and_an_edited_plug_in_reruns(tmp_path):
    write(tmp_path / "loads.csv", "object,pe,load\na,0,1\nb,0,1\nc,1,1\n")
    plug_in = """
from pathlib import Path

def stay(problem):
    if "d,1" not in Path("loads.csv").read_text():
        with open("loads.csv", "a") as trace:
            trace.write("d,1,8\\n")
    return problem.home
"""
    write(tmp_path / "mine.py", plug_in)
    study(tmp_path, balance={"a": {"trace": "loads.csv", "strategy": "mine.py:stay"}})
    for code, max_load in ((plug_in, 9), (plug_in.replace("problem.home", "[0, 0, 0, 1]"), 8)):
        write(tmp_path / "mine.py", code)
        os.utime(tmp_path / "mine.py", (0, 0))
        trimtab("run", "results/balance/a", cwd=tmp_path)
        assert pd.read_csv(tmp_path / "results/balance/a/summary.csv")["max_load"].to_list() == [max_load]


def test_config_text_stays_text(tmp_path):
    folder = tmp_path / "{study}"
    write(folder / "run{1}.csv", tasks(4))
    figure = {"kind": "busy-by-resource", "data": "imbalance/{x}", "labels": {"title": "{input} $(id)"}}
    study(folder, title=r"\emph{trim}", imbalance={"{x}": {"trace": "run{1}.csv"}}, figures={"{f}": figure})
    trimtab("run", cwd=folder)
    page = (folder / "results/report/index.html").read_text()
    assert r"<title>\emph{trim}</title>" in page
    assert list(json.loads((folder / "results/manifest.json").read_text())["inputs"]) == ["run{1}.csv"]


def test_a_study_that_is_compared_with_itself_is_an_error(tmp_path):
    write(tmp_path / "a.csv", tasks(4))
    study(tmp_path, imbalance={"a": {"trace": "a.csv"}}, compare={"c": ["a", "a"]})
    assert "two or more different" in trimtab("run", cwd=tmp_path, status=2).stderr


@needs("cc")
def test_a_program_is_measured_once_it_is_built_and_again_when_it_is_rebuilt(tmp_path):
    def build(seconds):
        write(tmp_path / "program", f"#!/bin/sh\necho '{{\"elapsed_s\": {seconds}}}'\n").chmod(0o755)

    def seconds(name):
        return pd.read_csv(tmp_path / f"results/cpi/{name}/runs.csv")["elapsed_s"].to_list()

    settings = {"workloads": [], "commands": {"p": {"run": ["./program"]}}, "repeats": 1, "frequencies": "none"}
    study(tmp_path, cpi={"before": settings})
    assert "./program does not exist" in trimtab("run", cwd=tmp_path, status=1).stderr.splitlines()[-1]
    build(1)
    trimtab("run", cwd=tmp_path)
    [measurement] = json.loads((tmp_path / "results/manifest.json").read_text())["measurements"]
    origin = f"measured on {measurement['host']} on {measurement['day']}"
    assert origin in trimtab("run", cwd=tmp_path).stderr

    build(2)
    assert "program ./program: not the one that cpi/before measured" in trimtab("verify", cwd=tmp_path, status=1).stdout
    assert "./program here is another" in trimtab("run", "regenerate", cwd=tmp_path).stderr
    assert seconds("before") == [1]
    trimtab("run", cwd=study(tmp_path, cpi={"before": settings | {"build": measurement["build"]}, "after": settings}))
    assert (seconds("before"), seconds("after")) == ([1], [2])
    provenance = (tmp_path / "results/report/index.html").read_text().partition('<section id="provenance"')[2]
    assert origin in provenance.partition("<details")[0]  # not folded away


MODULE = """
from trimtab.workflow import SNAKEFILE

module trimtab:
    snakefile: str(SNAKEFILE)
    config: {"clocks": {"host": None}}
    prefix: "perf"

use rule * from trimtab as trimtab_*

rule paper:
    input: rules.trimtab_regenerate.input
"""


@pytest.mark.parametrize("targets", [["trimtab_regenerate"], ["paper"], ["trimtab_clocks", "trimtab_regenerate"]])
def test_regenerate_never_measures_as_a_module(targets, tmp_path):
    write(tmp_path / "Snakefile", MODULE)
    command = [sys.executable, "-m", "snakemake", "--cores", "1", *targets]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "measuring is off" in done.stdout, done.stderr
    assert not (tmp_path / "measurements").exists()

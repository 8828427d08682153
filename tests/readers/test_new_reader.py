"""A reader that is added by the steps of CONTRIBUTING.md alone works in every command."""

import os
import shutil

import pandas as pd
import pytest
from support import ROOT, trimtab, write

READER = '''\
"""A toy format: the line TOY, and then a resource, a start and an end on each line."""

import pandas as pd

from trimtab.model.trace import Tasks
from trimtab.readers.reader import Reader
from trimtab.readers.tables.source import Frame
from trimtab.readers.tables.tasks import read_tasks_table
from trimtab.storage.files import head_of_text, only_file


def is_toy(path):
    return path.is_file() and head_of_text(path).startswith(b"TOY")


def read_toy(path, options):
    rows = pd.read_csv(path, skiprows=1, sep=" ", names=["resource", "start_ms", "end_ms"])
    return read_tasks_table(Frame(str(path), rows))


READER = Reader("toy", Tasks, recognises=is_toy, files=only_file, read=read_toy)
'''
TRACE = "TOY\na 0 1\nb 0 3\n"


@pytest.fixture(scope="module")
def package_with_toy(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    shutil.copytree(ROOT / "src/trimtab", source / "trimtab")
    write(source / "trimtab/readers/toy.py", READER)
    return source


@pytest.fixture
def run(package_with_toy, tmp_path):
    """Run a command of the copy, in a folder that holds run.toy."""
    write(tmp_path / "run.toy", TRACE)
    environment = os.environ | {"PYTHONPATH": str(package_with_toy)}
    return lambda *arguments, status=0: trimtab(*arguments, status=status, cwd=tmp_path, env=environment)


def test_a_study_recognises_it(run, tmp_path):
    run("imbalance", "run.toy", "--out", "out")
    assert pd.read_csv(tmp_path / "out/resources.csv").set_index("resource")["busy_ms"].to_dict() == {"a": 1, "b": 3}


def test_it_is_converted_when_asked_for_by_name(run, tmp_path):
    run("convert", "run.toy", "--format", "toy", "--out", "out")
    assert pd.read_csv(tmp_path / "out/tasks.csv")["end_ms"].to_list() == [1, 3]


@pytest.mark.parametrize("command", ["replay", "cpi"])
def test_the_wrong_command_names_the_right_one(command, run):
    message = run(command, "run.toy", "--out", "out", status=2).stderr
    assert "this is a trace in the toy format" in message
    assert "try `trimtab imbalance`" in message


@pytest.mark.parametrize(
    ("flag", "value", "takers"), [("time-unit", "ms", "paje and pj_dump"), ("machine-memory-bytes", 1, "alibaba")]
)
def test_an_option_of_another_format_is_refused(flag, value, takers, run):
    message = run("convert", "run.toy", f"--{flag}", value, "--out", "out", status=2).stderr
    assert f"the option {flag} applies to {takers} traces only, and this is toy" in message

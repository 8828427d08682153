"""Studies whose trace is a pattern."""

import pytest
from support import write

from trimtab.errors import InputError
from trimtab.report.paper.data import typed_parts
from trimtab.workflow.sources import load_config

FILES = ["t/s-16-1.paje.gz", "t/s-4-1.paje.gz", "t/s-4-2.paje.gz", "t/.s-4-3.paje.gz", "t/notes.txt", "t/{odd}.csv"]


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in FILES:
        write(tmp_path / name, "")
    return lambda text: load_config([write(tmp_path / "config.yaml", text)], {})[0]


def test_each_match_is_a_study_with_the_options_and_its_parts(load):
    config = load(
        "Imbalance: {run: {Trace: 't/s-{ranks}-{seed}.paje.gz', step_ms: 5}}\ncompare: {a: [run], b: {runs: run}}\n"
        "tables: {t: {data: imbalance/run, columns: run_ms}}"
    )
    names = ["run-4-1", "run-4-2", "run-16-1"]
    assert list(config.imbalance) == config.compare["a"].runs == config.compare["b"].runs == names
    assert config.imbalance["run-16-1"].trace == "t/s-16-1.paje.gz"
    assert config.imbalance["run-16-1"].step_ms == 5
    assert config.members(config.tables["t"])[1].parts == {"ranks": "4", "seed": "2"}


def test_a_star_names_each_study_after_its_file(load):
    assert list(load("replay: {run: {trace: 't/*.paje.gz'}}").replay) == ["s-4-1", "s-4-2", "s-16-1"]


def test_a_path_that_exists_is_no_pattern(load):
    assert list(load("imbalance: {run: {trace: 't/{odd}.csv'}}").imbalance) == ["run"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("imbalance: {run: {trace: 't/x-{n}.paje'}}", "imbalance.run.trace: .* matches nothing"),
        ("imbalance: {run: {trace: 't/*.gz'}, s-4-1: {trace: t/notes.txt}}", "named s-4-1, like another study"),
        ("imbalance: {r: {trace: 't/*.gz'}}\nfigures: {f: {kind: task-timeline, data: imbalance/r}}", "one result"),
    ],
)
def test_a_pattern_that_cannot_be_used_is_an_error(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_parts_are_numbers_only_where_that_keeps_them_apart():
    parts = [{"n": "4", "id": "01", "mode": "a"}, {"n": "16", "id": "1", "mode": "2"}]
    assert typed_parts(parts) == [{"n": 4, "id": "01", "mode": "a"}, {"n": 16, "id": "1", "mode": "2"}]

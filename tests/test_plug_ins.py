"""A user's own balancer: from a file, an entry point or a callable."""

import json
import os
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from support import RESOURCES, trimtab, write

from trimtab import api
from trimtab.execute import Places, execute
from trimtab.studies import study_named

OBJECTS = pd.DataFrame(
    {
        "phase": np.repeat([0, 1, 2], 4),
        "object": list("abcd") * 3,
        "pe": [0, 0, 0, 1] * 3,
        "load": [4.0, 3.0, 2.0, 1.0] * 3,
        "migratable": [True, True, True, False] * 3,
    }
)
ROUND_ROBIN = """\
import numpy

def round_robin(problem):
    return numpy.arange(len(problem.load)) % problem.pe_count
"""


def round_robin(problem):
    return np.arange(len(problem.load)) % problem.pe_count


def shifted(problem, by):
    return np.where(problem.migratable, (problem.home + by) % problem.pe_count, problem.home)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the trace and mine.py in it."""
    write(tmp_path / "trace/objects.csv", OBJECTS.to_csv(index=False))
    write(tmp_path / "mine.py", ROUND_ROBIN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


def install(folder, entry_points):
    """As pip leaves a package, in a folder for PYTHONPATH."""
    write(folder / "site/their_package.py", ROUND_ROBIN)
    write(folder / "site/their_package-1.dist-info/METADATA", "Name: their-package\nVersion: 1\n")
    write(folder / "site/their_package-1.dist-info/entry_points.txt", f"[trimtab.balancers]\n{entry_points}\n")
    return folder / "site"


def test_a_file_an_entry_point_and_a_callable_are_scored_alike(folder):
    site = install(folder, "theirs = their_package:round_robin")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *sys.path])}
    trimtab("balance", "trace", "--strategy", "mine.py:round_robin", "--out", "file")
    done = trimtab("balance", "trace", "--strategy", "theirs", "--out", "point", env=environment)
    told = done.stdout
    assert "Use this placement by theirs" in told
    assert "the busiest processor's load, summed over 3 phases (time steps), from 27.0 to 18.0" in told
    assert json.loads((folder / "file/summary.json").read_text())["strategy"] == "round_robin"

    called = api.balance(OBJECTS, round_robin).tables["summary"]
    for summary in (called, pd.read_csv("file/summary.csv"), pd.read_csv("point/summary.csv")):
        assert summary["max_load"].to_list() == [6, 6, 6]  # 4 + 2, against 3 + 1
        assert summary["migrations"].to_list() == [1, 1, 1]


def test_it_stands_beside_ours_in_every_table_and_figure(folder):
    result = api.replay("trace", strategies=["trim", "mine.py:round_robin"], periods=[1, 2])
    for name, table in result.tables.items():
        if name != "persistence":  # which is about the trace alone
            assert {"trim", "round_robin"} <= set(table["series" if name == "frontier" else "strategy"]), name

    from matplotlib.figure import Figure
    from matplotlib.text import Text

    balanced = api.balance("trace", "mine.py:round_robin")
    for one in (result, balanced):
        for name, kind in study_named(one.study).figures().items():
            figure = Figure()
            kind.draw(figure, kind.rows(one), one)
            assert any("round_robin" in text.get_text() for text in figure.findobj(Text)), name


def test_it_can_replay_the_cluster_trace():
    window = {"start_s": 172_800, "end_s": 173_400, "window_s": 120}
    result = api.replay(RESOURCES / "alibaba-synthetic", strategies=partial(shifted, by=1), causal_only=True, **window)
    assert result.tables["totals"].set_index("strategy")["migrations"]["shifted"] > 0


def test_the_report_command_needs_only_the_result(folder):
    trimtab("replay", "trace", "--strategy", "mine.py:round_robin", "--out", "result")
    (folder / "mine.py").unlink()
    trimtab("report", "result", "--out", "report")
    [page] = (folder / "report").glob("*.html")
    assert "Use round_robin every phase" in page.read_text()


def test_it_is_told_the_problem_and_cannot_damage_it():
    seen = []

    def vandal(problem):
        seen.append((problem.load.tolist(), problem.migratable.tolist(), problem.pe_count, problem.max_moves))
        problem.load[:] = 0
        problem.home[0] = 1
        return problem.home

    row = api.balance(OBJECTS, vandal, phase=0, max_moves="50%").tables["summary"].iloc[0]
    assert seen == [([4, 3, 2, 1], [True, True, True, False], 2, 2)]
    assert (row["max_load_before"], row["max_load"], row["migrations"]) == (9, 5, 1)


def test_a_broken_budget_is_noted():
    assert (
        "round_robin broke its budget of moves in 3 of 3 phases."
        in api.balance(OBJECTS, round_robin, max_moves=0).notes
    )


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([0, 1], "a PE for each of the 4 objects, but its answer has length 2"),
        (None, "but gave None"),
        ({0: 1}, "but gave {0: 1}"),
        ([[0], [0, 1]], "but gave [[0], [0, 1]]"),
        ([[0, 0], [0, 1]], "but gave an array of shape (2, 2)"),
        ([0, 0.5, 0, 1], "it must return whole numbers"),
        ([0, np.nan, 0, 1], "it must return whole numbers"),
        (list("0001"), "it must return whole numbers"),
        ([0, 2, 0, 1], "it put object 1 on PE 2, out of the range 0 to 1"),
        ([-1, 0, 0, 1], "it put object 0 on PE -1, out of the range"),
        ([0, 0, 0, 0], "it moved object 3, which is pinned"),
    ],
)
def test_a_wrong_answer_is_named(answer, message):
    def wrong(problem):
        return answer

    with pytest.raises(api.InputError, match=r"^phase 0: wrong cannot run: ") as raised:
        api.replay(OBJECTS, strategies=wrong)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(p):\n  return g()\ndef g():\n  1 / 0", "f cannot run: it raised ZeroDivisionError (mine.py, line 4)"),
        ("import sys\ndef f(p):\n  sys.exit(0)", "f cannot run: it raised SystemExit (mine.py, line 3)"),
        ("def f(:", "SyntaxError: invalid syntax (mine.py, line 1)"),
        ("import not_installed", "ModuleNotFoundError (mine.py, line 1)"),
        ("f = 3", "mine.py has no function named f"),
    ],
)
def test_a_failure_is_named(folder, source, message):
    write(folder / "mine.py", source)
    with pytest.raises(api.InputError) as raised:
        api.balance("trace", "mine.py:f")
    assert message in str(raised.value)


def test_the_command_gives_one_message_and_writes_nothing(folder):
    write(folder / "mine.py", "def faulty(problem):\n    raise KeyError('x')")
    done = trimtab("replay", "trace", "--strategy", "mine.py:faulty", "--out", "out", status=2)
    assert done.stderr == "trimtab: phase 0: faulty cannot run: it raised KeyError (mine.py, line 2): 'x'\n"
    assert not (folder / "out").exists()


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ("gone", r"the balancer gone \(no_such_package:f\) cannot be loaded: it raised ModuleNotFoundError: No module"),
        ("module", r"the balancer module \(their_package\) is not a function"),
        ("typo", "choose from auto, .*, gone, module, or name your own as FILE.py:FUNCTION"),
        ("absent.py:f", "absent.py: no such file"),
    ],
)
def test_one_that_cannot_be_found_is_named(folder, strategy, message):
    sys.path.append(str(install(folder, "gone = no_such_package:f\nmodule = their_package")))
    with pytest.raises(api.InputError, match=message):
        api.balance("trace", strategy)


def test_variants_of_one_function_need_names():
    variants = {f"by-{by}": partial(shifted, by=by) for by in (0, 1)}
    totals = api.replay(OBJECTS, strategies=["none", variants], causal_only=True).tables["totals"]
    assert totals[["strategy", "migrations"]].to_numpy().tolist() == [["none", 0], ["by-0", 0], ["by-1", 6]]
    with pytest.raises(api.InputError, match="there is another strategy named shifted"):
        api.replay(OBJECTS, strategies=list(variants.values()))
    with pytest.raises(api.InputError, match="there is another strategy named trim"):
        api.replay(OBJECTS, strategies={"trim": round_robin})


def test_an_edit_takes_effect_at_once(folder):
    for pe, max_load in ((0, 9), (1, 5)):
        write(folder / "mine.py", f"def f(problem): return [{pe}, 0, 0, 1]")
        assert api.balance("trace", "mine.py:f").tables["summary"]["max_load"][0] == max_load


def test_its_file_and_the_neighbours_that_it_imports_count_as_inputs(folder):
    write(folder / "lib/neighbour_of_mine.py", ROUND_ROBIN)
    write(folder / "lib/mine.py", "def f(p):\n  import neighbour_of_mine as n\n  return n.round_robin(p)")
    study = study_named("balance")
    read = []
    execute(study, study.options(trace="trace", strategy="lib/mine.py:f"), Places(before_reading=read.extend))
    assert {path.name for path in read} == {"objects.csv", "mine.py", "neighbour_of_mine.py"}

"""A study that is added by the steps of CONTRIBUTING.md, and no other edit, works everywhere."""

import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from support import ROOT, study, trimtab, write

pytestmark = pytest.mark.slow
FILES = {
    "__init__.py": '"""Add up the load of each phase."""',
    "options.py": """
from trimtab.support.options import Traced


class TotalLoad(Traced):
    scale_by: float = 1.0
    "The factor for each load."
""",
    "study.py": """
from trimtab.studies.needs import LoadsTrace
from trimtab.studies.study import Study
from trimtab.studies.total_load.options import TotalLoad

STUDY = Study(
    name="total_load",
    options=TotalLoad,
    needs=lambda options: {"trace": LoadsTrace(options.trace, options.format)},
    description="Traces to add up, by name.",
    rule="add_up_loads",
    target="replay",
    order=80,
)
""",
    "run.py": """
import pandas as pd

from trimtab.model.result import Result


def run(options, trace):
    rows = [{"phase": phase.id, "load": options.scale_by * phase.load.sum()} for phase in trace]
    return Result("total_load", {"totals": pd.DataFrame(rows)})
""",
    "findings.py": """
from trimtab.report.section import Findings


def findings(result):
    total = f"{result.tables['totals']['load'].sum():g}"
    return Findings("Total load", [f"The loads add up to {total}."], numbers={"total": total})
""",
    "figures/load_by_phase.py": """
"The sum of the loads in each phase."

from trimtab.report.figures import parts
from trimtab.report.figures.kind import FigureKind


def draw(figure, rows, result):
    parts.panel(figure).plot(rows["phase"], rows["load"])


KIND = FigureKind(lambda result: result.tables["totals"], draw, order=1)
""",
}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy of the project with the study added."""
    copy = tmp_path_factory.mktemp("checkout")
    for folder in ("src", "workflow", "config", "profiles"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("*.nbi", "*.nbc"))
    shutil.copy(ROOT / "Snakefile", copy)
    for name, text in FILES.items():
        write(copy / "src/trimtab/studies/total_load" / name, text)
    environment = os.environ | {"PYTHONPATH": str(copy / "src")}
    subprocess.run([sys.executable, "-m", "trimtab.config.reference"], cwd=copy, env=environment, check=True)
    return copy


@pytest.fixture
def folder(checkout, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(checkout / "src"))
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "objects.csv", "phase,object,pe,load\n0,a,0,1\n0,b,1,2\n1,a,0,4\n")
    return tmp_path


def test_it_is_in_the_config_reference(checkout):
    assert "| `total_load` |  | Traces to add up, by name. |" in (checkout / "config/README.md").read_text()


def test_it_is_a_command(folder):
    assert "Add up the load of each phase." in trimtab("--help").stdout
    assert trimtab("total_load", "objects.csv", "--scale-by", 2, "--out", "out").stdout == "The loads add up to 14.\n"
    assert pd.read_csv("out/totals.csv")["load"].to_list() == [6, 8]


def test_it_runs_in_the_workflow_and_reaches_the_page(folder):
    figures = {"loads": {"kind": "load-by-phase", "data": "total_load/my_trace"}}
    study(folder, total_load={"my_trace": {"trace": "objects.csv"}}, figures=figures)
    assert "The loads add up to 7." in trimtab("run", "replay").stdout
    trimtab("run")
    page = (folder / "results/report/index.html").read_text()
    assert "The loads add up to 7." in page
    assert "The sum of the loads in each phase." in page
    assert (folder / "results/paper/loads/loads.pdf").exists()
    assert "Everything matches" in trimtab("verify").stdout

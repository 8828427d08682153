"""The example paper, from its config to its pages."""

import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
import yaml
from browser import in_a_browser
from support import ROOT, contents, needs, study, trimtab, write

from trimtab.workflow.archive.manifest import read_manifest
from trimtab.workflow.archive.verify import differences
from trimtab.workflow.freshness.code import job_digest
from trimtab.workflow.freshness.provenance import Ledger
from trimtab.workflow.graph import jobs_of
from trimtab.workflow.jobs import Request
from trimtab.workflow.layout import Layout
from trimtab.workflow.sources import load_config
from trimtab.workflow.steps import paper


def config_here():
    return load_config([], {})[0]


def typeset():
    for _ in range(2):
        subprocess.run(["pdflatex", "-halt-on-error", "paper"], check=True, capture_output=True)
    log = Path("paper.log").read_text(errors="replace")
    assert "Overfull" not in log
    assert "undefined" not in log


@pytest.mark.slow
@needs("lmp", "mpicc.openmpi", "pdflatex", "pdftotext")
def test_the_paper_on_lammps(tmp_path, monkeypatch):
    made = shutil.ignore_patterns("results", "measurements", ".*")
    monkeypatch.chdir(shutil.copytree(ROOT / "examples/lammps", tmp_path / "paper", ignore=made))
    config = yaml.safe_load(Path("config/config.yaml").read_text())
    config["experiments"]["slab"]["repeats"] = 2
    config["experiments"]["slab"]["scan"] |= {"ranks": [1, 4], "width": [4], "steps": [20]}
    trimtab("run", cwd=study(Path(), **config))
    typeset()

    variants = pd.read_csv("results/experiments/slab/variants.csv").set_index(["ranks", "balance"])
    fullest = (variants["most_atoms"] / variants["atoms"])[4]
    assert fullest.to_dict() == pytest.approx({"none": 12 / 28, "shift": 1 / 4}, abs=0.02)  # the slab is 28 cells long
    text = " ".join(subprocess.check_output(["pdftotext", "paper.pdf", "-"], text=True).split())
    assert f"holds {variants['most_atoms'][4, 'none']:.0f} atoms without it" in text


@pytest.mark.slow
@needs("pdflatex", "pdfinfo")
def test_the_example_paper(tmp_path, monkeypatch):
    folder = tmp_path / "paper"
    shutil.copytree(ROOT / "examples/paper", folder, ignore=shutil.ignore_patterns("results", ".snakemake"))
    monkeypatch.chdir(folder)
    script = "import neighbour\nopen('data/baseline.txt').close()\ndef draw(results, figure):\n    figure.subplots()\n"
    write(folder / "figures/mine.py", script)
    config = folder / "config/config.yaml"
    scripted = "figures:\n  mine: {kind: script, script: 'figures/mine.py:draw', data: imbalance/run}\n"
    write(config, config.read_text().replace("figures:\n", scripted))
    write(folder / "data/baseline.txt", "1")
    write(folder / "figures/neighbour.py", "")
    trimtab("run", cwd=folder)

    typeset()
    assert subprocess.check_output(["pdfinfo", "paper.pdf"], text=True).split("Pages:")[1].split()[0] == "2"

    # Rank 0 has 4 ms more than the 640 ms that the ranks share, and the noise is 0.5 ms on average.
    balance = pd.read_csv("results/tables/scaling/scaling.csv").set_index("ranks")["load_balance"]
    planted = {ranks: (644 / ranks + 0.5) / (640 / ranks + 4.5) for ranks in (4, 16, 64)}
    assert balance.to_dict() == pytest.approx(planted, abs=0.01)

    manifest = read_manifest(folder / "results/manifest.json")
    assert {name for name in manifest.inputs if not name.startswith(("traces/", "resources/"))} == {
        "figures/mine.py",
        "figures/neighbour.py",
        "data/baseline.txt",
    }
    assert {"results/tables/scaling/scaling.tex", "results/paper/excess-work/excess-work.pdf"} <= set(manifest.outputs)
    page = (folder / "results/report/index.html").read_text()
    assert "Files: scaling.tex" in page
    assert (page.count("<section"), "6 of 6 traces:</b> rank-0 holds up the run" in page) == (4, True)
    assert "<code>time_unit:</code>" in page
    assert "--time-unit" not in page
    assert "Files: balance-by-ranks.pdf" in page

    for width in (375, 1280) if shutil.which("chromium") else ():
        seen = in_a_browser(folder / "results/report/index.html", width, tmp_path)
        assert (seen["height"] < 6000, seen["overflow"]) == (True, 0)

    layout = Layout(folder)
    for job in jobs_of(config_here(), layout).values():
        if job.step in ("paper_figure", "paper_table"):
            before = contents(job.output)
            shutil.rmtree(job.output)
            request = Request(job=job, job_digest=job_digest(job), layout=layout)
            getattr(paper, job.step)(request, Ledger(request))
            assert contents(job.output) == before

    assert not list(differences(manifest, config_here()))
    shutil.copy("traces/scale-4-1.paje.gz", "traces/scale-4-3.paje.gz")
    assert any("imbalance.run-4-3" in line for line in differences(manifest, config_here()))

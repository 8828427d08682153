"""The example, run once as a user runs it, and then what must hold of its folder."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import surface
from support import RELEASE_1, ROOT, contents, needs, trimtab

pytestmark = [needs("cc"), pytest.mark.slow]


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example") / "a study's folder"
    for name in ("config", "resources"):
        shutil.copytree(ROOT / name, folder / name)
    done = trimtab(
        "run",
        cwd=folder,
        env=os.environ | {"TRIMTAB_STATE_DIR": str(folder.parent), "TRIMTAB_SYSFS": str(folder.parent)},
    )
    (folder.parent / "console").write_text(done.stderr + done.stdout)
    return folder


def test_the_console_has_progress_the_findings_and_the_page_in_60_lines(example):
    console = (example.parent / "console").read_text()
    assert len(console.splitlines()) <= 60
    for words in ("[##########]", "rank-1 holds up the run", "The report is results/report/index.html."):
        assert words in console


def test_the_report_answers_each_study(example):
    page = (example / "results/report/index.html").read_text()
    findings = " ".join(re.findall(r'<p class="answer">(.*?)</p>', page, re.DOTALL))
    for words in (
        "level=",
        "cycles CPI",
        "times intervals",
        "with no balancing",
        "In this model",
        "holds up the run",
        "Synthetic data",
    ):
        assert words in findings
    assert (example / "results/paper/frontier/frontier.pdf").exists()


def test_every_table_of_release_1_starts_with_its_columns(example):
    now = surface.columns(example)
    for table, header in RELEASE_1["columns"].items():
        assert f"{now[table]},".startswith(f"{header},"), table


def test_a_second_run_does_nothing_and_so_does_plain_snakemake(example):
    assert "Nothing to be done" in trimtab("run", cwd=example).stderr
    plain = subprocess.run(
        [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile"], cwd=example, capture_output=True, text=True
    )
    assert "Nothing to be done" in plain.stderr


def test_editing_the_library_reruns_the_analysis_and_no_measurement(example, tmp_path):
    for name in ("src", "workflow", "profiles"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "Snakefile", tmp_path)
    with (tmp_path / "src/trimtab/measure/running/campaign.py").open("a") as module:
        module.write("# edited\n")
    planned = trimtab("run", "--dry-run", cwd=example, env=os.environ | {"PYTHONPATH": str(tmp_path / "src")}).stdout
    rules = set(re.findall(r"^rule (\w+):", planned, re.MULTILINE))
    assert {"analyse_cpi", "replay_trace", "page"} <= rules
    assert "measure" not in rules


def test_snakemakes_own_report_has_our_captions(example, tmp_path):
    trimtab("run", "--report", tmp_path / "report.html", cwd=example)
    assert "migration (move of an object) buys" in (tmp_path / "report.html").read_text()


def test_elsewhere_and_without_tools_every_byte_is_regenerated(example, tmp_path):
    for name in ("config", "resources", "measurements"):
        shutil.copytree(example / name, tmp_path / name)
    (tmp_path / "bin").mkdir()
    for name in ("bash", "tee", "which"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    trimtab("run", "regenerate", cwd=tmp_path, env=os.environ | {"PATH": str(tmp_path / "bin")})
    theirs, ours = (
        {name: data for name, data in contents(folder / "results").items() if not name.startswith("logs/")}
        for folder in (example, tmp_path)
    )
    assert [name for name in theirs | ours if ours.get(name) != theirs.get(name)] == []
    assert contents(tmp_path / "measurements") == contents(example / "measurements")

    assert "Everything matches" in trimtab("verify", example / "results/manifest.json", cwd=tmp_path).stdout
    (tmp_path / "resources/stencil3d/lb.dat.3").write_text("")
    for record in list((tmp_path / "measurements").rglob("run-00001-1.json")):
        record.unlink()
    assert (
        "raw record is missing" in trimtab("run", "regenerate", "--until", "analyse_cpi", cwd=tmp_path, status=2).stderr
    )
    config = tmp_path / "config/config.yaml"
    config.write_text(config.read_text().replace("stall_share: 0.5", "stall_share: 0.6"))
    told = trimtab("verify", cwd=tmp_path, status=1).stdout
    for line in (
        "config frequency.stencil3d.stall_share: was 0.5, is 0.6",
        "lb.dat.3: changed",
        "run-00001-1.json: missing",
    ):
        assert line in told


def test_the_manifest_names_seeds_and_hosts(example):
    manifest = json.loads((example / "results/manifest.json").read_text())
    assert manifest["seeds"] == {"experiments/gzip": 0, "cpi/this-host": 0}
    assert len(manifest["hosts"]) == 3

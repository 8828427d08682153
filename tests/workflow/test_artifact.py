"""A reviewer measures again from the archive, and is told whether that bears out what was published."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from support import needs, study, trimtab, write

from trimtab.analysis.stats.means import Mean
from trimtab.config.root import Config
from trimtab.measure.running.outputs import Outputs
from trimtab.workflow.archive.bearing_out import judged
from trimtab.workflow.archive.credentials import looks_like_a_credential
from trimtab.workflow.archive.estimates import Estimates, Figure, Winner
from trimtab.workflow.archive.manifest import Manifest, read_manifest
from trimtab.workflow.archive.other_versions import rounded_checksums, what_still_matches
from trimtab.workflow.archive.scrubbing import hosts_in_a_list
from trimtab.workflow.archive.verify import differences, verdict_on
from trimtab.workflow.graph import jobs_of
from trimtab.workflow.layout import Layout
from trimtab.workflow.sources import load_config


def estimates(runs, measure="elapsed_s", **winners):
    figures = {}
    for number, values in enumerate(runs):
        value, low, high, _ = Mean.of(np.array(values, float)).estimate
        ends = {"low": low, "high": high, "half_width": high - value} if len(values) > 1 else {}
        figures[f"v{number}"] = Figure(value=value, runs=len(values), **ends)
    return Estimates(measures={measure: figures}, winners=winners)


def measured(random, factors, repeats=5):
    means = np.arange(1, len(factors) + 1) * factors
    return estimates(means[:, None] * random.lognormal(0, 0.05, (len(factors), repeats)))


def share_borne_out(factors, is_same_machine, trials, repeats=5):
    random = np.random.default_rng(0)
    pairs = [[measured(random, own, repeats) for own in (np.ones(len(factors)), factors)] for _ in range(trials)]
    return np.mean([judged(*pair, is_same_machine, 0.05).is_borne_out for pair in pairs])


def test_an_honest_rerun_of_many_variants_passes_and_a_real_change_fails():
    same, one_slower = np.ones(20), np.r_[1.5, np.ones(19)]
    assert share_borne_out(same, True, 100) >= 0.92
    assert share_borne_out(3 * same, False, 100) >= 0.92
    assert share_borne_out(one_slower, True, 10) == 0
    assert share_borne_out(3 * one_slower, False, 10) == 0
    assert share_borne_out(1.15 * same, True, 10, repeats=3) <= 0.2  # too little to show in any one variant


def test_another_machine_is_judged_by_its_ratios_and_only_the_odd_variant_is_named():
    random = np.random.default_rng(1)
    old = measured(random, np.ones(4))
    slower = measured(random, np.full(4, 2))
    assert "in the ratios" in judged(old, slower, False, 0.05).lines[0]
    here = judged(old, slower, True, 0.05)
    assert not here.is_borne_out
    assert "The ratios between variants hold." in here.lines
    lines = judged(old, measured(random, np.array([2, 2, 6, 2])), False, 0.05).lines
    [odd] = lines[lines.index("The ratios between variants differ:") + 1 :]
    assert odd.startswith("v2: elapsed_s was")


@pytest.mark.parametrize(
    ("old", "new", "is_same_machine", "said"),
    [
        ([[1], [2]], [[1], [2]], True, "cannot tell, since v0 and v1 had no repeats"),
        ([[1, 1.01, 1.02]], [[2, 2.01, 2.02]], False, "cannot tell, since this is another machine"),
        ([[1, 1]], [[0, 0]], False, "v0: elapsed_s was 1, is 0"),
        ([[1, 2], [1, 2]], [[1, 2]], True, "v1: no valid run has elapsed_s now"),
        ([[-1, -1.01, -1.02], [0, 0, 0]], [[1, 1.01, 1.02], [0, 0, 0]], False, "do not bear out"),
    ],
)
def test_what_is_not_borne_out_says_why(old, new, is_same_machine, said):
    judgement = judged(estimates(old), estimates(new), is_same_machine, 0.05)
    assert not judgement.is_borne_out
    assert said in "\n".join(judgement.lines)


def test_another_best_variant_fails_only_if_both_leads_are_shown():
    def judgement(best, is_shown):
        old, new = (estimates([[1, 2]], mode=Winner(best=b, is_shown=s)) for b, s in (("a", True), (best, is_shown)))
        return judged(old, new, True, 0.05)

    assert judgement("a", False).lines[-1] == "The best variant is the same: a."
    assert judgement("b", False).is_borne_out
    assert not judgement("b", True).is_borne_out


def test_other_versions_may_change_last_digits_and_figures_but_no_number(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["same.csv", "last.csv", "other.csv", "figure.svg"]
    for name in names:
        write(Path(name), "a,0.30000000000000004,1e999,1.0e999\n")
    outputs, rounded = dict.fromkeys(names, ""), rounded_checksums(names, Path())
    published = Manifest(config={}, versions={}, inputs={}, records={}, outputs=outputs, rounded=rounded)
    write(Path("last.csv"), "a,0.3,1e999,1.0e999\n")
    write(Path("other.csv"), "a,0.300001,1e999,1.0e999\n")
    explained, sentence = what_still_matches(published, names[1:])
    assert explained == {"last.csv", "figure.svg"}
    assert "the numbers in 2 of the 3 tables are equal" in sentence


def test_a_credential_is_told_from_a_source(tmp_path):
    def is_one(name, text="two words\n"):
        return looks_like_a_credential(write(tmp_path / name, text))

    assert all(map(is_one, [".env", ".netrc", "tls/server.key", "db_password.txt", ".aws/config", "id_ed25519"]))
    assert is_one("login", "hunter2\n")
    (tmp_path / "harmless").symlink_to(tmp_path / ".netrc")
    assert looks_like_a_credential(tmp_path / "harmless")
    assert not any(map(is_one, ["token.h", "tokenizer.json", "secret_sharing.c", "in.lj", "Makefile"]))
    assert not any(is_one("value", text) for text in ("v1.22.3\n", "1000000\n", '{"size":100}'))


def test_a_kept_text_loses_its_secrets_and_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "CANARY_inherited")
    write(tmp_path / "out/log", b"key=name\r\n\xff CANARY_inherited")
    write(tmp_path / "out/data", b"\0CANARY_inherited")
    assert Outputs(["log", "data"], tmp_path / "out", tmp_path).keep_in(tmp_path / "kept") == ""
    assert (tmp_path / "kept/outputs/log").read_bytes() == b"key=name\r\n\xff MASKED"
    assert (tmp_path / "kept/outputs/data").read_bytes() == b"\0CANARY_inherited"


def test_every_node_of_a_slurm_job_is_known_by_name():
    assert hosts_in_a_list("a,g[09-10,12],r[1-2]n[3,4]") == ["a", "g09", "g10", "g12", "r1n3", "r1n4", "r2n3", "r2n4"]


@pytest.mark.slow
@needs("cc", "taskset")
def test_a_reviewer_builds_and_measures_again_from_the_archive(tmp_path, monkeypatch):
    experiment = {
        "build": ["src/make.sh", "{flag}"],
        "build_apart": True,
        "inputs": ["src"],
        "run": ["src/app", str(tmp_path / "weather")],
        "scan": {"flag": [1, 2]},
        "repeats": 2,
        "metrics": {"value": r"value (\S+)"},
        "outputs": ["out.txt"],
    }
    author = study(tmp_path / "author", experiments={"e": experiment})
    write(author / "src/make.sh", '#!/bin/sh\nsed "s/FLAG/$1/" src/app.in >src/app\nchmod +x src/app\n').chmod(0o755)
    write(author / "src/app.in", '#!/bin/sh\necho value $(cat data/FLAG)$(cat "$1") | tee out.txt\n')
    write(author / "src/large", "x y\n" * 1000)
    for name, text in {"data/1": "1", "data/2": "2", "data/unread": "3", "../weather": "0"}.items():
        write(author / name, text)
    trimtab("run", cwd=author)
    assert "since it is large: src/large" in trimtab("pack", "--max-input-mb", 0.001, cwd=author).stderr
    with tarfile.open(author / "artifact.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path / "artifact")
    sources = sorted(str(file) for folder in ("src", "data", ".trimtab") for file in Path(folder).rglob("*"))
    assert sources == ["data/1", "data/2", "src/app.in", "src/make.sh"]
    assert "trimtab run remeasure" in Path("README.md").read_text()

    write(tmp_path / "weather", "5")
    trimtab("run", "remeasure")
    told = trimtab("verify", "published.json", status=1).stdout.splitlines()
    assert told[:3] == [
        "experiments/e was measured again: the new results do not bear out the old.",
        "  flag=1: value was 10, is 15",
        "  flag=2: value was 20, is 25",
    ]
    config, _ = load_config([], {})
    latest = read_manifest(Path("results/manifest.json"))
    agreeing = read_manifest(Path("published.json")).model_copy(update={"experiments": latest.experiments})
    agreeing.config["experiments"]["e"]["series"] = "earlier"
    agreeing.versions["numpy"] = "1.0"
    shutil.rmtree(agreeing.measurements[0].records)
    assert verdict_on(agreeing, config).holds
    write(Path("results/experiments/e/runs.csv"), "edited")
    write(Path("data/1"), "7")
    found = verdict_on(agreeing, config).differences
    assert {"source data/1: changed", "output results/experiments/e/runs.csv: changed"} <= set(found)

    monkeypatch.chdir(author)
    write(Path("src/app.in"), "another program")
    manifest = json.loads(Path("results/manifest.json").read_text())
    assert "input src/app.in: not the one" in "".join(differences(Manifest(**manifest), config))
    manifest["config"]["experiments"]["e"]["keep_build"] = manifest["measurements"][0]["build"]
    pinned = Config.checked(manifest["config"], "config")
    assert list(differences(Manifest(**manifest), pinned)) == []
    assert "build" not in {job.step for job in jobs_of(pinned, Layout(Path.cwd())).values()}

"""Installed, as a module, from a download, and under Slurm."""

import functools
import hashlib
import http.server
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import pandas as pd
import pytest
from support import (
    QUICK_CPI,
    QUICK_SLURM,
    RESOURCES,
    ROOT,
    TRIMTAB,
    contents,
    in_slurm,
    needs,
    needs_slurm,
    study,
    trimtab,
    write,
)

pytestmark = pytest.mark.slow
UV = Path(sys.executable).with_name("uv")
COUNTS = "workload,instructions,cycles,requested_ghz\nw,10,10,1\nw,10,20,2\n"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-6000:]
    return done.stdout + done.stderr


def follow_the_tutorial(folder, environment):
    folder.mkdir()
    variables = {**os.environ, "PATH": f"{environment / 'bin'}:{os.defpath}"}
    for language, code in re.findall(r"^```(sh|yaml)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(), re.M | re.S):
        if language == "yaml":
            write(folder / "config/config.yaml", code)
        else:
            run("bash", "-ec", code, cwd=folder, env=variables)
    assert len(pd.read_csv(folder / "results/experiments/sum/runs.csv")) == 40
    for file in ("results/paper/rate/rate.pdf", "results/tables/rates/rates.tex"):
        assert (folder / "review" / file).read_bytes() == (folder / file).read_bytes()


@pytest.mark.skipif(not UV.exists(), reason="needs the uv that scripts/setup installs")
@needs("git", "cc")
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_it_works_in_another_folder(source, tmp_path):
    repository, environment = tmp_path / "repository", tmp_path / "an environment"
    shutil.copytree(
        ROOT, repository, ignore=shutil.ignore_patterns(".*", "results", "measurements", "tests", "__pycache__")
    )
    # The dependencies and the build backend are borrowed from this environment; trimtab is not.
    run(sys.executable, "-m", "venv", "--without-pip", environment)
    write(next(environment.glob("lib/*/site-packages")) / "borrowed.pth", sysconfig.get_path("purelib"))
    options = ["--offline", "--no-build-isolation", "--python", environment / "bin/python"]
    if source == "wheel":
        run(UV, "build", "--wheel", *options, cwd=repository)
        wanted = next(repository.glob("dist/*.whl"))
    else:
        run(
            "sh",
            "-c",
            "git init -q && git add . && git -c user.name=test -c user.email=test@example.org commit -qm test",
            cwd=repository,
        )
        wanted, options = f"trimtab @ git+{repository.as_uri()}", options[1:]
    run(UV, "pip", "install", "--no-deps", "--no-cache", *options, wanted)
    shutil.rmtree(repository)

    command, folder = environment / "bin/trimtab", tmp_path / "study"
    run(command, "init", folder)
    assert "rule measure:" in run(command, "run", "--dry-run", cwd=folder)
    planned = run(command, "run", "--dry-run", "--profile", "profiles/slurm", cwd=tmp_path)
    assert all(words in planned for words in ("runs the example", "bundle/resources/stencil3d", "a path with a space"))
    if source == "wheel":
        follow_the_tutorial(tmp_path / "tutorial", environment)
        run(command, "init", "--example", tmp_path / "example")
        planned = run(environment / "bin/python", "-m", "snakemake", "--dry-run", "replay", cwd=tmp_path / "example")
        assert ", resources/stencil3d" in planned
        write(folder / "counts.csv", COUNTS)
        run(
            command,
            "run",
            cwd=study(folder, clocks={"host": {"frequencies": "none"}}, cpi={"mine": {"counts": "counts.csv"}}),
        )
        assert "times intervals" in (folder / "results/report/index.html").read_text()


def test_another_workflow_uses_ours_as_a_module(tmp_path):
    write(tmp_path / "counts.csv", COUNTS)
    snakefile = """
from trimtab.workflow import SNAKEFILE

module trimtab:
    snakefile: str(SNAKEFILE)
    config: {"cpi": {"mine": {"counts": "counts.csv"}}}
    prefix: "perf"

use rule * from trimtab as trimtab_*
"""
    write(tmp_path / "Snakefile", snakefile)
    run(sys.executable, "-m", "snakemake", "--cores", 2, "trimtab_all", cwd=tmp_path)
    page = (tmp_path / "perf/results/report/index.html").read_text()
    assert "The slope (0 if cycles CPI ignores the clock, 1 if it rises in step) is 1.00." in page


@pytest.fixture
def served():
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=RESOURCES)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield lambda name: {
            "url": f"http://127.0.0.1:{server.server_port}/{name}",
            "sha256": hashlib.sha256((RESOURCES / name).read_bytes()).hexdigest(),
        }
        server.shutdown()


def test_traces_by_url_and_time_ranges_as_separate_jobs(served, tmp_path):
    tables = [served(f"alibaba-synthetic/{name}.csv.gz") for name in ("batch_instance", "machine_usage")]
    cluster = {"trace": tables, "end_s": 174_000, "window_s": 300, "split_s": 600, "replay": {"strategies": ["greedy"]}}
    study(tmp_path, imbalance={"a <b>/$c": {"trace": served("cholesky/tasks.csv")}}, alibaba={"real": cluster})
    log = trimtab("run", "--full-log", "imbalance", "results/alibaba-replay/real", cwd=tmp_path).stderr
    assert log.count("localrule cluster_load_in_range:") == log.count("localrule balance_cluster_range:") == 2
    assert len(pd.read_csv(next(tmp_path.glob("results/imbalance/a-b-c-*/resources.csv")))) == 4
    assert pd.read_csv(tmp_path / "results/alibaba-replay/real/known_loads.csv")["phase"].to_list() == [
        576,
        577,
        578,
        579,
    ]

    study(tmp_path, imbalance={"a": {"trace": served("cholesky/tasks.csv") | {"sha256": "0" * 64}}})
    assert "does not match the sha256" in trimtab("run", cwd=tmp_path, status=2).stderr


@needs_slurm
@pytest.mark.skipif(" " in sys.executable, reason="Snakemake does not quote the interpreter's path in job scripts")
def test_slurm_gives_the_same_tables_as_a_local_run(tmp_path):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    # The measuring job must sit in the batch step, from where it can ask srun for a frequency.
    step = 'test -z "$SLURM_STEP_ID" && srun --overlap --ntasks=1 --cpu-freq=2000000-2000000:performance echo pinned'
    if shutil.which("mpirun.openmpi"):
        step += " && mpirun.openmpi --allow-run-as-root -n 1 true"
    config = {
        "cpi": {
            "node": QUICK_CPI
            | {
                "commands": {"step": {"run": ["sh", "-c", step]}},
                "frequencies": "none",
                "nodes": {"small": {"partition": "main", "constraint": "toy"}},
            }
        },
        "replay": {"run": {"trace": str(RESOURCES / "stencil3d"), "strategies": ["greedy-refine"]}},
    }
    targets, remote, local = (
        ["results/cpi/node", "results/replay/run"],
        study(tmp_path / "on slurm", **config),
        study(tmp_path / "local", **config),
    )
    defaults = ["--default-resources", "slurm_partition=spare", "slurm_extra='--nice=7'"]
    cluster = in_slurm(tmp_path / "jobs.txt")
    run(*cluster, *TRIMTAB, "run", *targets, "--profile", "profiles/slurm", *QUICK_SLURM, *defaults, cwd=remote)
    jobs = (tmp_path / "jobs.txt").read_text().splitlines()
    [measurement] = [job for job in jobs if "Partition=spare" not in job]
    assert all(words in measurement for words in ("OverSubscribe=NO", "Features=toy", "mem=8000M"))
    assert ["Nice=7" in job for job in jobs] == [True] * 3
    assert any(b'"stdout": "pinned' in record for record in contents(remote / "measurements").values())

    shutil.copytree(remote / "measurements", local / "measurements")
    trimtab("run", *targets, cwd=local)
    for target in targets:
        assert contents(remote / target) == contents(local / target)


@needs_slurm
@needs("mpicc.openmpi", "mpicc.mpich")
@pytest.mark.skipif(" " in sys.executable, reason="Snakemake does not quote the interpreter's path in job scripts")
def test_an_experiment_on_two_nodes_names_the_slow_rank_and_its_node(tmp_path):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    experiment = {
        "build": ["sh", "-c", "mpicc.mpich last_rank.c -o mpich && mpicc.openmpi last_rank.c -o openmpi"],
        "run": ["./{mpi}", "{out}/node.txt"],
        "ranks": "{np}",
        "nodes": 2,
        "scan": {"np": [2, 4], "mpi": ["mpich", "openmpi"]},
        "exclude": [{"np": 2, "mpi": "openmpi"}, {"np": 4, "mpi": "mpich"}],
        "repeats": 1,
        "outputs": ["node.txt"],
        "record": True,
    }
    folder = study(tmp_path / "on slurm", experiments={"e": experiment})
    shutil.copy(ROOT / "tests/fixtures/experiments/last_rank.c", folder)
    write(folder / "steps.txt", "10")
    receipts = [f"results/receipts/experiments/e/default-np-{ranks}.json" for ranks in (2, 4)]
    twice = ["sh", "-c", '"$@" && "$@"', "sh", *TRIMTAB, "run", *receipts, "--profile", "profiles/slurm", *QUICK_SLURM]
    run(*in_slurm(tmp_path / "jobs.txt"), *twice, cwd=folder)
    sizes = re.findall(r"NumNodes=(\d+) .*NumTasks=(\d+)", (tmp_path / "jobs.txt").read_text())
    assert sorted(sizes) == [("1", "1"), ("2", "2"), ("2", "4")]  # the first is the build
    assert [file.read_text() for file in folder.glob("measurements/**/node.txt")] == ["node-b"] * 2

    trimtab("run", "regenerate", cwd=folder)
    runs = pd.read_csv(folder / "results/experiments/e/runs.csv")
    assert runs[["ranks_seen", "cause_rank"]].to_numpy().tolist() == [[2, "Rank 1"], [4, "Rank 3"]]
    assert (runs["cpu_s"] >= 0.5).all()
    assert (runs["max_rss_bytes"] >= 200 << 20).all()
    page = (folder / "results/report/index.html").read_text()
    assert all(
        words in page for words in ("Rank 1 on node node-b", "Rank 3 on node node-b", "node-a,node-b under Slurm")
    )
    trimtab("verify", cwd=folder)
    write(folder / "steps.txt", "11")  # only a rank names it
    assert "steps.txt" in trimtab("verify", cwd=folder, status=1).stdout

"""The commands, files and columns that users' scripts depend on."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from support import FIXTURES, RESOURCES, trimtab, write

STENCIL, CHOLESKY = RESOURCES / "stencil3d", RESOURCES / "cholesky/tasks.csv"


def assert_columns(folder, **leading):
    for name, columns in leading.items():
        assert f"{(folder / f'{name}.csv').read_text().splitlines()[0]},".startswith(f"{columns},")


def test_balance(tmp_path):
    trimtab("balance", STENCIL, "--strategy", "greedy-refine", "--phase", 3, "--max-moves", "20%", "--out", tmp_path)
    summary = "phase,max_load_before,max_load,migrations,load_bound,migrations_bound,within_budget,reached_load"
    assert_columns(tmp_path, mapping="phase,object,pe", summary=summary, candidates="phase,rank,max_load,migrations")
    assert len(pd.read_csv(tmp_path / "candidates.csv")) == 225
    assert ",true,true," in (tmp_path / "summary.csv").read_text()


def test_replay(tmp_path):
    done = trimtab(
        "replay",
        STENCIL,
        "--strategy",
        "recorded",
        "--strategy",
        "trim",
        "--period",
        4,
        "--max-moves",
        7,
        "--migration-cost",
        0.002,
        "--out",
        tmp_path,
    )
    assert_columns(tmp_path, phases="strategy,phase,max_load,mean_load,migrations")
    assert pd.read_csv(tmp_path / "phases.csv").query("migrations > 0")["phase"].to_list() == [4, 8, 12]
    assert done.stdout.startswith("Use trim every 4 phases (time steps), moving at most 7 objects each time")


def test_imbalance(tmp_path):
    trimtab("imbalance", CHOLESKY, "--step", 50, "--model", "power", "--power-task", "trsm", "--out", tmp_path)
    metrics = "model,step,ip,it,std,avg,pi,abe_ms,nmabe_ms"
    assert_columns(tmp_path, utilization="step,resource,utilization", metrics=metrics, resources="resource,busy_ms")
    assert set(pd.read_csv(tmp_path / "metrics.csv")["model"]) == {"power"}


def test_alibaba_published_or_converted(tmp_path):
    trimtab("convert", RESOURCES / "alibaba-synthetic", "--out", tmp_path / "converted")
    assert {"rows", "excluded", "core_seconds", "format_version"} <= json.loads(
        (tmp_path / "converted/summary.json").read_text()
    ).keys()
    for name, trace in (("a", tmp_path / "converted"), ("b", RESOURCES / "alibaba-synthetic")):
        trimtab("imbalance", trace, "--step", 600_000, "--failure-domain", 1, "--out", tmp_path / name)
    assert (tmp_path / "a/metrics.csv").read_text() == (tmp_path / "b/metrics.csv").read_text()
    assert len(pd.read_csv(tmp_path / "a/resources.csv")) == 8


def test_counters_and_cpi(tmp_path):
    printed = trimtab("counters", FIXTURES / "perf_stat_vm/perf6.1_per_socket.csv").stdout
    assert printed == "time_s,scope,cycles,ref_cycles,instructions,running_pct,cpi,ref_cpi\n,S0,,,,,,\n"
    counts = write(
        tmp_path / "counts.csv", "workload,threads,instructions,cycles,requested_ghz\nw,007,10,10,1\nw,007,10,20,2\n"
    )
    trimtab("cpi", counts, "--out", tmp_path / "out")
    assert_columns(
        tmp_path / "out",
        slopes="workload,threads,cpi_slope,ref_cpi_slope",
        runs="workload,threads,instructions,cycles,requested_ghz",
    )
    assert (tmp_path / "out/slopes.csv").read_text().splitlines()[1].startswith("w,007,1,,")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["balance", STENCIL, "--strategy", "best"], "unknown strategy 'best'"),
        (["balance", STENCIL, "--strategy", "trim", "--phase", 99], "no phase 99"),
        (["replay", STENCIL, "--max-moves", "-3"], "must be a whole number"),
        (["replay", CHOLESKY], "try `trimtab imbalance`"),
        (["imbalance", "nowhere.csv"], "nowhere.csv: no such file"),
        (["imbalance", CHOLESKY, "--step", 0], "greater than 0"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_no_output(arguments, message, tmp_path):
    [line] = trimtab(*arguments, "--out", tmp_path / "out", status=2).stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_init_never_overwrites(tmp_path):
    trimtab("init", tmp_path)
    assert "exists already" in trimtab("init", tmp_path, status=2).stderr


def test_init_adds_only_what_a_folder_lacks(tmp_path):
    config = write(tmp_path / "older/config/config.yaml", "mine")
    trimtab("init", tmp_path / "older")
    assert config.read_text() == "mine"
    assert (tmp_path / "older/Snakefile").exists()

    theirs = [write(tmp_path / "other" / name, "mine") for name in ("workflow/Snakefile", "resources/README.md")]
    trimtab("init", "--example", tmp_path / "other")
    assert [file.read_text() for file in theirs] == ["mine", "mine"]
    assert sorted(path.name for path in (tmp_path / "other").iterdir()) == ["config", "resources", "workflow"]
    assert (tmp_path / "other/resources/cholesky/tasks.csv").exists()


def test_help_loads_no_heavy_library():
    code = "import sys, trimtab.cli.main; print({'numpy', 'pydantic', 'snakemake'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

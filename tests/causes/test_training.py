"""Real training runs: PyTorch's own wrappers on CPUs with their reruns, and published traces of GPUs."""

import gzip
import json
from functools import cache

import pytest
from ranked_runs import analysed, headline
from support import FIXTURES, shared


@cache
def recorded(name):
    return analysed(f"training/{name}")


@pytest.mark.parametrize(
    ("job", "cause", "limit", "rank", "stage"),
    [
        ("fsdp", "rank2", "rank", "rank2", None),
        ("tp", "rank2", "rank", "rank2", None),
        ("tp", "loader1", "rank", "rank1", None),
        ("function", "rank2", "rank", "rank2", None),
        ("gpipe-4x1", "stage0", "rank", "rank0", 0),
        ("1f1b-3x2", "rank3", "rank", "rank3", 1),
        ("1f1b-3x2", "stage2", "stage", None, 2),
        ("1f1b-3x2", "pause0", "rank", "rank0", 0),
        ("interleaved-2x2", "stage1", "stage", None, 1),
    ],
)
def test_a_planted_cause_is_named_with_the_gain_of_its_rerun(job, cause, limit, rank, stage):
    slow, rerun = recorded(f"{job}-{cause}").summary, recorded(job).summary
    assert (slow["limit"], slow["cause"]["rank"], slow["cause"]["stage"]) == (limit, rank, stage)
    assert slow["cause"]["gain_ms"] == pytest.approx(slow["run_ms"] - rerun["run_ms"], rel=0.1)


@pytest.mark.parametrize("job", ["fsdp", "tp", "function", "gpipe-4x1", "1f1b-3x2", "interleaved-2x2"])
def test_a_control_has_no_cause(job):
    summary = recorded(job).summary
    assert (summary["limit"], summary["cause"], summary["doubts"]) == ("bubble" if "-" in job else "none", None, [])


def test_the_bubble_is_that_of_the_schedule():
    summary = recorded("1f1b-3x2").summary
    assert summary["pipeline"]["bubble_ms"] / summary["run_ms"] == pytest.approx((3 - 1) / (4 + 3 - 1), abs=0.03)


def test_uneven_sequences_blame_no_stage():
    result = recorded("1f1b-3x2-lengths")
    assert (result.summary["limit"], result.summary["stragglers"]) == ("uneven_work", [])
    assert "microbatches differ in length" in headline(result)


def test_a_light_stage_is_uneven_work_and_not_the_bubble():
    summary = recorded("1f1b-3x2-light1").summary
    assert (summary["limit"], sorted(summary["light_ranks"])) == ("uneven_work", ["rank2", "rank3"])


def test_a_part_of_a_step_blames_no_stage():
    summary = analysed("training/1f1b-3x2", from_ms=1180, to_ms=1228).summary
    assert (summary["limit"], summary["cause"]) == ("unknown", None)


@pytest.mark.parametrize("skew_ms", [-20, 3, 100])
@pytest.mark.parametrize(("job", "cause"), [("gpipe-4x1", "stage0"), ("1f1b-3x2", "rank3")])
def test_clocks_that_differ_make_the_gain_vaguer_and_no_other(job, cause, skew_ms, tmp_path):
    for rank, path in enumerate(sorted((FIXTURES / f"causes/training/{job}-{cause}").iterdir())):
        trace = json.loads(gzip.decompress(path.read_bytes()))
        trace["baseTimeNanoseconds"] += 1_000_000 * skew_ms * (rank >= 2)
        (tmp_path / path.stem).write_text(json.dumps(trace))
    found, true = analysed(tmp_path).summary["cause"], recorded(f"{job}-{cause}").summary["cause"]
    assert found is None or 0.9 * found["gain_low_ms"] <= true["gain_ms"] <= 1.1 * found["gain_high_ms"]
    assert found is None or found["rank"] in (true["rank"], None)


def test_the_map_has_each_workers_place():
    stages = recorded("1f1b-3x2-rank3").tables["stages"].set_index("rank")
    assert stages[["stage", "replica"]].to_numpy().tolist() == [[0, 0], [0, 1], [1, 0], [1, 1], [2, 0], [2, 1]]
    assert stages["relative_work"].idxmax() == "rank3"
    assert stages.loc["rank3", "stage_slowdown"] == stages["stage_slowdown"].max() > 1.2


def test_one_rank_has_steps_too():
    steps = analysed("pytorch/slow/rank2.json.gz").tables["steps"]
    assert steps["data_loading_ms"].sum() == pytest.approx(2456, abs=1)


def test_a_published_pipeline_has_its_heavy_last_stage():
    result = analysed(shared("gpu/timeline-ST.json.gz"))
    summary = result.summary
    assert (summary["limit"], summary["cause"]["stage"]) == ("stage", 3)
    assert summary["run_ms"] / 32 == pytest.approx(2214, abs=1)
    assert summary["slowdown"] == pytest.approx(1.179, rel=0.05)
    assert headline(result).startswith("Stage 3, the last, holds up the pipeline")


def test_its_ideal_twin_has_only_the_bubble():
    summary = analysed(shared("gpu/ideal-timeline-ST.json.gz")).summary
    assert (summary["limit"], summary["cause"], summary["stragglers"]) == ("bubble", None, [])
    assert summary["slowdown"] == pytest.approx(1, abs=0.001)


def test_published_gpus_are_split_as_hta_splits_them():
    gpus = analysed(shared("gpu/two-of-128-ranks")).tables["gpus"]
    assert gpus["compute_ms"].to_list() == pytest.approx([210, 272], rel=0.03)
    assert (gpus["communication_ms"] + gpus["copy_ms"]).to_list() == pytest.approx([337, 308], rel=0.03)
    assert (gpus["host_wait_ms"] + gpus["other_idle_ms"]).to_list() == pytest.approx([675, 651], rel=0.03)
    hidden = gpus["hidden_communication_ms"]
    assert (hidden / (hidden + gpus["communication_ms"])).to_list() == pytest.approx([0.15, 0.20], abs=0.015)


def test_a_published_gpu_waits_for_its_host():
    result = analysed(shared("gpu/one-idle-gpu.json.gz"))
    [gpu] = result.tables["gpus"].itertuples()
    assert (gpu.host_wait_ms + gpu.other_idle_ms) / gpu.run_ms == pytest.approx(0.77, rel=0.03)
    assert gpu.other_idle_ms < 0.05 * gpu.host_wait_ms
    assert result.summary["limit"] == "host"

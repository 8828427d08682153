"""Stragglers and slow kinds of traces of workers, against planted ones and controls."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from scipy.special import stdtrit
from support import RESOURCES, tasks

from trimtab import api
from trimtab.model.trace import Ranks
from trimtab.storage.results import read_result, write_result
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.studies.imbalance.steps import straggler
from trimtab.studies.imbalance.stored import from_format_1

SEEDS = range(10)


def analyse(trace, roster=None, **options):
    return of_workers(trace, ImbalanceOptions(models="homogeneous", **options), roster)


def phased(seed, slow, workers=8, phases=24, jitter=0.03, gap_ms=0.0, idle=()):
    """Each phase is assemble, solve and a barrier. slow(phase, rng) gives the workers whose assemble is slow."""
    rng = np.random.default_rng(seed)
    rows = []
    now = 0
    for phase in range(phases):
        late = slow(phase, rng)
        ends = []
        for worker in range(workers):
            assemble, solve = np.array([40 if worker in late else 10, 40]) * rng.lognormal(0, jitter, 2)
            if worker in idle:
                rows.append((f"W{worker}", now, now + 1, "idle"))
                continue
            resumed = now + assemble + gap_ms
            rows += [(f"W{worker}", now, now + assemble, "assemble"), (f"W{worker}", resumed, resumed + solve, "solve")]
            ends.append(resumed + solve)
        now = max(ends)
    return tasks(*rows)


def test_a_tie_does_not_hide_the_straggler():
    result = analyse(tasks(("rank0", 0, 100, "solve"), ("rank1", 0, 80, "solve"), ("rank2", 0, 10, "solve")))
    assert result.summary["stragglers"] == ["rank0"]
    assert api.findings(result)[0].startswith(
        "rank0 is the straggler, steadily busier than the rest, so give it less work: "
        "37% of the run is lost to imbalance"
    )


def test_the_example_gives_one_conclusion_at_any_scale():
    table = api.read_tasks(RESOURCES / "cholesky/tasks.csv")
    conclusions = set()
    for scale in (0.001, 0.45, 0.83, 0.84, 1, 1.3, 1.66, 1.67, 2.5, 3.3, 4.2, 7):
        scaled = table.assign(start_ms=table["start_ms"] * scale, end_ms=table["end_ms"] * scale)
        result = api.imbalance(scaled, models="homogeneous")
        conclusions.add((result.summary["straggler_pattern"], result.summary["slow_kind"]))
        assert "No worker is shown to stay busier than the rest" in api.findings(result)[0]
    assert conclusions == {("unclear", None)}


@pytest.mark.parametrize("step_ms", [None, 1, 200])
@pytest.mark.parametrize(("workers", "planted"), [(2, [1]), (3, [0]), (8, [5]), (8, [2, 6]), (8, [0, 1, 2, 3])])
def test_planted_stragglers_are_named(workers, planted, step_ms):
    for seed in SEEDS:
        summary = analyse(phased(seed, lambda *_: planted, workers), step_ms=step_ms).summary
        assert sorted(summary["stragglers"]) == [f"W{worker}" for worker in planted]
        assert summary["slow_kind"] == "assemble"


@pytest.mark.parametrize(("step_ms", "gap_ms"), [(None, 0), (None, 0.5), (1, 0), (30, 0), (100, 0)])
@pytest.mark.parametrize("workers", [2, 4, 8])
def test_a_rotating_slow_kind_is_found(workers, step_ms, gap_ms):
    for seed in SEEDS:
        result = analyse(phased(seed, lambda phase, _: [phase % workers], workers, gap_ms=gap_ms), step_ms=step_ms)
        kinds = result.tables["kinds"]
        assert result.summary["straggler_pattern"] == "rotating"
        assert result.summary["slow_kind"] == kinds["kind"][0] == "assemble"
        assert kinds["lost_in_steps_ms"].sum() == approx(result.summary["lost_in_steps_ms"])


@pytest.mark.parametrize("workers", [2, 4, 8])
def test_steps_that_hide_the_rotation_blame_no_innocent(workers):
    for seed in SEEDS:
        summary = analyse(phased(seed, lambda phase, _: [phase % workers], workers, gap_ms=0.5), step_ms=130).summary
        assert summary["stragglers"] == []
        assert summary["slow_kind"] == "assemble"


@pytest.mark.parametrize("workers", [2, 4, 16])
@pytest.mark.parametrize("idle", [(), (0,)], ids=["all work", "one is idle"])
def test_balanced_workers_have_no_straggler(workers, idle):
    for seed in SEEDS:
        trace = phased(seed, lambda *_: [], workers + len(idle), jitter=0.1, idle=idle)
        assert analyse(trace).summary["stragglers"] == []


def test_a_straggler_in_half_of_the_phases_is_too_close_to_call():
    def slow(phase, rng):
        return [0] if rng.random() < 0.5 else [rng.integers(8)]

    patterns = Counter(analyse(phased(seed, slow, phases=40)).summary["straggler_pattern"] for seed in range(40))
    assert patterns["unclear"] >= 35  # 38 are expected of a 95% interval


def test_the_interval_by_hand():
    # One step in each part. The residuals are 0.5 and -0.5, whose standard deviation is sqrt(5 / 19).
    share = straggler.share_of(np.tile([1.0, 0], 10), np.ones(20), np.arange(21.0))
    margin = stdtrit(19, 0.975) * np.sqrt(5 / 19 / 20)
    assert share == approx((0.5, 0.5 - margin, 0.5 + margin), abs=1e-5)


def on_ranks(*rows, rank_of=lambda name: "rank0"):
    trace = tasks(*rows)
    names = trace.resources.index
    return replace(trace, ranks=Ranks(pd.Series(names.map(rank_of), names)))


THREAD_AND_STREAMS = [("CPU0", 0, 100, "launch"), ("GPU1", 0, 40, "gemm"), ("GPU2", 0, 10, "gemm")]


def test_a_thread_is_no_peer_of_a_stream():
    result = analyse(on_ranks(*THREAD_AND_STREAMS))
    assert result.summary["stragglers"] == ["GPU1"]
    assert result.summary["slow_kind"] == "gemm"
    figures = [result.summary[key] for key in ("load_balance", "parallel_efficiency", "lost_in_steps_ms")]
    assert figures == approx([25 / 40, 25 / 100, 15])
    assert result.tables["intervals"]["busiest"].to_list() == ["GPU1"]
    assert api.findings(result)[0].startswith(
        "This is the trace of one rank, so it cannot tell which rank holds up the run; "
        "for that, give a folder with every rank's trace, or record a run of several. "
        "The figures are for its 2 GPU resources. GPU1 is the straggler"
    )


def test_workers_of_all_types_are_peers_and_the_steps_are_the_same():
    workers = analyse(tasks(*THREAD_AND_STREAMS))
    assert workers.summary["stragglers"] == ["CPU0"]
    for name in ("utilization", "metrics"):
        assert workers.tables[name].equals(analyse(on_ranks(*THREAD_AND_STREAMS)).tables[name])


def test_threads_are_compared_if_no_stream_is_busy():
    summary = analyse(on_ranks(*THREAD_AND_STREAMS, ("CPU3", 0, 50, "launch")), busy="launch").summary
    assert summary["peer_type"] == "CPU"
    assert summary["load_balance"] == 0.75


def test_several_ranks_are_not_called_one():
    assert not analyse(on_ranks(*THREAD_AND_STREAMS, rank_of=lambda name: name[-1])).summary["single_rank"]


@pytest.mark.parametrize("roster", [None, pd.DataFrame(index=["T1", "T2", "T3"])])
def test_findings_show_a_threads_name(roster, tmp_path):
    trace = tasks(("T1", 0, 100), ("T2", 0, 10))
    trace = replace(trace, resources=trace.resources.assign(name=["loader", None]))
    write_result(analyse(trace, roster), tmp_path)
    result = read_result(tmp_path)
    assert api.findings(result)[0].startswith("T1 (loader) is the straggler")
    assert "T1 (loader) was busiest" in " ".join(api.findings(result))
    assert list(result.tables["resources"])[-2:] == ["busiest_share", "name"]


def test_a_result_of_release_1_still_has_findings():
    result = analyse(tasks(("T1", 0, 100), ("T2", 0, 10)))
    for key in ("lasting_share", "peer_type", "single_rank", "slow_kind", "peer_kind", "unsure_kinds"):
        del result.summary[key]
    del result.tables["kinds"]["lost_in_steps_ms"]
    said = api.findings(from_format_1(result))
    assert said[0].startswith("T1 is the straggler, steadily busier than the rest, so give it less work: 45%")
    assert said[-1].startswith(
        "The most uneven kind of task is k: 100 ms on the worst worker against a mean of 55.0 ms"
    )

"""Which workers are compared, and which of their time is work."""

from dataclasses import replace

import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from support import tasks

from trimtab import api
from trimtab.model.trace import Ranks
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions
from trimtab.studies.imbalance.steps.wait_names import is_wait


def analyse(rows, roster=None, is_one_rank=False, **options):
    trace = tasks(*rows)
    if is_one_rank:
        trace = replace(trace, ranks=Ranks(pd.Series("rank0", trace.resources.index)))
    return of_workers(trace, ImbalanceOptions(models="homogeneous", **options), roster)


def steady(resource, kind, ms, rest=None):
    """Five rounds of 100 ms, each with one task, and perhaps another that fills the round."""
    rows = [(resource, at, at + ms, kind) for at in range(0, 500, 100)]
    return rows + [(resource, end, start + 100, rest) for _, start, end, _ in rows if rest]


def pool(kind="solve", rest=None, ms=(90, 30, 30), name="W"):
    return [row for at, own in enumerate(ms) for row in steady(f"{name}{at}", kind, own, rest)]


def compared(result):
    table = result.tables["resources"]
    return table["resource"][table["peer_group"] == 0].to_list() if "peer_group" in table else "all"


def test_alike_processes_with_unlike_rows_lose_nothing():
    rows = pool(ms=(99, 99)) + pool("send", ms=(1, 1), name="S")
    result = analyse(rows)
    assert (result.summary["straggler_pattern"], result.summary["load_balance"]) == ("none", 1)
    assert result.tables["intervals"].empty
    assert not result.tables["kinds"]["lost_ms"].any()
    assert not result.tables["metrics"]["it"].any()
    assert api.findings(result)[0].startswith("There is no straggler: the 4 resources form 2 groups")
    assert compared(analyse(rows, pd.DataFrame(index=["W0", "W1", "S0", "S1"]))) == "all"
    assert compared(analyse(rows, compat="starvz")) == "all"


@pytest.mark.parametrize("other", [[("GPU2", 0, 5, "copy")], steady("GPU2", "gather", 40)])
def test_streams_with_work_of_their_own_are_no_peers(other):
    result = analyse([*steady("GPU1", "gemm", 100), *other, ("CPU0", 0, 1, "launch")], is_one_rank=True)
    assert result.summary["lost_in_steps_ms"] == 0
    assert api.findings(result)[0].startswith("The 2 GPU resources are no peers")


def test_the_group_that_loses_most_is_reported():
    result = analyse(pool(ms=(100, 95, 95)) + pool("load", ms=(50, 10), name="L"))
    assert (result.summary["stragglers"], result.summary["peer_kind"]) == (["L0"], "load")
    assert result.summary["lost_ms"] == 100
    assert result.tables["resources"].dropna()["resource"].to_list() == ["L0", "L1"]
    assert "the 2 resources that mostly run load" in api.findings(result)[0]


@pytest.mark.parametrize(
    "rows",
    [
        [*pool(), ("W3", 0, 500, "Idle")],
        [*pool(), ("W3", 0, 5, "clean up")],
        [*steady("W0", "solve", 90), ("W1", 0, 1, "Idle")],
        [("W0", 0, 100, "link"), ("W1", 0, 10, "compile a"), ("W1", 10, 20, "compile b")],
        steady("W0", "chunk 0", 90) + steady("W1", "chunk 1", 30),
        steady("CPU0", "factor", 80, "gemm") + steady("GPU0", "gemm", 50),
        steady("CPU0", "factor", 80, "trsm") + steady("GPU0", "gemm", 80, "trsm"),
        steady("W0", "collect garbage", 97, "solve") + steady("W1", "solve", 3),
    ],
    ids=["idle", "one odd task", "one does all", "named once", "numbered", "some kinds", "a shared kind", "extra work"],
)
def test_a_pool_stays_whole(rows):
    assert compared(analyse(rows)) == "all"


def test_a_nearly_idle_thread_links_no_two_pools():
    rows = [*pool(), *pool("load", ms=(20, 20), name="L"), ("X", 0, 1, "load"), ("X", 1, 3, "solve")]
    assert compared(analyse(rows)) == ["W0", "W1", "W2", "X"]


def test_a_main_thread_is_no_peer_of_those_that_it_joins():
    main = [("M", 0, 500, "main"), ("M", 1, 1.001, "solve"), ("M", 20, 499, "pthread_join")]
    scheduled = [("W1", 40, 90, "linux:schedule"), ("W0", 40, 50, "linux:schedule (pre-empted)")]
    result = analyse([*main, *pool(rest="pthread_barrier_wait"), *scheduled])
    assert (compared(result), result.summary["stragglers"]) == (["W0", "W1", "W2"], ["W0"])
    assert result.summary["lost_ms"] == approx(450 - 250)


def test_idle_time_under_another_name_is_no_work():
    result = analyse(pool(rest="worker_idle") + steady("W3", "worker_idle", 100) + steady("D", "fetch", 100))
    assert (compared(result), result.summary["stragglers"]) == (["W0", "W1", "W2", "W3"], ["W0"])


def test_names_of_waits():
    waits = "_thread.lock.acquire|Thread.join (threading.py:1087)|Queue.get|pthread_cond_timedwait|futex_wait|usleep"
    work = "str.join|hash_join|dict.get|select rows|acquire_image|pthread_barrier_init|unlock|await_count|waiter"
    assert [kind for kind in f"{waits}|{work}".split("|") if is_wait(kind)] == waits.split("|")


@pytest.mark.parametrize(
    ("rows", "unsure", "options"),
    [
        (pool(rest="spin"), ["solve", "spin"], {"idle": "spin"}),
        (pool("sleep", rest="barrier") + pool("log", ms=(0.1,) * 3), ["sleep"], {"busy": "sleep"}),
        (
            steady("W0", "solve", 100) + steady("W1", "solve", 30, "posix.read") + steady("W2", "solve", 30, "wait"),
            ["posix.read"],
            {"idle": "posix.read"},
        ),
    ],
    ids=["unknown name", "sleep for work", "blocking read"],
)
def test_what_may_be_work_or_waiting_clears_and_blames_nobody(rows, unsure, options):
    result = analyse(rows)
    assert (result.summary["straggler_pattern"], sorted(result.summary["unsure_kinds"])) == ("unclear", unsure)
    assert result.tables["resources"]["busiest_share"].isna().all()
    assert api.findings(result)[0].startswith("The trace cannot tell whether there is a straggler")
    assert analyse(rows, **options).summary["stragglers"] == ["W0"]


def test_workers_that_are_alike_in_every_kind_are_cleared():
    assert analyse(pool(rest="spin", ms=(60, 60))).summary["straggler_pattern"] == "none"


def helpers(count, kind=None):
    return [(f"H{at}", 10 * at, 10 * at + 1, kind or f"help {'abcdefgh'[at]}") for at in range(count)]


@pytest.mark.parametrize("kind", ["fork", None])
@pytest.mark.parametrize(
    ("ms", "count", "pattern", "stragglers"),
    [((90, 90), 6, "unclear", []), ((90, 90), 1, "none", []), ((90, 30), 6, "persistent", ["W0"])],
)
def test_threads_seen_for_a_moment_make_nobody_a_straggler(kind, ms, count, pattern, stragglers):
    result = analyse([*pool(ms=ms), ("W0", 95, 96, "fork"), ("W1", 95, 96, "fork"), *helpers(count, kind)])
    assert compared(result) == ["W0", "W1"]
    assert (result.summary["straggler_pattern"], result.summary["stragglers"]) == (pattern, stragglers)
    assert result.summary["lost_ms"] == approx(5 * (ms[0] - ms[1]) / 2)
    assert f"leaves out {count} resource" in api.findings(result)[0]


def test_a_brief_thread_is_a_worker_if_it_waits_or_does_the_pools_work():
    waiting = [(name, 400, 500, "Idle") for name, *_ in helpers(3)]
    for others in (helpers(3, "solve"), helpers(3) + waiting):
        result = analyse(pool(ms=(90, 90)) + others)
        assert (compared(result), result.summary["stragglers"]) == ("all", ["W0", "W1"])

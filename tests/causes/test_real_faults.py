"""Traces that real tracers wrote with something missing, against reruns without the planted cause."""

import pytest
from ranked_runs import analysed, headline


@pytest.mark.parametrize(
    ("pattern", "rerun_ms"),
    [
        *(("shift", 202.6), ("both-waitall", 203.5), ("shift-sendrecv", 202.6), ("both-sendrecv", 203.5)),
        *(("halo-one-tag", 201.8), ("halo-waits", 202.9), ("persistent", 201.8), ("scan", 201.6)),
    ],
)
def test_large_sends_scans_and_edges_are_followed_with_no_doubt(pattern, rerun_ms):
    summary = analysed(f"patterns/{pattern}.paje.gz").summary
    cause = summary["cause"]
    assert (cause["rank"], summary["doubts"]) == ("rank-3", [])
    gains = [cause[key] for key in ("gain_low_ms", "gain_ms", "gain_high_ms")]
    assert gains == pytest.approx([summary["run_ms"] - rerun_ms] * 3, abs=1)


@pytest.mark.parametrize(("pattern", "rerun_ms"), [("probe", 205.2), ("edges", 201.9)])
def test_calls_that_simgrid_does_not_record_widen_the_range(pattern, rerun_ms):
    summary = analysed(f"patterns/{pattern}.paje.gz").summary
    cause = summary["cause"]
    assert cause["rank"] == "rank-3"
    assert cause["gain_low_ms"] < summary["run_ms"] - rerun_ms < cause["gain_high_ms"] + 1
    assert summary["parallel_efficiency"] == pytest.approx(0.7, abs=0.04)


def test_a_message_to_oneself_is_no_cycle():
    summary = analysed("patterns/self.paje.gz").summary
    assert (summary["cause"]["rank"], summary["doubts"]) == ("rank-1", [])


def test_without_messages_the_rerun_is_still_predicted():
    [row] = analysed("uftrace/halo", what_if="rank1=0.5").tables["what_if"].itertuples()
    assert (row.predicted_ms, row.predicted_low_ms) == pytest.approx((1535, 1535), rel=0.04)
    assert row.predicted_high_ms == pytest.approx(2724, abs=1)


def test_wrong_senders_do_not_hide_the_slow_rank():
    pytest.importorskip("otf2")
    cause = analysed("eztrace-persistent").summary["cause"]
    assert (cause["rank"], cause["gain_ms"]) == ("P#2T#0", pytest.approx(20 * 40, rel=0.1))


def test_idle_openmp_threads_are_found_and_their_rerun_is_predicted():
    result = analysed("uftrace/hybrid")
    summary = result.summary
    assert (summary["limit"], summary["cause"]["kind"]) == ("threads", "main._omp_fn.0")
    assert summary["parallel_efficiency"] == pytest.approx(0.34, abs=0.01)
    assert summary["run_ms"] - summary["cause"]["gain_ms"] == pytest.approx(279, rel=0.02)
    assert headline(result).startswith("Threads idle while another works")


def test_the_busy_time_of_training_agrees_with_the_finding():
    busy_ms = analysed("pytorch/slow").tables["resources"].set_index("node")["busy_ms"]
    assert busy_ms["rank2"] > 10 * busy_ms.drop("rank2").max()

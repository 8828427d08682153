"""Why a rank is slow, and what reruns say, on cases worked by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ranked_runs import analysed, headline, in_lockstep

from trimtab import api
from trimtab.model.trace import Rerun
from trimtab.studies.imbalance.causes.model.rows import RankRows
from trimtab.studies.imbalance.causes.model.run import run_of
from trimtab.studies.imbalance.causes.model.run_model import model_of
from trimtab.studies.imbalance.causes.model.run_replay import RunReplay
from trimtab.studies.imbalance.causes.verdict import confirm
from trimtab.studies.imbalance.causes.verdict.why import split

USUAL = {"cpu_ms": 10, "instructions": 20e6, "cycles": 20e6, "ref_cycles": 20e6}


def with_slow_rank(slow, without=()):
    """Four ranks and five steps. Rank 2 works for 30 ms, and the others for 10."""
    rows = []
    for began in range(0, 155, 31):
        for rank in range(4):
            done = began + (30 if rank == 2 else 10)
            rows.append(
                {"resource": f"r{rank}", "kind": "solve", "start_ms": began, "end_ms": done}
                | USUAL
                | (slow if rank == 2 else {})
            )
            rows.append({"resource": f"r{rank}", "kind": "MPI_Barrier", "start_ms": done, "end_ms": began + 31})
    return api.imbalance(pd.DataFrame(rows).drop(columns=list(without)))


ON_CPU = {"cpu_ms": 30, "ref_cycles": 60e6}
SLOW = {
    "more_work": (ON_CPU | {"instructions": 60e6, "cycles": 60e6}, "it has 3 times the others' work, so share"),
    "more_stalls": (ON_CPU | {"cycles": 60e6}, "3.00 cycles for each instruction against the others' 1.00"),
    "lower_frequency": (ON_CPU, "its clock runs at 33% of the others' speed"),
    "off_cpu": ({}, "it is off the CPU for 100 ms more"),
}


@pytest.mark.parametrize("without", [(), ("ref_cycles",)])
@pytest.mark.parametrize("why", SLOW)
def test_each_reason_alone(why, without):
    result = with_slow_rank(SLOW[why][0], without)
    assert result.summary["cause"]["why"] == why
    parts = result.tables["why"].set_index("why")["excess_ms"].to_dict()
    assert parts == pytest.approx(dict.fromkeys([*SLOW, "unexplained"], 0) | {why: 100})
    assert SLOW[why][1] in headline(result)


def test_more_work_is_quoted_as_shared_out_and_an_unknown_reason_both_ways():
    counted = with_slow_rank(SLOW["more_work"][0])
    assert counted.summary["even_ms"] == pytest.approx(5 * (15 + 1))
    assert ("80.0 ms" in headline(counted), "55.0 ms" in headline(counted)) == (True, False)
    timed = with_slow_rank(ON_CPU, ["instructions", "cycles", "ref_cycles"])
    assert timed.summary["cause"]["why"] is None
    assert ("80.0 ms" in headline(timed), "55.0 ms" in headline(timed)) == (True, True)


@pytest.mark.parametrize("why", SLOW)
@pytest.mark.parametrize("without", [["instructions"], ["cycles"], ["cycles", "instructions"], ["cpu_ms"]])
def test_a_missing_column_gives_no_other_reason(why, without):
    assert with_slow_rank(SLOW[why][0], without).summary["cause"]["why"] in (why, None)


@pytest.mark.parametrize(("why", "found"), [("more_work",) * 2, ("more_stalls",) * 2, ("off_cpu", None)])
def test_counts_without_cpu_time_as_extrae_has_them(why, found):
    assert with_slow_rank(SLOW[why][0], ["cpu_ms", "ref_cycles"]).summary["cause"]["why"] == found


def test_time_in_the_kernel_that_is_not_counted_is_no_slow_clock():
    assert with_slow_rank({"cpu_ms": 30}).summary["cause"]["why"] is None
    peers = pd.Series({"work_ms": 10, "cpu_ms": 10, "instructions": 1e7, "cycles": 1e7})
    parts = split(peers.replace(10, 30), peers, counts_kernel=False).set_index("why")["excess_ms"]
    assert parts.idxmax() == "unexplained"


@given(st.lists(st.floats(1, 1e9), min_size=10, max_size=10))
def test_the_parts_add_up_to_the_excess(values):
    own, peers = (pd.Series(half, ["work_ms", *USUAL]) for half in (values[:5], values[5:]))
    assert split(own, peers)["excess_ms"].sum() == pytest.approx(own["work_ms"] - peers["work_ms"], abs=1e-3)


def test_the_others_are_stretched_until_they_are_level():
    planned = confirm.experiments(pd.Series({"a": 30, "b": 10, "c": 40, "d": 0}), "a")
    assert list(planned.values()) == [{}, {"a": 1.5}, {"b": 3, "d": 10}]


TRACED = in_lockstep(np.tile([30.0, 10.0], (10, 1)), transfer=0)


def simulated(work_ms, slowness):
    """A round of reruns of a program whose ranks wait for each other. `slowness` has an entry for each rerun."""
    planned = confirm.experiments(pd.Series({"r0": 300, "r1": 100}), "r0")
    reruns = []
    for (experiment, factors), own in zip(planned.items(), slowness, strict=True):
        work = own * pd.Series(work_ms, ["r0", "r1"])
        reruns.append(
            Rerun(experiment, "r0", factors, work.mul(pd.Series(factors), fill_value=1).max(), work.to_dict())
        )
    return reruns


def confirmed(work_ms, speeds):
    reruns = [rerun for speed in speeds for rerun in simulated(work_ms, [speed] * 3)]
    return analysed(replace(TRACED, ranks=replace(TRACED.ranks, reruns=reruns)))


def test_the_hosts_speed_is_taken_out():
    result = confirmed([300, 100], speeds=[1, 1.5, 2])
    table = result.tables["confirm"]
    for column in ("measured_ms", "predicted_ms"):
        assert table[column].to_list() == pytest.approx([300, 450, 300])
    assert table["raw_ms"].to_list() == pytest.approx([450, 675, 450])
    assert result.summary["confirmed"] == "yes"


def test_a_rank_that_is_not_slow_again_is_refuted_and_two_runs_decide_nothing():
    assert confirmed([100, 100], speeds=[1, 1.1, 1.2]).summary["confirmed"] == "no"
    assert confirmed([100, 100], speeds=[1, 1.1]).summary["confirmed"] == "undecided"


@pytest.mark.parametrize(("slow_ms", "wrong"), [(300, "no"), (100, "yes")])
@pytest.mark.parametrize("noise", [0.01, 0.1, 0.3])
def test_noise_leaves_it_undecided_and_not_wrong(slow_ms, wrong, noise):
    generator = np.random.default_rng(1)
    replay = RunReplay(run_of(model_of(RankRows(TRACED, TRACED.ranks, TRACED.rows["role"].to_numpy()))))
    answers = []
    for _ in range(40):
        rounds = [simulated([slow_ms, 100], generator.lognormal(0, noise, (3, 2))) for _ in range(10)]
        looks = (confirm.confirmation(replay, sum(rounds[:count], []), 200).confirmed for count in (3, 5, 10))  # noqa: RUF017
        answers.append(next((answer for answer in looks if answer != "undecided"), "undecided"))
    assert answers.count(wrong) <= 1
    assert noise > 0.01 or "undecided" not in answers

"""Recorded runs with a known truth: the planted cause is named, and reruns confirm the predictions."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from ranked_runs import RECORDED, analysed, by_rank, headline, predicted

from trimtab.readers.traces import read_tasks

RERUNS = pd.read_csv(RECORDED / "simgrid/reruns.csv")
OWN_RERUNS = pd.read_csv(RECORDED / "own/reruns.csv")
WITHIN = 0.001


@pytest.mark.parametrize(
    ("name", "rank", "kind"),
    [
        ("simgrid/slow.paje", "rank-2", "computing"),
        ("simgrid/slow-mpi-only.paje", "rank-2", "computing"),
        ("simgrid/rotate.paje", None, "computing"),
        ("simgrid/chain.paje", "rank-1", "computing"),
        ("simgrid/scale-64-1.paje.gz", "rank-0", "computing"),
        ("pytorch/slow", "rank2", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"),
        ("uftrace/slow", "rank2", "assemble"),
        ("uftrace/rotate", None, "assemble"),
        ("eztrace", "P#2T#0", "Working"),
    ],
)
def test_the_planted_cause_is_in_the_headline(name, rank, kind):
    result = analysed(name)
    assert (result.summary["cause"]["rank"], result.summary["cause"]["kind"]) == (rank, kind)
    assert headline(result).startswith(f"{rank} holds up the run" if rank else "Uneven work")
    assert kind in ("computing", "Working") or kind in headline(result)
    assert result.summary["doubts"] == []


def test_the_busiest_rank_is_cleared_where_it_is_off_the_critical_path():
    assert headline(analysed("simgrid/chain.paje")) == (
        "rank-1 holds up the run, so speed up its work first. If its work took no longer than the other ranks', "
        "a model predicts that the run would take 320 ms, not 432 ms. "
        "Sharing the work out evenly would gain nothing: the run would take 496 ms. "
        "rank-6 is the busiest, but speeding it up gains nothing."
    )


@pytest.mark.parametrize("name", ["simgrid/serial.paje", "training/fsdp", "own/ring-fixed.paje.gz"])
def test_a_control_has_no_cause(name):
    result = analysed(name)
    assert result.summary["cause"] is None
    assert headline(result).startswith("No rank holds up the run")
    assert ("serialisation" in headline(result)) == ("serial" in name)


def test_a_control_on_crowded_cores_blames_nobody():
    assert analysed("pytorch/none").summary["cause"] is None


def test_two_copies_of_one_rank_are_in_balance(tmp_path):
    for name in "ab":
        shutil.copy(RECORDED / "pytorch/slow/rank2.json.gz", tmp_path / f"{name}.json.gz")
    summary = analysed(tmp_path).summary
    assert (summary["load_balance"], summary["cause"]) == (pytest.approx(1), None)


@pytest.mark.parametrize(("name", "within"), [("uftrace/slow", 0.01), ("eztrace", 0.05)])
def test_start_up_does_not_count(name, within):
    assert analysed(name).summary["parallel_efficiency"] == pytest.approx(0.69, abs=within)


def test_the_data_loader_is_most_of_the_slow_ranks_steps_and_the_others_wait():
    steps = analysed("pytorch/slow").tables["steps"].groupby("rank").sum()
    assert steps.loc["rank2", "data_loading_ms"] == pytest.approx(2456, abs=1)
    assert steps["communication_ms"].drop("rank2").to_list() == pytest.approx([2450] * 3, rel=0.05)


def test_offset_clocks_are_corrected_and_said_to_be():
    result = analysed("eztrace")
    offsets = by_rank(result, "clock_offset_ms")
    assert offsets["P#1T#0"] - offsets["P#0T#0"] == pytest.approx(365, abs=3)
    assert any("clocks are offset" in note for note in result.notes)
    assert not any("clocks" in note for note in analysed("pytorch/slow").notes)


@pytest.mark.parametrize("name", RERUNS["trace"].unique())
def test_the_reruns_of_five_patterns_are_predicted(name):
    reruns = RERUNS[RERUNS["trace"] == name]
    result = analysed(f"simgrid/{name}", what_if=[f"{row.resource}={row.factor}" for row in reruns.itertuples()])
    assert predicted(result) == pytest.approx(reruns["rerun_ms"].to_list(), abs=WITHIN * result.summary["run_ms"])


@pytest.mark.parametrize(
    ("program", "rank", "doubts"),
    [
        ("chain", "rank-1", []),
        ("halves", "rank-5", ["inferred_communicators"]),
        ("grid", "rank-6", ["inferred_communicators"]),
        ("ring", "rank-3", []),
        ("overlap", "rank-2", []),
        ("receiver", "rank-7", []),
    ],
)
def test_our_own_programs_against_their_reruns(program, rank, doubts):
    reruns = OWN_RERUNS[OWN_RERUNS["program"] == program]
    fixed_ms = reruns["rerun_ms"].iloc[0]
    reruns = reruns.iloc[1:]
    result = analysed(f"own/{program}.paje.gz", what_if=[f"{row.rank}={row.factor}" for row in reruns.itertuples()])
    summary = result.summary
    assert (summary["cause"]["rank"], summary["doubts"]) == (rank, doubts)
    assert summary["run_ms"] - summary["cause"]["gain_ms"] == pytest.approx(fixed_ms, abs=WITHIN * summary["run_ms"])
    assert predicted(result) == pytest.approx(reruns["rerun_ms"].to_list(), abs=WITHIN * summary["run_ms"])


def test_where_work_is_handed_out_on_demand_there_is_no_number():
    result = analysed("own/farm.paje.gz", what_if="rank-1=2")
    assert "cannot follow work that is handed out on demand" in headline(result)
    assert (result.summary["limit"], result.summary["cause"]) == ("unknown", None)
    assert result.tables["what_if"].filter(like="predicted").isna().all(axis=None)
    assert result.tables["causes"].filter(like="gain").isna().all(axis=None)
    assert np.isnan(result.summary["even_ms"])


VARIED = [
    *("simgrid/chain.paje", "simgrid/halo.paje", "simgrid/rooted.paje", "simgrid/rendezvous.paje"),
    *("own/grid.paje.gz", "own/overlap.paje.gz", "pytorch/slow", "pytorch/none", "uftrace/rotate", "eztrace"),
]


@pytest.mark.parametrize("name", VARIED)
def test_the_replay_the_critical_path_and_each_ranks_time_give_back_the_run(name):
    ranks = analysed(name).tables["ranks"]
    result = analysed(name, what_if=[f"{rank}=1" for rank in ranks["rank"]])
    run_ms = result.summary["run_ms"]
    path = result.tables["critical_path"]
    assert predicted(result) == pytest.approx([run_ms] * len(ranks), rel=1e-9)
    assert (path["end_ms"] - path["start_ms"]).sum() == pytest.approx(run_ms, rel=1e-9)
    assert (ranks["work_ms"] + ranks["wait_ms"]).to_list() == pytest.approx([run_ms] * len(ranks), rel=1e-9)


def shifted_and_renamed(tasks, seed):
    random = np.random.default_rng(seed)
    ranks = tasks.ranks.of_resource
    names = ranks.unique()
    offsets = ranks.map(dict(zip(names, random.choice([0, 0.25, 64, 4096], len(names)), strict=True)))
    new_names = dict(zip(names, random.permutation(names), strict=True))

    def moved(table, **resource_of):
        return table.assign(**{time: table[time] + offsets[table[who]].to_numpy() for time, who in resource_of.items()})

    messages = moved(tasks.ranks.messages, send_ms="sender", receive_ms="receiver")
    rows = moved(tasks.rows, start_ms="resource", end_ms="resource")
    renamed = replace(tasks.ranks, of_resource=ranks.map(new_names), messages=messages)
    return replace(tasks, rows=rows, ranks=renamed), new_names


@pytest.mark.parametrize("name", VARIED)
def test_shifting_clocks_and_renaming_ranks_changes_no_answer(name):
    tasks = read_tasks(RECORDED / name)
    before = analysed(tasks)
    changed, new_names = shifted_and_renamed(tasks, seed=1)
    after = analysed(changed)
    cause = before.summary["cause"]
    expected = cause and cause | {
        "rank": new_names.get(cause["rank"]),
        **{key: pytest.approx(cause[key], rel=1e-6) for key in ("gain_ms", "gain_low_ms", "gain_high_ms")},
    }
    assert after.summary["cause"] == expected
    for key in ("run_ms", "load_balance", "serialisation_efficiency", "transfer_efficiency"):
        assert after.summary[key] == pytest.approx(before.summary[key], rel=1e-6)


def test_the_straggler_of_a_trace_of_ranks_is_its_cause():
    assert analysed("simgrid/chain.paje").summary["stragglers"] == ["rank-1"]

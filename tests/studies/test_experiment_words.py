"""What an experiment's scaling goes by, and how its findings read with few repeats or few CPUs."""

import numpy as np
import pytest
import ranked_runs
from experiment_runs import analysed, campaign, counts_of, experiment, options_of
from matplotlib.figure import Figure

from trimtab.analysis.imbalance_summary import Limit
from trimtab.analysis.stats.means import Mean
from trimtab.publish import findings_of, write_report
from trimtab.storage.results import write_result
from trimtab.studies import study_named
from trimtab.studies.experiments.figures.variants import _draw_lines
from trimtab.studies.experiments.quantities import shows_speed
from trimtab.studies.experiments.recordings import agreed_causes
from trimtab.workflow.archive.estimates import estimates_in

STUDY = study_named("experiments")
WEAK = {"scan": {"np": [1, 4], "cells": [10, 40]}, "together": ["np", "cells"]}


def scaled(key, name, at_four, scan=None, **keys):
    """The elapsed time is all start-up, and the metric is 8 on one rank."""

    def measure(np, **_):
        return {name: 8.0 if np == "1" else at_four}

    return experiment(scan or {"np": [1, 4]}, measure, [name], ranks="{np}", **{key: name}, **keys)


@pytest.mark.parametrize(
    ("key", "name", "at_four", "keys", "basis", "efficiency"),
    [
        ("minimise", "loop_s", 2.5, {}, "loop_s", 0.8),
        ("maximise", "cells_per_s", 24.0, {}, "cells_per_s", 0.75),
        ("minimise", "loop_s", 10.0, WEAK, "loop_s", 0.8),
        ("maximise", "cells_per_s", 24.0, WEAK, "cells_per_s", 0.75),
        ("maximise", "steps_per_s", 8.0, WEAK, "elapsed_s", 1),
        ("minimise", "lag_s", -1.0, {}, "elapsed_s", 0.25),
    ],
)
def test_scaling_goes_by_a_positive_time_or_rate(key, name, at_four, keys, basis, efficiency):
    result = scaled(key, name, at_four, **keys)
    last = result.tables["scaling"].iloc[-1]
    assert (last["scaled_by"], last["efficiency"]) == (basis, pytest.approx(efficiency))
    assert f" by {basis}" in findings_of(result)[0]


@pytest.mark.parametrize(
    "name", ["cpu_s", "time_per_atom_s", "cells_per_rank_per_s", "residual", "atoms", "flops_lost"]
)
def test_other_names_show_no_speed(name):
    assert not any(shows_speed(name, maximise, is_weak=False) for maximise in (True, False))


def test_an_unknown_objective_gets_a_ratio_and_no_speed_up():
    result = scaled("maximise", "fom", 24.0)
    first, why, *_ = findings_of(result)
    assert "by elapsed_s" in first
    assert "fom changes by a factor of 3.00" in first
    assert "fom is not known to be a positive time or rate" in why
    assert result.tables["scaling"]["speedup"].to_list() == [1, 1]


def test_intervals_of_two_repeats_stay_possible_and_the_archive_keeps_their_spread(tmp_path):
    def measure(np, v, repeat):
        time = {"a": (1, 3), "b": (2, 5)}[v][repeat - 1]
        return {"elapsed_s": time, "drift": time - 2.5}

    result = experiment({"np": [1, 2], "v": ["a", "b"]}, measure, ["drift"], ranks="{np}", repeats=2)
    for table, name in (("variants", "elapsed_s"), ("scaling", "elapsed_s"), ("comparisons", "best_value")):
        assert (result.tables[table][f"{name}_low"] == 0).all()
    assert (result.tables["variants"]["drift_low"] < 0).all()
    section = STUDY.findings(result)
    assert section.findings[0].endswith("That is 43% less (too few runs for a useful interval).")
    assert "95% interval" not in " ".join(section.findings)
    assert section.tables["Variants"].iloc[0].to_list()[2:] == ["2.00 (too few runs)", "-0.500 (-13.2 to 12.2)"]
    write_result(result, tmp_path / "result")
    kept = estimates_in(tmp_path / "result").measures["elapsed_s"]["np=1 v=a"]
    assert (kept.low, kept.mean.error.size) == (0, pytest.approx(1))


def test_a_bound_that_a_run_breaks_does_not_cut():
    assert Mean.of(np.array([-1.0, 3.0]), (0, np.inf)).estimate.low < 0


@pytest.mark.parametrize("repeats", [1, 3])
def test_an_open_answer_quotes_the_widest_gap_on_several_ranks(repeats):
    def time(np, v, repeat):
        slower = {"1": 2, "2": 1.5, "4": 1.1}[np]
        return 1 if v == "a" else slower * (1, 0.7, 1.3)[repeat - 1]

    result = experiment({"np": [1, 2, 4], "v": ["a", "b"]}, time, ranks="{np}", repeats=repeats)
    interval = " (95% interval 40% more to 68% less)" if repeats > 1 else ""
    assert findings_of(result)[0] == (
        "The runs cannot tell which v is best. At np=2, the mean elapsed_s is 1.00 s with v=a, against 1.50 s with "
        f"v=b. That is 33% less{interval}."
    )


def test_a_paper_can_quote_who_is_ahead_and_a_negative_number(tmp_path):
    result = experiment({"v": ["-O2", "-O3"]}, lambda v, repeat: repeat + (v == "-O2"), repeats=2)
    write_report([("flags", result)], tmp_path, "title")
    text = (tmp_path / "numbers.tex").read_text()
    quoted = {"best": "cannot tell", "ahead": "v=-O3", "next-best": "v=-O2", "difference": r"\ensuremath{-}1.00"}
    for key, value in quoted.items():
        assert rf"/v/{key}\endcsname{{{value}}}" in text


def test_caveats_are_of_what_was_asked_for():
    notes = ["perf is missing.", "The frequency was not pinned: no driver.", "Built with cc."]

    def caveats(columns=1.0, **keys):
        options = options_of(repeats=1, **keys)
        counts = counts_of(options, lambda repeat: columns)
        return analysed(options, counts, campaigns=[campaign(advice=notes[:1])], notes=notes).notes

    assert caveats() == notes[2:]
    assert caveats(frequencies="auto") == notes
    assert caveats({"instructions": 1.0}) == notes[::2]


@pytest.fixture(scope="module")
def crowded():
    def recording(ranks, repeat):
        work = np.full((12, ranks), 8 / ranks)
        if ranks == 4:
            work[:, 1] *= 2 + repeat / 100
        else:
            work[:, 1] *= 1 + (repeat - 1) / 100
        return ranked_runs.analysed(ranked_runs.in_lockstep(work))

    return experiment(
        {"np": [2, 4]},
        lambda **_: 1.0,
        campaigns=[campaign(cpus=2)],
        recorded=lambda row: recording(int(row["np"]), row["repeat"]),
        ranks="{np}",
        record=True,
        repeats=2,
    )


def test_crowding_comes_first_and_leaves_the_limit_open(crowded):
    first, second, *_ = findings_of(crowded)
    assert first.startswith("Take care: ranks or threads outnumbered the CPUs.")
    assert first.endswith("With too few CPUs, the recordings cannot say what else limits scaling.")
    assert second.startswith("Ranks or threads outnumber the CPUs in np=4")
    assert crowded.tables["scaling"]["limited_by"].to_list() == ["", ""]
    runs = crowded.tables["runs"].assign(limited_by=Limit.TRANSFER, cause_rank="", cause_node="")
    assert agreed_causes(runs, ["np=2", "np=4"], {"np=4"})["limited_by"].to_list() == [Limit.TRANSFER, Limit.UNKNOWN]


def test_a_balance_ends_at_1_and_the_cause_has_keys_where_none_is_named(crowded):
    numbers = STUDY.findings(crowded).numbers
    assert numbers["np=2/load_balance_low"] < numbers["np=2/load_balance_high"] == 1
    assert [numbers[f"np=2/{key}"] for key in ("cause_rank", "gain_ms")] == ["none named", "unknown"]
    assert numbers["np=4/cause_rank"] == "r1"


def test_the_bars_of_two_curves_stand_apart():
    result = experiment({"np": [1, 2], "v": ["a", "b"]}, lambda repeat, **_: repeat, ranks="{np}")
    axes = Figure().subplots()
    _draw_lines(axes, result.tables["scaling"], "scaled_size", "elapsed_s")
    left, right = (bars.get_transform().transform(bars.get_segments()[0][0])[0] for bars in axes.collections)
    assert right - left > 3
    assert axes.get_xlim()[0] < 1 < 2 < axes.get_xlim()[1]

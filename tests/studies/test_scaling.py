"""Scaling and repeats in `trimtab compare`."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx  # noqa: PT013
from support import FIXTURES, tasks, trimtab

from trimtab import api
from trimtab.analysis.scaling.factors import scaling_limit, scaling_table
from trimtab.analysis.stats.estimates import banerjee_ratio, geometric_mean
from trimtab.errors import InputError
from trimtab.storage.results import read_result, write_result
from trimtab.studies import study_named
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions

FALLS_MOST = "load balance (how evenly the work is spread) falls most"


def workers(*busy_ms, **options):
    trace = tasks(*((f"W{number}", 0, end) for number, end in enumerate(busy_ms)))
    return of_workers(trace, ImbalanceOptions(**{"models": "homogeneous"} | options))


@pytest.fixture(scope="module")
def recorded():
    names = [f"scale-{ranks}-{seed}" for ranks in (64, 4, 16) for seed in (1, 2)]
    return {name: api.imbalance(FIXTURES / f"causes/simgrid/{name}.paje.gz", models="homogeneous") for name in names}


def drawn(result, name, width=7):
    kind = study_named("compare").figures()[name]
    figure = Figure(figsize=(width, 3), layout="constrained")
    kind.draw(figure, kind.rows(result), result)
    return figure


def test_the_planted_limit_is_named(recorded):
    result = api.compare(recorded)
    table = result.tables["scaling"]
    assert table[["ranks", "repeats"]].to_numpy().tolist() == [[4, 2], [16, 2], [64, 2]]
    # In each of 16 steps the ranks share 640 ms, rank 0 has 4 more, and each has 0.49 of noise on average.
    ranks = table["ranks"].to_numpy()
    mean_ms = 644 / ranks + 0.49
    most_ms = 640 / ranks + 4.49
    truths = {
        "load_balance": mean_ms / most_ms,
        "speedup": most_ms[0] / most_ms,
        "computation_scaling": mean_ms[0] * 4 / (mean_ms * ranks),
    }
    for name, truth in truths.items():
        assert table[name].to_numpy() == approx(truth, rel=0.01)
    assert api.findings(result)[0].startswith(
        "Load balance (how evenly the work is spread) limits scaling from 4 to 64 ranks, so share the work out"
    )
    assert "assumes strong scaling" in api.findings(result)[-1]


def test_the_efficiencies_multiply(recorded):
    table = api.compare(recorded).tables["scaling"]
    for product, first, second in [
        ("global_efficiency", "parallel_efficiency", "computation_scaling"),
        ("parallel_efficiency", "load_balance", "communication_efficiency"),
        ("communication_efficiency", "serialisation_efficiency", "transfer_efficiency"),
    ]:
        assert table[product].to_numpy() == approx((table[first] * table[second]).to_numpy())


def test_single_runs_have_no_interval_and_show_no_limit(recorded):
    result = api.compare({name: run for name, run in recorded.items() if name.endswith("1")})
    assert result.tables["scaling"].filter(regex="_(low|high)$").isna().all(axis=None)
    answer, *others = api.findings(result)
    assert FALLS_MOST in answer
    assert "without repeats that may be noise" in answer
    assert "4, 16 and 64. A figure that rests on one run has no interval" in " ".join(others)


def test_strong_and_weak_scaling_by_hand():
    runs = {"two": workers(100, 100), "four": workers(125, 125, 100, 50)}
    names = ["speedup", "computation_scaling", "parallel_efficiency", "global_efficiency"]
    assert api.compare(runs).tables["scaling"].loc[1, names].to_list() == approx([0.8, 200 / 400, 0.8, 0.4])
    weak = api.compare(runs, weak_scaling=True)
    assert weak.tables["scaling"].loc[1, names].to_list() == approx([1.6, 1, 0.8, 0.8])
    assert f"{FALLS_MOST} from 2 to 4 resources" in api.findings(weak)[0]
    assert "assumes weak scaling" in " ".join(api.findings(weak))


def test_single_runs_of_one_size_are_not_taken_for_a_difference():
    runs = {"old": workers(100, 50), "new": workers(80, 70), "even": workers(50, 50)}
    answer, last = api.findings(api.compare(runs))
    assert (
        last == "even takes 0.50 times as long as old, with a load balance of 1.00 and a parallel efficiency of 1.00."
    )
    assert answer.startswith("new takes 0.80 times as long as old; to be sure, repeat the runs")
    assert "may be noise" in answer


def test_a_limit_that_comes_from_a_replay_is_labelled_as_a_models(recorded):
    result = api.compare(recorded)
    runs = result.tables["runs"]
    runs["transfer_efficiency"] /= runs["ranks"]
    assert api.findings(result)[0].startswith("Transfer efficiency (how little time goes on moving data, by a model)")


def test_noise_shows_no_limit():
    runs = {"2-1": workers(100, 100), "2-2": workers(120, 118), "4-1": workers(*[55] * 4), "4-2": workers(*[70] * 4)}
    answer = api.findings(api.compare(runs))[0]
    assert answer.startswith("The runs do not show what limits scaling")
    assert answer.endswith("The runs show neither a gain nor a loss.")


def test_two_efficiencies_that_fall_alike_are_both_named():
    small = {f"small{end - 98}": workers(end, end) for end in (99, 100, 101)}
    large = {f"large{end - 76}": workers(end, 57, 57, 58) for end in (77, 78, 79)}
    answer = api.findings(api.compare(small | large))[0]
    assert "is one limit to scaling" in answer
    assert "load balance" in answer.lower()
    assert "computation scaling" in answer.lower()


def simulated(rng, ranks, repeats, noise, balance=0.8, transfer=0.8):
    """Runs whose true figures are these, with 1,000 ms of work in all."""
    work_ms, load_balance, serialisation, transfer = np.array([[1000], [balance], [0.8], [transfer]]) * rng.lognormal(
        0, noise, (4, repeats)
    )
    parallel = load_balance * serialisation * transfer
    figures = {
        "run_ms": work_ms / ranks / parallel,
        "parallel_efficiency": parallel,
        "load_balance": load_balance,
        "communication_efficiency": serialisation * transfer,
        "serialisation_efficiency": serialisation,
        "transfer_efficiency": transfer,
    }
    return pd.DataFrame({"ranks": ranks, **figures})


@pytest.mark.parametrize(
    ("repeats", "noises", "most"),
    [((2, 2), (1, 1), 1), ((5, 5), (1, 1), 0.99), ((2, 10), (5, 1), 0.97), ((3, 3), (1, 10), 0.97)],
)
def test_the_intervals_cover_95_percent(repeats, noises, most):
    rng = np.random.default_rng(0)
    means = []
    ratios = []
    for _ in range(3000):
        above, below = (pd.Series(rng.lognormal(0, noise / 50, n)) for n, noise in zip(repeats, noises, strict=True))
        means.append(geometric_mean(above))
        ratios.append(banerjee_ratio(above, below))
    assert np.mean([low <= 1 <= high for _, low, high, _ in means]) == approx(0.95, abs=0.012)
    assert 0.938 <= np.mean([low <= 1 <= high for _, low, high, _ in ratios]) <= most


def test_the_tables_intervals_cover_the_truth():
    rng = np.random.default_rng(1)
    trials = [pd.concat([simulated(rng, 2, 3, 0.01), simulated(rng, 8, 3, 0.03, balance=0.6)]) for _ in range(300)]
    rows = pd.DataFrame([scaling_table(runs, is_weak=False).iloc[1] for runs in trials])
    truths = {"speedup": 3, "computation_scaling": 1, "load_balance": 0.6, "global_efficiency": 0.6 * 0.64}
    for name, truth in truths.items():
        assert 0.92 <= ((rows[f"{name}_low"] <= truth) & (truth <= rows[f"{name}_high"])).mean() < 1


def test_a_planted_fall_is_found_and_a_control_seldom_shows_one():
    rng = np.random.default_rng(2)

    def found(**planted):
        return scaling_limit(
            pd.concat([simulated(rng, 2, 4, 0.02), simulated(rng, 8, 4, 0.02, **planted)]), is_weak=False
        )

    assert {found(transfer=0.6).falls[0].efficiency for _ in range(20)} == {"transfer_efficiency"}
    assert np.mean([found().falls[0].left.high < 1 for _ in range(200)]) <= 0.07


def test_a_result_without_ranks_compares_with_one_that_has_them(recorded):
    result = api.compare({"old": workers(9, 8, 7, 6), "new": recorded["scale-64-1"]})
    assert result.tables["scaling"]["ranks"].to_list() == [4, 64]
    assert result.tables["scaling"]["transfer_efficiency"].isna().to_list() == [True, False]
    assert "repeat them before you act" in api.findings(result)[0]
    assert "each of their resources counts as one: old" in result.notes[-1]


def test_a_copy_among_the_repeats_counts_once():
    result = api.compare({"small-1": workers(9, 8), "small-2": workers(9, 8), "large-1": workers(5, 5, 5)})
    assert result.tables["scaling"]["repeats"].to_list() == [1, 1]
    assert "left out as copies: small-2." in result.notes[-1]
    result = api.compare(repeated("old", 100, 100) | repeated("new", 99, 99), groups=["old", "new"])
    assert result.tables["groups"]["time_ratio_low"].isna().all()
    assert "may be noise" in api.findings(result)[0]


def test_runs_of_one_size_with_other_names_are_no_repeats():
    runs = {"run-before": workers(200, 200), "run-after": workers(100, 100), "run-big": workers(*[50] * 4)}
    assert api.compare(runs).tables["scaling"]["run_ms"].to_list() == approx([200, 100, 50])
    assert api.compare(runs, groups=["run"]).tables["scaling"]["repeats"].to_list() == [2, 1]


@pytest.mark.parametrize(("large_ms", "is_asked"), [(100, True), (35, False)])
def test_work_that_grows_with_the_size_is_not_taken_for_a_fault(large_ms, is_asked):
    small = {f"small-{run}": workers(*[100 + run] * 2) for run in (1, 2, 3)}
    large = {f"large-{run}": workers(*[large_ms + run] * 8) for run in (1, 2, 3)}
    answer = api.findings(api.compare(small | large))[0]
    assert answer.startswith("The runs cannot tell what limits" if is_asked else "Computation scaling")
    assert "cannot tell" not in api.findings(api.compare(small | large, weak_scaling=True))[0]


def repeated(name, *ends):
    return {f"{name}-{number}": workers(end, end / 2) for number, end in enumerate(ends)}


def test_before_and_after_from_the_command_line(tmp_path):
    runs = repeated("noopt", 99, 100, 101) | repeated("opt", 79, 80, 81)
    for name, result in runs.items():
        write_result(result, tmp_path / name)
    done = trimtab("compare", *runs, "--group", "noopt", "--group", "opt", "--out", "both", cwd=tmp_path)
    # The margins are 4.303 x 1% / sqrt(3) and 4.303 x 1.25% / sqrt(3), or 3.98% together.
    assert (
        "opt is faster than noopt, so prefer it for speed. "
        "The ratio of their run times is 0.800 (95% interval 0.769 to 0.832)" in done.stdout
    )
    assert read_result(tmp_path / "both").tables["groups"]["repeats"].to_list() == [3, 3]


@pytest.mark.parametrize(
    ("after", "words"), [((80, 110), "show no difference"), ((80,), "may be noise"), ((150, 151), "after is slower")]
)
def test_a_difference_between_groups_needs_its_interval(after, words):
    runs = repeated("before", 99, 101) | repeated("after", *after)
    assert words in api.findings(api.compare(runs, groups=["before", "after"]))[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["x-", "z"]}, "y-0 is in no group"),
        ({"groups": ["x", "y", "z"]}, "the group z has no run"),
        ({"groups": ["x", "0"]}, "x-0 is in several groups"),
        ({"groups": ["x"]}, "two or more different groups"),
        ({"groups": ["x", "y"], "weak_scaling": True}, "drop them or weak scaling"),
        ({"weak_scaling": True}, "two or more sizes"),
    ],
)
def test_options_that_do_not_fit_the_runs(options, message):
    with pytest.raises(InputError, match=message):
        api.compare(repeated("x", 10) | repeated("y", 20), **options)


def test_groups_have_one_size_each_or_several_each():
    with pytest.raises(InputError, match="group x differ in size"):
        api.compare({"x1": workers(1), "x2": workers(1, 1), "y": workers(1)}, groups=["x", "y"])


def test_steps_of_different_widths_are_joined_into_equal_ones():
    rng = np.random.default_rng(3)
    trace = tasks(*((f"W{number}", at, at + rng.random()) for number in range(3) for at in range(3, 87)))
    fine, coarse, common = (of_workers(trace, ImbalanceOptions(step_ms=step)) for step in (2, 5, 10))
    result = api.compare({"fine": fine, "coarse": coarse})
    columns = ["start_ms", "end_ms", "it", "avg"]
    expected = common.tables["metrics"].query("model == 'homogeneous'")[columns].to_numpy()
    for _, steps in result.tables["common_steps"].groupby("run"):
        assert steps[columns].to_numpy() == approx(expected)
    assert [len(axes.lines) for axes in drawn(result, "compare-runs").axes] == [2, 2]


def test_steps_that_cannot_be_joined_get_panels_of_their_own():
    result = api.compare({"long": workers(1000, 500), "short": workers(10, 5)})
    panels = drawn(result, "compare-runs").axes
    assert [len(axes.lines) for axes in panels] == [1, 1, 1, 1]
    assert [axes.get_title() for axes in panels[::2]] == ["Steps of 5 ms", "Steps of 0.05 ms"]


@pytest.mark.parametrize("width", [3.4, 7])
def test_the_figure_draws_the_table(recorded, width):
    result = api.compare(recorded)
    speedup, whole, parts = drawn(result, "scaling", width).axes
    table = result.tables["scaling"]
    assert [list(line.get_ydata()) for line in speedup.lines] == [[1, 4, 16], table["speedup"].to_list()]
    assert list(whole.lines[0].get_ydata()) == table["global_efficiency"].to_list()
    assert list(parts.lines[0].get_ydata()) == table["load_balance"].to_list()

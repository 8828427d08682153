"""Every number in the findings of `imbalance` and `compare`, worked by hand."""

import math
from dataclasses import replace

import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from support import tasks

from trimtab.api import compare
from trimtab.storage.results import read_result, write_result
from trimtab.studies import study_named
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions

# In steps of 10 ms:   100  110  120  130   busy
#                 C0     1    1    1   .5     35
#                 C1     1   .5    0    1     25
#                 C2     1    0   .2    0     12
#               mean     1   .5   .4   .5     24
#  (max - mean) x 10     0    5    6    5     16 ms lost in all
THREE = tasks(
    ("C0", 100, 135, "solve"),
    ("C1", 100, 115, "solve"),
    ("C1", 130, 140, "io"),
    ("C2", 100, 110, "solve"),
    ("C2", 120, 122, "io"),
)


def analyse(trace, roster=None, **options):
    return of_workers(trace, ImbalanceOptions(**{"step_ms": 10} | options), roster)


def section(result):
    return study_named(result.study).findings(result)


def said(trace, **options):
    return section(analyse(trace, **options)).findings


def rows(table):
    return table.to_numpy().tolist()


def turns(*steps):
    """In each step of 10 ms, the resources with these digits are busy and the others are idle."""
    return tasks(*((f"C{digit}", 10 * at, 10 * at + 10) for at, digits in enumerate(steps) for digit in digits))


def test_the_sentences():
    assert said(THREE) == [
        "40% of the run is lost to imbalance (16.0 ms of 40.0 ms), so even out the work, but blame no one worker yet. "
        "It is too close to call whether the same worker stays the busiest, or the workers take turns.",
        # C0 is 0, 5, 6 and 0 ms above the mean: 11 / 16. That leaves residuals of 0, 1.56, 1.88 and -3.44 ms, each
        # over five parts. The margin is 2.093 x sqrt(17.8 / 5 x 20 / 19) / 16 = 25%.
        "The loss is the busiest worker's time above the mean, added up over steps of 10 ms. Over the whole run, "
        "one worker's excess makes up 69% of it (95% interval 43% to 94%); to be blamed, it must be clearly over half.",
        # 24 / 35 = 0.69, and 24 / 40 = 0.60.
        "C0 has the most busy time, 35.0 ms against a mean of 24.0 ms. Load balance (mean / most busy time) is 0.69, "
        "and parallel efficiency (mean busy time / run time) is 0.60; 1 is ideal.",
        # Three steps lose at least 6 / 2. In them C0 works for 25 ms, and C1 for 15.
        "The worst interval, 110 to 140 ms, lost 16.0 ms; C0 was busiest.",
        "No one kind of task clearly accounts for most of the loss.",
    ]


def test_a_stored_result_gives_the_same_sentences(tmp_path):
    write_result(analyse(THREE), tmp_path)
    assert section(read_result(tmp_path)).findings == said(THREE)


def test_the_headline_numbers_and_the_tables():
    shown = section(analyse(THREE))
    assert shown.numbers == approx(
        {
            "run-ms": 140 - 100,
            "load-balance": 24 / 35,
            "communication-efficiency": 35 / 40,
            "parallel-efficiency": 24 / 40,
            "lost-ms": 35 - 24,
            "lost-in-steps-ms": 16,
            "tasks": 5,
            "resources": 3,
        }
    )
    assert shown.tables["The whole run"]["Value"].to_list() == approx([24 / 35, 35 / 40, 24 / 40, 11, 16])
    assert rows(shown.tables["Resources, busiest first"]) == [
        ["C0", "C", "0", 35, approx(11 / 16)],
        ["C1", "C", "0", 25, approx(5 / 16)],
        ["C2", "C", "0", 12, 0],
    ]
    # io has a mean of (10 + 2) / 3 = 4, since C0 could run it too.
    # C0 holds up three steps with 30 ms of solve, and C1 the last with 10 ms of io. The means are 20 and 4.
    assert rows(shown.tables["Task kinds"]) == [
        ["solve", 60, approx(30 - 20), 35 - 20, 35 / 20 - 1, "C0, C1, C2"],
        ["io", 12, approx(10 - 4), 10 - 4, 10 / 4 - 1, "C1, C2"],
    ]
    assert shown.method[0].startswith("5 tasks on n = 3 resources.")
    assert "its mean time for solve," in shown.method[2]
    assert shown.caveats == []


def test_the_means_over_the_steps():
    means = section(analyse(THREE)).tables["Means over the steps"].set_index("Metric")
    means.index = means.index.str.split().str[-1]
    # The third step's deviations are .6, -.4 and -.2, and their squares add up to .56.
    std = (0 + 0.5 + math.sqrt(0.56 / 2) + 0.5) / 4
    it = (0 + 0.5 + 0.6 + 0.5) / 4
    equal = {"IP": it * 3 / 2, "IT": it, "STD": std, "AVG": 0.6}
    assert means["Homogeneous"].to_dict() == approx(equal | {"PI": (0 + 1 + 1.5 + 1) / 4})
    assert means["Heterogeneous"].dropna().to_dict() == approx(equal)  # there is one type
    # The powers 1/35, 1/15 and 1/10 are as 6 : 14 : 21, with a sum of 41. So the steps' AVGs are 41, 6 + 7,
    # 6 + 4.2 and 3 + 14, over 41. The busiest resource leaves the others a power of 35, 35 and 27.
    average = (41 + 13 + 10.2 + 17) / 41 / 4
    ip = (0 + 28 / 35 + 30.8 / 35 + 24 / 27) / 4
    assert means["Power"].dropna().to_dict() == approx({"IP": ip, "IT": 1 - average, "STD": std, "AVG": average})


def test_the_families_where_even_the_busiest_resource_is_partly_idle():
    trace = tasks(("C0", 0, 8), ("C1", 0, 4), ("G0", 0, 2), ("G0", 2, 4), ("G0", 4, 10, "idle"))
    result = analyse(trace)
    steps = result.tables["metrics"].set_index("model")
    # u = .8, .4 and .4, with a mean of 8/15.
    expected = [(4 / 15) / 0.8 * 3 / 2, 4 / 15, 0.8 / (8 / 15) - 1]
    assert steps.loc["homogeneous", ["ip", "it", "pi"]].to_list() == approx(expected)
    # The powers 1/8, 1/4 and 1/2 are as 1 : 2 : 4. AVG = (.8 + .8 + 1.6) / 7, and IT = 2.4 / 7.
    assert steps.loc["power", ["ip", "it", "avg"]].to_list() == approx([2.4 / 7 / 0.8 * 7 / 6, 2.4 / 7, 3.2 / 7])
    # A task takes 6 ms on a C and 2 on the G. The 4 tasks take 4 / (2/6 + 1/2) = 4.8 ms, or 4 / (1/6 + 1/2) = 6
    # with one C fewer.
    expected = [4.8, 6, 0.48, 0.32, 0.32 / 0.8 * 6 / 4.8]
    assert steps.loc["heterogeneous", ["abe_ms", "nmabe_ms", "avg", "it", "ip"]].to_list() == approx(expected)
    assert result.summary["tasks"] == 4
    assert section(result).caveats == [
        "The whole-run figures treat all resources as equal, though they are of several types."
    ]


def test_the_area_bound_shares_what_it_can_around_work_that_is_tied_to_one_type():
    first = [("C0", 0, 8, "a"), ("G0", 0, 2, "a"), ("G0", 2, 5, "gpu only")]
    second = [("C0", 10, 13, "cpu only"), ("C0", 13, 19, "a"), ("G0", 10, 11, "a"), ("G0", 11, 12, "a")]
    steps = analyse(tasks(*first, *second), models="heterogeneous").tables["metrics"]
    # With x tasks of a on C0: 8x = 3 + 2(2 - x) gives 5.6 ms. Then 3 + 6x = 3 - x leaves all of a on G0: 3 ms.
    assert steps["abe_ms"].to_list() == approx([5.6, 3])
    assert steps["nmabe_ms"].to_list() == approx([3 + 2 * 2, math.inf])


def test_the_reference_kind_has_the_most_time_among_those_that_every_type_runs():
    common = [("C0", 0, 1, "b"), ("G0", 0, 2, "b"), ("C0", 1, 2, "a"), ("C0", 2, 9, "cpu only"), ("C1", 0, 9, "idle")]
    assert analyse(tasks(*common, ("G0", 2, 3, "a"))).summary["power_task"] == "b"  # 3 ms against 2
    assert analyse(tasks(*common, ("G0", 2, 4, "a"))).summary["power_task"] == "a"  # a tie goes by name
    without = analyse(tasks(*common), power_task="cpu only")
    assert without.notes[-1].startswith("The power metrics")
    assert without.notes[-1].endswith("are left out: cpu only does not run on every resource type.")
    assert "Power" not in section(without).tables["Means over the steps"]


@pytest.mark.parametrize(
    ("steps", "pattern"),
    [
        ("0123", "rotating"),
        ("01" * 20, "rotating"),
        ("000123", "unclear"),
        ("0" * 49 + "123" * 17, "unclear"),
        ("0001", "unclear"),
        ("0" * 37 + "1" * 13, "unclear"),
        ("0001" * 20, "unclear"),  # C0's lead is half of the loss exactly
        ("00001" * 20, "persistent"),
        ("001" * 20, "rotating"),
        ("0" * 19 + "1", "persistent"),
    ],
)
def test_the_share_that_makes_a_straggler(steps, pattern):
    assert analyse(turns(*steps)).summary["straggler_pattern"] == pattern


def test_the_sentence_for_a_straggler_that_rotates():
    assert said(turns(*"0123"))[0] == (
        "The straggler, the busiest worker of the moment, rotates from one to another, so share out the work as the "
        "run goes: 75% of the run is lost to imbalance (30.0 ms of 40.0 ms). "
        "This goes by busy time alone, which cannot show who waits for whom."
    )


def test_half_of_the_resources_can_be_stragglers_but_no_more():
    # Each step with two at work loses 5 ms, and C1's own step 7.5.
    assert said(turns("0123", "01", "01", "1"))[0].startswith(
        "C1 and C0 are the stragglers, steadily busier than the rest, so give them less work: 44% of the run"
    )
    assert said(turns("0123", "012"))[0] == (
        "There is no straggler, since the busiest worker is hardly busier than a typical one, so look at why the least "
        "busy ones are idle: 12% of the run is lost to imbalance (2.50 ms of 20.0 ms). "
        "This goes by busy time alone, which cannot show who waits for whom."
    )
    assert said(turns("012", "01"))[0].startswith("There is no straggler")


def test_a_loss_of_one_percent_makes_no_straggler():
    # C1 sits out one step, which loses 5 ms: 1% of 50 steps, and 1.02% of 49.
    assert said(turns("0", *["01"] * 49))[0] == (
        "There is no straggler, no worker that stays busier than the rest, so leave the work where it is: "
        "at most 1% of the run is lost to imbalance."
    )
    assert said(turns("0", *["01"] * 48))[0].startswith(
        "Only 1% of the run is lost to imbalance (5.00 ms of 490 ms), so look for gains elsewhere first. "
        "The loss comes from C0"
    )


def test_a_resources_type_is_named_where_there_are_several():
    assert said(tasks(("G0", 0, 30), ("C0", 0, 10)))[0].startswith("G0 (G) is the straggler")


def test_a_balanced_run_has_no_interval_and_no_kind_to_blame():
    # The mean of three equal utilisations can round to just below them.
    for end in (1, 7, 10):
        trace = tasks(*((name, 0, end) for name in ("C0", "C1", "C2")), ("C0", end, 10, "idle"))
        answer, _ = said(trace)
        assert answer.startswith("There is no straggler")


def test_the_worst_intervals():
    # C0 always works, so a step loses half of the time for which C1 is idle in it.
    idle_ms = [4, 0, 8, 3.875, 5, 5, 0, 6, 0, 4, 0, 7, 0, 4]
    second = [("C1", 8 * at, 8 * at + 8 - idle) for at, idle in enumerate(idle_ms)]
    table = section(analyse(tasks(("C0", 0, 112), *second), step_ms=8)).tables["Worst intervals"]
    # Steps count from half of the worst, which 4 is and 3.875 is not. Five are kept, and of equals the earliest.
    expected = [(32, 48, 5), (16, 24, 4), (88, 96, 3.5), (56, 64, 3), (0, 8, 2)]
    assert rows(table) == [[start, end, approx(lost), "C0"] for start, end, lost in expected]


def test_an_intervals_busiest_resource_is_weighed_by_time():
    # The last step is 4 ms wide. C0's utilisations add up to more, .3 + 1 against .8, but it works 7 ms against 8.
    trace = tasks(("C0", 0, 3), ("C0", 10, 14), ("C1", 0, 8))
    # (.8 - .55) x 10 + (1 - .5) x 4
    assert "The worst interval, 0 to 14 ms, lost 4.50 ms; C1 was busiest." in said(trace)


def test_a_kind_is_spread_over_the_types_that_run_it():
    on_cpus = [(f"C{number}", 0, end, "k" * 120) for number, end in enumerate([1, 2, 3, 10])]
    trace = tasks(*on_cpus, ("C4", 0, 1, "other"), ("G0", 0, 10, "other"), ("H0", 0, 1, "third"))
    # 16 / 5 = 3.2 over the Cs, and 11 / 6 over the Cs and the G.
    table = analyse(trace).tables["kinds"].sort_values("lost_ms", ascending=False)
    assert table["mean_ms"].to_list() == approx([11 / 6, 3.2, 1])
    assert table["worst_resources"].to_list() == ["G0, C4", "C3, C2, C1", "H0"]
    assert said(tasks(*on_cpus))[-1] == (
        f"Most of the loss comes from tasks of the kind {'k' * 66}…{'k' * 33}: 6.00 ms of 6.00 ms."
    )


def test_a_kind_that_loses_less_than_a_millisecond_is_named():
    assert said(tasks(("C0", 0, 1), ("C1", 0, 0.5)))[-1] == (
        "Most of the loss comes from tasks of the kind k: 250 µs of 250 µs."
    )


def node_sentences(*work):
    """Each is a resource, its node and its busy time."""
    trace = tasks(*((name, 0, busy_ms) for name, _, busy_ms in work), nodes=[node for _, node, _ in work])
    return [sentence for sentence in said(trace) if sentence.startswith("Of ")]


def test_the_busiest_node_of_each_type():
    cpus = [("C0", "x", 9), ("C1", "x", 1), ("C2", "y", 8), ("C3", "z", 2)]
    on_one_node = [("A0", "x", 9), ("A1", "x", 1)]
    never_busy = [("B0", "x", 0), ("B1", "y", 0)]
    # The nodes' means are 5, 8 and 2, and 8 / 5 = 1.6.
    assert node_sentences(*cpus, *on_one_node, *never_busy) == [
        "Of 3 nodes, y has the busiest workers of type C, 60% above the mean."
    ]


def test_nodes_are_named_for_three_types_at_most():
    work = [row for letter in "ABCD" for row in ((f"{letter}0", "x", 3), (f"{letter}1", "y", 1))]
    assert node_sentences(*work) == [
        f"Of 2 nodes, x has the busiest workers of type {letter}, 50% above the mean." for letter in "ABC"
    ]


def test_the_percentiles_of_the_busy_tasks_durations():
    trace = tasks(("C0", 5, 6), ("C1", 5, 106), ("C2", 5, 900, "idle"))
    assert section(analyse(trace)).duration_percentiles_ms == approx(list(range(1, 102)))


def test_the_counts_in_the_notes():
    before_zero = [("C0", -0.2, 4), ("C1", -0.1, 1, "ncclAllReduce")]
    nested = [("C0", 1, 2), ("C0", 2, 3), ("C0", 3, 4), ("C0", 3.5, 3.5)]  # an instant takes no time from anything
    roster = pd.DataFrame(index=["C0", "C1", "C2", "C3", "C4"])
    assert analyse(tasks(*before_zero, *nested, ("C2", 0, 1), ("C9", 0, 50)), roster).notes == [
        "The roster has 5 resources, of which 3 are in the trace.",
        "In the roster but not in the trace, so idle throughout: C3, C4.",
        "Not in the roster, so their tasks are left out: C9.",
        "NCCL kernels count as busy, though they may only wait for other ranks; set the option idle to 'nccl*' if so.",
        "3 tasks start inside another, as nested calls do. That time counts once, for the inner one.",
        "2 tasks start before time 0; time before 0 counts nowhere.",
    ]
    assert analyse(THREE).notes == []


def test_the_run_lasts_as_long_as_the_chosen_resources_and_range():
    assert analyse(THREE, pd.DataFrame(index=["C2"])).summary["run_ms"] == 122 - 100
    late = replace(THREE, origin_ms=1000)
    result = analyse(late, from_ms=1105, to_ms=1132)
    assert result.summary["run_ms"] == 27
    assert result.tables["resources"]["busy_ms"].to_list() == [27, 10 + 2, 5 + 2]
    assert result.tables["metrics"]["step"].unique().tolist() == [110, 111, 112, 113]
    assert result.notes == ["To keep their precision, start_ms and end_ms in the results count from 1000 ms."]


def test_each_run_is_compared_with_the_first():
    faster = tasks(("C0", 0, 30), ("C1", 0, 24))
    slower = tasks(("C0", 0, 20), ("C1", 40, 50))
    result = compare({"old": analyse(THREE), "new": analyse(faster), "bad": analyse(slower)})
    shown = section(result)
    pairs = [compare({"old": analyse(THREE), name: analyse(run)}) for name, run in [("new", faster), ("bad", slower)]]
    sentence = (
        "{} takes {} times as long as old. Load balance (mean over longest busy time) is {} "
        "against 0.69, and parallel efficiency (the mean share of time spent busy) is {} against 0.60; 1 is ideal."
    )
    assert [section(pair).findings[-1] for pair in pairs] == [
        # 30 / 40, 27 / 30 and 27 / 30
        sentence.format("new", "0.75", "0.90", "0.90"),
        # 50 / 40, 15 / 20 and 15 / 50
        sentence.format("bad", "1.25", "0.75", "0.30"),
    ]
    # Three steps lose 5 ms each, and a third of that remains over the whole run.
    assert rows(shown.tables["The runs"])[2] == ["bad", 2, 50, 0.75, 20 / 50, 0.3, 20 - 15, 15, "unclear"]
    assert rows(result.tables["kinds"][["run", "kind"]]) == [
        ["old", "solve"],
        ["old", "io"],
        ["new", "k"],
        ["bad", "k"],
    ]
    [note] = result.notes
    assert "not taken for repeats" in note


def test_runs_with_different_steps_get_a_note():
    result = compare({"fine": analyse(THREE, step_ms=5), "coarse": analyse(THREE)})
    assert result.notes == ["The runs use different steps, so only their whole-run figures compare."]

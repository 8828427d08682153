"""The right behaviour for each of StarVZ's 18 quirks (steps/starvz.py lists them), worked by hand."""

import math

import pandas as pd
from pytest import approx  # noqa: PT013
from support import tasks

from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions


def steps(trace, model="homogeneous", step=10, roster=None, **options):
    table = of_workers(trace, ImbalanceOptions(step_ms=step, models=model, **options), roster).tables["metrics"]
    return list(table.itertuples())


def mixed(*rows, **options):
    return steps(tasks(*rows), "heterogeneous", **options)


def test_1_the_roster_is_explicit_and_used_in_every_formula():
    roster = pd.DataFrame(index=["C0", "C1", "C2", "C3"])
    for model in ("homogeneous", "power", "heterogeneous"):
        [step] = steps(tasks(("C0", 0, 10), ("C1", 0, 10)), model, roster=roster)
        assert (step.avg, step.ip) == approx((0.5, 0.5 * 4 / 3))


def test_2_powers_are_paired_by_resource():
    [step] = steps(tasks(("10_C", 0, 10), ("2_C", 0, 5), nodes=["10", "2"]), "power")
    assert step.avg == approx((1 * 0.1 + 0.5 * 0.2) / 0.3)


def test_3_a_tie_gives_one_ip_from_the_least_powerful():
    [step] = steps(tasks(("A0", 0, 5), ("A0", 5, 10), ("B0", 0, 10), ("C0", 0, 5)), "power")
    assert step.ip == approx((1 - 0.4 / 0.5) * 0.5 / (0.5 - 0.1))


def test_4_a_resource_without_the_reference_kind_takes_its_types_mean():
    [step] = steps(tasks(("C0", 0, 10), ("C1", 0, 5), ("C2", 0, 2, "other")), "power", power_task="k")
    assert step.avg == approx((0.1 + 0.5 * 0.2 + 0.2 * 0.15) / 0.45)


def test_5_a_task_that_starts_at_zero_counts():
    assert mixed(("C0", 0, 10), ("C1", 5, 10))[0].abe_ms == approx(7.5)


def test_6_the_part_of_a_task_after_zero_counts():
    [step] = steps(tasks(("C0", -0.4, 5), ("C1", 0, 10)))
    assert step.avg == 0.75


def test_more_than_a_start_up_before_zero_counts_too():
    trace = tasks(("C0", -20, 10), ("C1", 0, 10))
    assert [(step.step, step.avg) for step in steps(trace)] == [(-2, 0.5), (-1, 0.5), (0, 1)]
    assert [step.step for step in steps(trace, from_ms=0)] == [0]
    assert [step.step for step in steps(trace, from_ms=-10)] == [-1, 0]


def test_7_the_last_step_is_divided_by_what_it_covers():
    assert [step.avg for step in steps(tasks(("C0", 0, 12), ("C1", 0, 11)))] == [1, 0.75]
    assert len(steps(tasks(("C0", 0, 20)))) == 2


def test_8_an_idle_step_has_zeros_and_no_ratios():
    for model in ("homogeneous", "heterogeneous"):
        idle = steps(tasks(("C0", 0, 10), ("C1", 20, 30)), model)[1]
        assert (idle.it, idle.avg, idle.std) == (0, 0, 0)
        assert math.isnan(idle.ip)
    assert math.isnan(steps(tasks(("C0", 0, 10)))[0].std)


def test_9_an_idle_accelerator_adds_capacity():
    assert mixed(("C0", 0, 10), ("G0", 10, 12.5))[0].abe_ms == approx(1 / (1 / 10 + 1 / 2.5))


def test_10_a_task_that_ends_on_an_edge_is_no_cost_sample_of_the_next_step():
    assert mixed(("C0", 8, 10), ("C1", 10, 20))[1].abe_ms == approx(5)


def test_11_costs_are_weighted_and_keep_their_outliers():
    short = [("C0", start, start + 1) for start in range(5)]
    assert mixed(*short, ("C1", 0, 10))[0].abe_ms == approx(7.5)


def test_12_the_bound_with_a_resource_fewer_is_not_capped():
    [step] = mixed(("C0", 0, 10), ("C1", 0, 8))
    assert (step.nmabe_ms, step.ip) == approx((18, 0.2))


def test_13_of_tied_types_the_smallest_bound_is_taken_whatever_the_names():
    for slow, fast in ("AB", "BA"):
        rows = [(f"{slow}0", 0, 10), (f"{fast}0", 0, 5), (f"{fast}0", 5, 10), (f"{fast}1", 0, 5)]
        assert mixed(*rows)[0].nmabe_ms == approx(4 * 5 / 2)


def test_14_the_only_resource_of_a_type_can_be_removed():
    assert mixed(("G0", 0, 10), ("C0", 0, 5))[0].nmabe_ms == approx(10)
    [stuck] = mixed(("G0", 0, 10, "gpu only"), ("C0", 0, 5))
    assert math.isinf(stuck.nmabe_ms)
    assert math.isnan(stuck.ip)


def test_15_a_task_of_no_duration_adds_no_work():
    assert mixed(("C0", 0, 10), ("C1", 3, 3))[0].abe_ms == approx(5)


def test_16_tasks_may_all_span_the_same_number_of_steps():
    assert [step.avg for step in steps(tasks(("C0", 0, 15), ("C1", 5, 20)))] == [0.75, 0.75]


def test_17_a_width_with_no_binary_form_invents_no_work_and_no_step():
    assert [step.avg for step in steps(tasks(("C0", 0.55, 1.0)), step=0.1)] == approx([1] * 5)
    assert len(steps(tasks(("C0", 0, 2.1)), step=0.3)) == 7
    assert math.isnan(steps(tasks(("C0", 0, 0.9), ("C1", 1.2, 1.5)), step=0.3)[3].ip)


def test_18_overlapping_tasks_are_not_added():
    result = of_workers(
        tasks(("C0", 1, 9, "outer"), ("C0", 2, 8, "inner"), ("C1", 0, 10, "other")), ImbalanceOptions(step_ms=10)
    )
    assert result.tables["utilization"]["utilization"].to_list() == [0.8, 1]
    assert result.tables["kinds"].set_index("kind")["total_ms"].to_dict() == {"other": 10, "inner": 6, "outer": 2}
    assert result.summary["overlaps"] == 1

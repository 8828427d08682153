"""The clock check's numbers, on records made up so that they can be worked by hand."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from trimtab.measure.settings.options import Clocks
from trimtab.model.clocks import ClockReadings, ClockRecord, ClockRecords, Rate, RatesAtLevel
from trimtab.model.host import Host, Rank
from trimtab.studies.clocks.advice import steady_clocks
from trimtab.studies.clocks.figures import clock_rates
from trimtab.studies.clocks.findings import findings
from trimtab.studies.clocks.run import run


def readings(**changes):
    sound = {"cost_ns": 20, "step_ticks": 30, "rate": 1e9, "rate_error": 0, "readings": 1000, "migrations": 40}
    return ClockReadings(**sound | {"backward": 0, "backward_across": 0} | changes)


def record(clocks, rates=None, ranks=(), flags=("constant_tsc", "nonstop_tsc"), clocksource="tsc"):
    """`rates` has each clock's rate at two levels."""
    host = Host("h", "cpu", "x86_64", "6", 1, 0, [0], list(flags), clocksource, None, None, 0.0, {})
    levels = [
        RatesAtLevel(level=ghz, clocks={name: Rate(rate=pair[at]) for name, pair in rates.items()})
        for at, ghz in enumerate([1.0, 2.0] if rates else [])
    ]
    where = {"clock_domain": "monotonic-ab", "clock_ticks": 7, "settings": {}, "host": host}
    return ClockRecord(**where, clocks=clocks, rates=levels, ranks=list(ranks), notes=[])


def studied(*records):
    return run(Clocks(), ClockRecords({f"node{at}": record for at, record in enumerate(records)}, []))


def sentences(*records):
    return findings(studied(*records)).findings


def test_a_posix_clocks_row():
    raw = readings(rate=1_000_005_000, rate_error=2e-6, backward=2, backward_across=3, stated_resolution_ns=4)
    [row] = studied(record({"monotonic": raw})).tables["clocks"].to_dict("records")
    expected = {
        "clock": "monotonic",
        "resolution_ns": 30,
        "cost_ns": 20,
        "backward_steps": 2 + 3,
        "ticks_per_s": 10**9,
        "domain": "monotonic-ab",
        "stated_resolution_ns": 4,
        "readings": 1000,
        "backward_across_cpus": 3,
        "migrations": 40,
        "drift_ppm": 5,  # 5,000 in 10^9
        "drift_error_ppm": 2,
        "rate_spread": np.nan,
        "shortest_interval_ns": 3000,  # 30 ns is 1% of it
        "host": "h",
        "machine": "node0",
    }
    assert row == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("counter", ["tsc", "cntvct"])
def test_a_cpu_counter_is_measured_in_its_own_ticks_and_against_its_earlier_rate(counter):
    # A tick is 0.5 ns, so 30 are 15 ns, less than the 20 ns of a reading. The rate fell by 6,000 in 2 x 10^9.
    raw = readings(rate=2e9, rate_error=1e-6, later=Rate(rate=1_999_994_000, rate_error=3e-6))
    row = studied(record({counter: raw})).tables["clocks"].iloc[0]
    assert row[["resolution_ns", "stated_resolution_ns", "shortest_interval_ns"]].to_list() == [15, 0.5, 2000]
    assert row[["ticks_per_s", "drift_ppm", "drift_error_ppm"]].to_list() == pytest.approx([2e9, -3, 1 + 3])


def test_a_clock_that_never_stepped_has_no_resolution():
    row = studied(record({"realtime": readings(step_ticks=0)})).tables["clocks"].iloc[0]
    assert row[["resolution_ns", "shortest_interval_ns"]].isna().all()


def test_domains_are_equal_only_where_readings_compare():
    names = ["monotonic_coarse", "realtime", "thread_cpu", "mpi_wtime"]
    table = studied(record(dict.fromkeys(names, readings()))).tables["clocks"]
    assert table["domain"].to_list() == ["monotonic-ab", "realtime-ab", "thread_cpu-ab-7", "mpi_wtime-ab-7"]


def test_the_findings_of_a_sound_host():
    # 1.8 x 10^9 lies between 2^30 and 2^31, and a double has 52 more bits, so it steps by 2^-22 s = 238.4 ns.
    result = studied(record({"monotonic": readings(), "realtime": readings()}))
    section = findings(result)
    assert section.findings == [
        "On h, use the monotonic clock (CLOCK_MONOTONIC of clock_gettime): it times intervals of 3.00 µs or more to "
        "within 1%. That rests on its smallest step and on the cost of a reading, which is 20.0 ns.",
        "No clock stepped backward, in 2,000 readings and 80 forced moves between CPUs.",
        "Keep times as integers: a double that holds the seconds since 1970 moves in steps of 238 ns.",
    ]
    assert section.numbers == {"node0/clock": "monotonic", "node0/cost-ns": 20, "node0/shortest-interval-ns": 3000}
    where = {"host": "h", "machine": "node0"}
    best = {"clock": "monotonic", "shortest_interval_ns": 3000, "cost_ns": 20, "resolution_ns": 30, **where}
    assert result.summary["recommended"] == section.timers == [best]
    assert result.tables["doubles"]["resolution_ns"].iloc[-1] == pytest.approx(238.4186)


def choice(clocks, **more):
    return studied(record(clocks, **more)).summary["recommended"][0]["clock"]


@pytest.mark.parametrize("other", ["tsc", "cntvct", "monotonic_raw"])
@pytest.mark.parametrize(("cost_ns", "switches"), [(14, True), (16, False)])
def test_another_clock_must_be_twice_as_fine_as_monotonics_30_ns(other, cost_ns, switches):
    clocks = {"monotonic": readings(), other: readings(step_ticks=1, cost_ns=cost_ns)}
    assert choice(clocks) == (other if switches else "monotonic")


@pytest.mark.parametrize("host", [{"flags": ["constant_tsc"]}, {"flags": ["nonstop_tsc"]}, {"clocksource": "hpet"}])
def test_the_tsc_needs_both_flags_and_the_kernels_trust(host):
    assert choice({"monotonic": readings(), "tsc": readings(step_ticks=1, cost_ns=1)}, **host) == "monotonic"


@pytest.mark.parametrize(("rate", "clock"), [(1000.9, "monotonic"), (1001.1, None)])
def test_a_rate_may_vary_by_a_thousandth(rate, clock):
    assert choice({"monotonic": readings()}, rates={"monotonic": (rate, 1000), "core_cycles": (1, 2)}) == clock


def test_a_clock_that_steps_backward_is_named_and_not_recommended():
    assert sentences(record({"monotonic": readings(backward_across=1), "realtime": readings()}))[:2] == [
        "On h, trust no short interval: each clock that could time one stepped backward or changed its rate.",
        "monotonic stepped backward, in 2,000 readings and 80 forced moves between CPUs.",
    ]


def test_rates_while_the_cores_clock_changes():
    rates = {"core_cycles": (1.2e9, 3e9), "monotonic": (1e9, 1e9), "tsc": (2e9, 3e9)}  # 3 / 1.2 = 2.5
    changing = record({"monotonic": readings(), "tsc": readings()}, rates)
    result = studied(changing)
    assert result.tables["clocks"]["rate_spread"].to_list() == [0, 0.5]
    first = {"clock": "core_cycles", "level": "1.0", "ticks_per_s": 1.2e9, "basis": "counted"}
    assert result.tables["rates"].iloc[0].to_dict() == first | {"host": "h", "machine": "node0"}
    assert sentences(changing)[2] == (
        "While the CPU's frequency changed by a factor of 2.50 (counted), "
        "monotonic ticked at a steady rate; tsc did not tick at a steady rate."
    )


def test_a_clock_is_named_once_and_holds_only_if_it_does_on_every_node():
    clocks = {"monotonic": readings(backward=1), "tsc": readings()}
    nodes = [record(clocks, {"core_cycles": (1, 2), "monotonic": (1, 1), "tsc": (1, top)}) for top in (1, 2)]
    assert sentences(*nodes)[2].startswith("monotonic stepped backward")
    rates = steady_clocks(studied(*nodes))
    assert (rates.held, rates.did_not_hold) == (["monotonic"], ["tsc"])


def test_a_node_that_could_not_pin_casts_no_doubt_on_one_that_could():
    rates = {"core_cycles": (1, 2), "monotonic": (1, 1)}
    pinned = record({"monotonic": readings()}, rates)
    unpinned = pinned.model_copy(update={"rates": [RatesAtLevel(level="unpinned", clocks=pinned.rates[0].clocks)]})
    result = studied(pinned, unpinned)
    assert steady_clocks(result).core_factor == 2
    assert set(clock_rates.KIND.rows_of(result)["machine"]) == {"node0"}


def test_the_figure_of_rates_rises_with_frequency_and_gives_a_clock_one_look():
    x86 = record({"monotonic": readings()}, {"core_cycles": (1, 2), "monotonic": (1, 1), "tsc": (1, 1)})
    arm = record({"monotonic": readings()}, {"core_cycles": (1, 2), "cntvct": (1, 1), "monotonic": (1, 1)})
    arm.rates.reverse()
    result = studied(x86, arm)
    figure = Figure()
    clock_rates.KIND.draw(figure, clock_rates.KIND.rows_of(result), result)
    rising = [line for axes in figure.axes for line in axes.lines if max(line.get_ydata()) != min(line.get_ydata())]
    assert [line.get_xydata().tolist() for line in rising] == [[[1, 1], [2, 2]]] * 2
    assert rising[0].get_color() == rising[1].get_color()


@pytest.mark.parametrize(("factor", "shows_nothing"), [(1.09, True), (1.1, False)])
def test_the_node_whose_core_clock_moved_least_decides_whether_rates_show_anything(factor, shows_nothing):
    nodes = [record({"monotonic": readings()}, {"core_cycles": (1, top), "monotonic": (1, 1)}) for top in (3, factor)]
    sentence = sentences(*nodes)[3]
    assert f"changed by a factor of {factor:.2f}" in sentence
    assert sentence.endswith("this shows nothing.") == shows_nothing


def test_the_rank_that_may_lie_furthest_from_rank_0():
    # Rank 1 may be 500 + 10 ns away, and rank 2 400 + 200.
    ranks = [
        Rank(0, "h", "a", True, 0, 0, wtime_offset_ns=0, wtime_error_ns=0),
        Rank(1, "h", "a", True, 0, 0, wtime_offset_ns=500, wtime_error_ns=10),
        Rank(2, "g", "b", False, 0, 0, wtime_offset_ns=-400, wtime_error_ns=200),
    ]
    assert sentences(record({"monotonic": readings()}, ranks=ranks))[2] == (
        "The 3 ranks read 2 different system clocks, so compare times only between ranks with the same domain in "
        "ranks.csv. The largest offset of MPI_Wtime from rank 0 is -400 ns ± 200 ns, and MPI does not promise that "
        "they agree (MPI_WTIME_IS_GLOBAL)."
    )


@pytest.mark.parametrize(("clocksource", "notes"), [("tsc", 1), ("hpet", 0)])
def test_clocks_that_share_the_cpus_counter_get_a_note(clocksource, notes):
    assert len(studied(record({"monotonic": readings()}, clocksource=clocksource)).notes) == notes

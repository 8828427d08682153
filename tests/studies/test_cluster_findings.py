"""Every number in the findings on a cluster, worked by hand."""

import math

import pytest
from pytest import approx  # noqa: PT013
from support import write

from trimtab.analysis.cluster import anomalies, parts
from trimtab.analysis.cluster.selection import ClusterSelection
from trimtab.analysis.cluster.windows import Windows
from trimtab.readers.alibaba.conversion import convert_alibaba
from trimtab.readers.alibaba.converted import open_converted
from trimtab.storage.results import read_result, write_result
from trimtab.studies.cluster.findings import findings


def machine(name, cores):
    return f"{name},0,1,1,{cores},100,USING"


def usage(name, time_s, percent):
    return f"{name},{time_s},{percent},1,,,1,1,1"


def attempt(name, start_s, end_s, cpu_percent):
    return f"i,M1,j_1,1,Terminated,{start_s},{end_s},{name},1,1,{cpu_percent},1,1,1"


def container(name, host, application, time_s=0, status="started"):
    """It asks for one core."""
    return f"{name},{host},{time_s},{application},{status},100,100,1"


def sample(name, host, time_s, cpi, cpu_percent=50):
    return f"{name},{host},{time_s},{cpu_percent},1,{cpi},,,1,1,1"


def converted(folder, **tables):
    for name, lines in tables.items():
        write(folder / "published" / f"{name}.csv", "\n".join(lines))
    (folder / "converted").mkdir()
    convert_alibaba(folder / "published", folder / "converted")
    return open_converted(folder / "converted")


def analyse(cluster, **selection):
    return parts.cluster_imbalance(Windows(cluster, ClusterSelection(**{"start_s": 0} | selection)))


# Shares of capacity in the windows from 60, 120 and 180 s:
#              measured       attributed      requested
#   m_1      .1  .4  .1      .2  .2  .2      .4  .4  .8
#   m_2      .2  .4  .1      .1  .1  .1      .4  .4  .4
#   m_3      .3  .4   1       0  .9  .9       0  .2  .2
@pytest.fixture(scope="module")
def three_machines(tmp_path_factory):
    return converted(
        tmp_path_factory.mktemp("three"),
        machine_meta=[machine("m_1", 10), machine("m_2", 10), machine("m_3", 20)],
        machine_usage=[
            *(usage("m_1", 60, 10), usage("m_1", 120, 40), usage("m_1", 180, 10)),
            *(usage("m_2", 60, 20), usage("m_2", 120, 40), usage("m_2", 180, 10)),
            *(usage("m_3", 90, 30), usage("m_3", 120, 40), usage("m_3", 180, 100)),
        ],
        batch_task=["M1,4,j_1,1,Terminated,60,240,400,1"],
        batch_instance=[
            attempt("m_1", 60, 240, 200),
            attempt("m_1", 180, 240, ""),
            attempt("m_2", 60, 240, 100),
            attempt("m_3", 120, 240, 1800),
        ],
    )


def test_the_sentence_on_each_series(three_machines):
    shown = findings(analyse(three_machines))
    assert shown.findings == [
        # max / mean - 1 is .5, 0 and 1.5. The means are .2, .4 and .4. m_3 misses half a window: 8.5 / 9.
        "By measured load (the CPU use that the machines report), the busiest of 3 machines is 50% above the mean; "
        "resources.csv shows which machines to relieve or to fill. That is the median over windows of 60 s, and "
        "94.4% of the load is known. Mean load is 33.3% of capacity.",
        # 1, 1.25 and 1.25. The means are .1, .4 and .4. One of the last window's four attempts has no usage: 2.75 / 3.
        "By attributed load (what their jobs and containers use), the busiest is 125% above the mean, and "
        "91.7% of the load is known. Mean load is 30.0% of capacity.",
        # .5, .2 and .71. The nine shares add up to 3.2.
        "By requested load (what their jobs and containers ask for), the busiest is 50% above the mean, and "
        "100.0% of the load is known. Mean load is 35.6% of capacity.",
    ]
    assert shown.numbers == {
        "measured-imbalance": "0.500",
        "attributed-imbalance": "1.25",
        "requested-imbalance": "0.500",
    }
    assert shown.method[0].startswith("From 60 to 240 s.")


def test_the_table_of_series(three_machines):
    measured = findings(analyse(three_machines)).tables["Over the windows"].iloc[0]
    # The first window is the median one. Its std is .1, and its 99th percentile lies 98% of the way from .2 to .3.
    assert measured.to_list() == approx(["measured", 0.5, 0.1 / 0.2, 0.298 / 0.2, 1 / 3, 8.5 / 9])


def test_each_machines_means_and_busy_time(three_machines):
    last = analyse(three_machines).tables["resources"].set_index("resource").loc["m_3"]
    expected = {"busy_ms": 1.7 * 60_000, "measured": 1.7 / 3, "attributed": 1.8 / 3, "requested": 0.4 / 3}
    assert last.to_dict() == approx(expected)


def test_a_large_cluster_keeps_only_groups_of_machines(three_machines, monkeypatch):
    monkeypatch.setattr(parts, "HEAT_ROWS", 2)
    monkeypatch.setattr(parts, "MAX_UTILIZATION_CELLS", 3 * 3)
    assert len(analyse(three_machines).tables["utilization"]) == 3 * 3 * 3
    monkeypatch.setattr(parts, "MAX_UTILIZATION_CELLS", 8)
    result = analyse(three_machines)
    assert "utilization" not in result.tables
    assert result.notes[-1] == "utilization.csv is left out past 8 windows times machines; see heat.csv."
    heat = result.tables["heat"].query("series == 'measured' and step == 1")
    assert heat.set_index("first_machine")["utilization"].to_dict() == approx({"m_1": (0.1 + 0.2) / 2, "m_3": 0.3})


def test_a_range_is_widened_to_whole_windows(three_machines):
    shown = findings(analyse(three_machines, start_s=125, end_s=151, window_s=30, machines=["m_1", "m_3"]))
    assert shown.method[0].startswith("From 120 to 180 s.")
    # .9 / .55 - 1
    assert "the busiest of 2 machines" in shown.findings[0]
    assert "containers use), the busiest is 64% above the mean" in shown.findings[1]


def test_a_range_without_load(three_machines):
    shown = findings(analyse(three_machines, end_s=90, window_s=30, machines="m_3"))
    assert shown.findings == ["The chosen machines have no load in this time range; choose other machines or times."]


def test_a_sample_holds_for_five_minutes(tmp_path):
    cluster = converted(tmp_path, machine_usage=[usage("m_1", 30, 20), usage("m_1", 420, 60)])
    metrics = analyse(cluster).tables["metrics"]
    # The first sample covers 30 to 330 s.
    assert metrics["coverage"].to_list() == [0.5, 1, 1, 1, 1, 0.5, 0, 1]
    assert metrics["avg"].to_list() == approx([0.2] * 6 + [math.nan, 0.6], nan_ok=True)
    assert analyse(cluster, start_s=300, end_s=360).tables["metrics"]["coverage"].to_list() == [0.5]


def test_a_container_counts_from_its_start_to_its_stop(tmp_path):
    cluster = converted(
        tmp_path,
        machine_meta=[machine("m_1", 10)],
        container_meta=[container("c_1", "m_1", "a", 90), container("c_1", "m_1", "a", 195, "Stopped")],
        container_usage=[sample("c_1", "m_1", 150, 1)],
        machine_usage=[usage("m_1", 0, 1), usage("m_1", 239, 1)],
    )
    metrics = analyse(cluster).tables["metrics"].set_index("series")
    # One core of ten, for 0, 30, 60 and 15 s of the windows.
    assert metrics.loc["requested", "avg"].to_list() == approx([0, 0.05, 0.1, 0.025])
    # Its use, half a core, is unknown until 150 s.
    assert metrics.loc["attributed", "avg"].to_list()[:3] == approx([0, math.nan, 0.025], nan_ok=True)
    assert metrics.loc["attributed", "coverage"].to_list()[:3] == [1, 0, 0.5]


def application(name, slow_minutes, minutes=100, usual=1, slow=2):
    """A container for each list of slow minutes. The first runs on m_1, and the others on m_2."""
    meta = []
    samples = []
    for number, slow_ones in enumerate(slow_minutes):
        host = "m_2" if number else "m_1"
        meta.append(container(f"{name}_{number}", host, name))
        for minute in range(minutes):
            samples.append(sample(f"{name}_{number}", host, 60 * minute, slow if minute in slow_ones else usual))
    return meta, samples


def with_applications(folder, *applications, **tables):
    meta = [line for lines, _ in applications for line in lines]
    samples = [line for _, lines in applications for line in lines]
    return converted(folder, container_meta=meta, container_usage=samples, **tables)


SLOW_MINUTES = [
    [10, 11, 12, 13],  # the third and the fourth are anomalies
    [20, 22, 24],  # three within five minutes: an anomaly
    [30, 32, 35],  # three within six
    [40, 41],  # two, and the next container's do not add to them
    [42, 50, 60, 70, 80, 90, 95, 99],
]
NEVER_SLOW = [[]] * 5


@pytest.fixture(scope="module")
def noisy(tmp_path_factory):
    rising = [usage("m_1", 60 * minute, minute) for minute in range(100)]
    steady = [usage("m_2", 60 * minute, 80) for minute in range(100)]
    return with_applications(
        tmp_path_factory.mktemp("noisy"),
        application("calm", NEVER_SLOW),
        application("noisy", SLOW_MINUTES),
        application("four_containers", SLOW_MINUTES[:4]),
        application("too_short", SLOW_MINUTES, minutes=99),
        machine_usage=rising + steady,
    )


def test_cpi2_on_the_applications_with_enough_samples(noisy, tmp_path):
    result = analyse(noisy)
    shown = findings(result)
    # The machines' loads are 12%, 13% and 80%.
    assert shown.findings[-1] == (
        "A container's CPI (cycles per instruction) stayed well above the usual for its application in 3 samples, "
        "of 1 application, on machines at a median measured load of 13%. That may be interference or noise; "
        "anomalies.csv says where to look."
    )
    # 20 of the 500 samples are 2, so the mean is 1.04. The squared deviations are 20 x .96^2 + 480 x .04^2 = 19.2.
    threshold = 1.04 + 2 * math.sqrt(19.2 / 499)
    assert shown.tables["Applications"].to_numpy().tolist() == [
        ["noisy", approx(1.04), approx(threshold), 3],
        ["calm", 1, 1, 0],
    ]
    assert result.notes[-1] == (
        "2 of 4 applications are not checked for high cycles per instruction, "
        "which takes 5 containers with 100 samples each."
    )
    write_result(result, tmp_path)
    assert findings(read_result(tmp_path)).findings == shown.findings


def test_outliers_before_a_part_count_towards_an_anomaly_in_it(noisy):
    windows = Windows(noisy, ClusterSelection(start_s=0))
    spec = parts.specs_of([parts.analyse_part(windows, windows.all)])
    for minute, load in ((13, 0.13), (24, 0.8)):
        found = anomalies.anomalies(windows, range(minute, minute + 1), spec)
        assert found[["time_s", "machine_measured"]].to_numpy().tolist() == [[60 * minute, approx(load)]]


@pytest.mark.parametrize(("slow", "found"), [(1.0006, "No container's CPI"), (1.0007, "in 1 sample, of 1")])
def test_an_outlier_clears_the_threshold_by_more_than_rounding(slow, found, tmp_path):
    # Three of 500 samples round to 1.001: the mean is 1.000006 and the std .000077. With half of a thousandth for
    # rounding, an outlier lies above 1.00066.
    cluster = with_applications(tmp_path, application("a", [[1, 2, 3], [], [], [], []], slow=slow))
    last = findings(analyse(cluster)).findings[-1]
    assert found in last
    assert "measured load" not in last


def test_the_samples_that_count_towards_a_spec(tmp_path):
    samples = [
        sample("c", "m_1", 0, cpi=0.5, cpu_percent=25),
        sample("c", "m_1", 59, cpi=7),  # the minute's second
        sample("c", "m_1", 60, cpi=999.5),
        sample("c", "m_1", 120, cpi=7, cpu_percent=24),  # under a quarter of a core
        sample("c", "m_1", 180, cpi=0),
        sample("c", "m_1", 240, cpi=1000),
        sample("unknown", "m_1", 0, cpi=7),
    ]
    cluster = converted(tmp_path, container_meta=[container("c", "m_1", "a")], container_usage=samples)
    result = analyse(cluster)
    [spec] = result.tables["applications"].itertuples()
    assert (spec.samples, spec.mean_cpi, spec.std_cpi) == approx((2, 500, 999 / math.sqrt(2)))
    assert not any("CPI" in sentence for sentence in findings(result).findings)
    # A range that starts inside a minute does not take that minute's second sample for its first.
    assert analyse(cluster, start_s=50, window_s=10).tables["applications"]["samples"].to_list() == [1]

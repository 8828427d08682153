import gzip
import json
import tarfile

import numpy as np
import pandas as pd
import pytest
from support import RESOURCES, shared, write

from trimtab.analysis.cluster import anomalies
from trimtab.analysis.cluster.parts import analyse_part, cluster_imbalance, merge, specs_of
from trimtab.analysis.cluster.phases import cluster_loads
from trimtab.analysis.cluster.selection import ClusterSelection
from trimtab.analysis.cluster.series import load_series
from trimtab.analysis.cluster.windows import Windows
from trimtab.analysis.replay.causal import Setting
from trimtab.analysis.replay.totals import replay
from trimtab.balancers.balancer import built_in
from trimtab.errors import InputError
from trimtab.model.cluster import ClusterTable
from trimtab.readers.alibaba.conversion import convert_alibaba
from trimtab.readers.alibaba.converted import open_converted
from trimtab.storage.results import read_summary, staged
from trimtab.studies.cluster.options import Alibaba

TABLES = {
    "machine_meta": "m_1,0,7,1,96,100,USING\nm_2,0,8,1,96,100,USING\n",
    "container_meta": "c_1,m_2,0,app_1,started,400,400,10\nc_1,m_2,3630,app_1,started,800,800,10\n",
    "batch_task": "M1,2,j_1,1,Terminated,3500,3700,200,17.17\n",
    "batch_instance": (
        "a,M1,j_1,1,Terminated,3570,3660,m_1,1,1,50,60,17.17,101\n"
        "b,M1,j_1,1,Terminated,3600,3700,m_1,1,1,101,120,1,1\n"
        "c,M1,j_1,1,Failed,3600,3660,m_1,1,1,,,,\n"
        "d,M1,j_1,1,Failed,3600,0,m_1,1,1,,,,\n"
        "e,M1,j_1,1,Terminated,3600,3600,m_1,1,1,9,9,1,1\n"
        "f,M1,j_1,1,Ready,0,0,,1,1,,,,\n"
    ),
    "machine_usage": "m_1,3600,10,1,,,1,1,-1\nm_1,3615,50,1,,,1,1,101\nm_2,3330,20,1,,,1,1,5\nm_2,3640,101,1,,,1,1,5\n",
    "container_usage": "c_1,m_2,3600,50,50,1.2,,,1,1,1\nc_1,m_2,3630,50,50,1.2,,,1,1,1\n,m_2,3630,5,5,,,,1,1,1\n",
}


def converted(source, out, **options):
    with staged(out) as stage:
        convert_alibaba(source, stage, **options)
    return out


def published(folder, **tables):
    for name, text in tables.items():
        write(folder / f"{name}.csv", text)
    return folder


@pytest.fixture
def small(tmp_path):
    return converted(published(tmp_path / "in", **TABLES), tmp_path / "out", machine_memory_bytes=1000)


def windows(folder, **selection):
    return Windows(open_converted(folder), ClusterSelection(**{"start_s": 3540, "end_s": 3720} | selection))


def test_units_and_the_count_of_every_row(small):
    summary = read_summary(small)
    assert (summary["rows"], summary["core_seconds"]) == (6, 90 * 0.5 + 100 * 1.01)
    assert summary["excluded"] == {"no_machine": 1, "end_not_positive": 1, "cpu_avg_missing": 1, "zero_duration": 1}
    assert summary["tables"]["machine_usage"]["invalid_cells"] == {"cpu_util_percent": 1, "disk_io_percent": 2}
    first = pd.read_parquet(small / "batch_instance").iloc[0]
    assert first[["cores", "requested_cores", "memory_pct", "memory_bytes"]].to_list() == pytest.approx(
        [0.5, 2, 17.17, 171.7]
    )
    assert np.isnan(first["peak_memory_pct"])
    assert pd.read_parquet(small / "container_usage")["cores"].to_list() == [2, 4]


def test_the_three_series_by_hand(small):
    series = load_series(windows(small), range(60, 61))
    assert series["measured"].utilization[0] == pytest.approx([(15 * 0.1 + 45 * 0.5) / 60, 0.2])
    assert series["measured"].coverage == [0.75]  # m_2's sample runs out after 300 s
    assert series["attributed"].utilization[0] * 96 == pytest.approx([1.51, 3])
    assert series["attributed"].coverage == [0.75]  # c has no usage
    assert series["requested"].utilization[0] * 96 == pytest.approx([6, 6])


@pytest.mark.parametrize("window_s", [60, 7, 1000])
def test_phases_add_up_to_the_core_seconds(window_s, small):
    assert sum(
        phase.load.sum() for phase in cluster_loads(windows(small, window_s=window_s))
    ) * window_s == pytest.approx(146)


def test_a_phase_and_the_choice_of_machines(small):
    phase = cluster_loads(windows(small)).phase(60)
    assert dict(zip(phase.objects, phase.ended, strict=True)) == {"a:1": True, "b:1": False}
    assert (phase.pes.ids.tolist(), phase.pes.background.tolist(), phase.pes.memory.tolist()) == (
        [1, 2],
        [0, 3],
        [1000, 950],
    )
    assert (
        windows(small, failure_domains="8").machines.index.to_list()
        == windows(small, machines="*2").machines.index.to_list()
        == ["m_2"]
    )
    with pytest.raises(InputError, match="matches no machine"):
        windows(small, machines="m_9")


def test_a_replay_reports_memory_moved_and_machines_pushed_past_capacity(tmp_path):
    rows = (
        "a,M,j,1,T,60,180,m_1,1,1,200,1,60,1\nb,M,j,1,T,60,180,m_1,1,1,200,1,30,1\nc,M,j,1,T,60,180,m_2,1,1,1,1,80,1\n"
    )
    loads = cluster_loads(
        windows(converted(published(tmp_path / "in", batch_instance=rows), tmp_path / "out"), start_s=60, end_s=180)
    )
    phases = replay(loads, [Setting(built_in("refine")), Setting(built_in("trim"))]).tables["phases"]
    refine, trim = phases.groupby("strategy").tail(1).itertuples()
    assert (refine.migrations, refine.over_capacity, refine.over_limit_pe) == (1, 1, 2)
    assert refine.memory_moved in (30, 60)
    assert (trim.over_capacity, trim.memory_excess) == (0, 0)


def test_archives_headers_and_windows_line_ends_give_the_same(tmp_path):
    text, header = (
        TABLES["machine_usage"],
        "machine_id,time_stamp,cpu_util_percent,mem_util_percent,mem_gps,mkpi,net_in,net_out,disk_io_percent\n",
    )
    plain = published(tmp_path / "plain", machine_usage=text)
    write(
        tmp_path / "gz/machine_usage.csv.gz",
        gzip.compress((header + text + "\n").replace("\n", "\r\n").encode("utf-8-sig")),
    )
    (tmp_path / "tar").mkdir()
    with tarfile.open(tmp_path / "tar/machine_usage.tar.gz", "w:gz") as archive:
        archive.add(plain / "machine_usage.csv", "machine_usage.csv")
    first, *others = (
        pd.read_parquet(converted(tmp_path / name, tmp_path / f"{name}-out") / "machine_usage")
        for name in ("plain", "gz", "tar")
    )
    assert len(first) == 3
    assert all(first.equals(other) for other in others)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("batch_instance.csv", "41562,41618,120,686,299,Terminated,1,1,1.5,0.29,,\n", "v2017"),
        ("server_usage.csv", "1\n", "v2017"),
        ("batch_instance.csv", TABLES["batch_instance"] + "\ng,M1,j_1,1,T,x,1,m_1,1,1,1,1,1,1\n", "line 8, start_time"),
        ("batch_instance.csv", TABLES["batch_instance"] + "g,M1", "line 7"),
        ("batch_instance.csv", "g,M1,j_1,1,T,1,1e12,m_1,1,1,1,1,1,1\n", "row 1: end_time"),
        ("batch_instance.csv.gz", gzip.compress(TABLES["batch_instance"].encode())[:-9], "cut short"),
    ],
    ids=range(6),
)
def test_bad_input_leaves_nothing(name, data, message, tmp_path):
    with pytest.raises(InputError, match=message):
        converted(write(tmp_path / "in" / name, data).parent, tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_the_result_does_not_depend_on_the_split(tmp_path):
    study = Alibaba(trace="", end_s=180_000, window_s=90, split_s=1700)
    chosen = Windows(open_converted(converted(RESOURCES / "alibaba-synthetic", tmp_path)), study)
    parts = [analyse_part(chosen, part) for part in study.parts]
    split = merge(chosen, parts, [anomalies.anomalies(chosen, part, specs_of(parts)) for part in study.parts])
    for name, table in cluster_imbalance(chosen).tables.items():
        pd.testing.assert_frame_equal(split.tables[name], table, check_exact=True)
    # The generator raises CPI on machines that are more than half full.
    assert len(split.tables["anomalies"]) > 50
    assert split.tables["anomalies"]["machine_attributed"].min() > 0.5


def test_the_real_samples(tmp_path):
    expected = json.loads(shared("alibaba2018/expected.json").read_text())
    summary = read_summary(converted(shared("alibaba2018"), tmp_path / "out"))
    for name, tally in summary["tables"].items():
        assert tally["rows"] == expected[name]["rows"] == tally["used"] + sum(tally["excluded"].values())
        if name.startswith("batch"):
            assert tally["excluded"] | {"usable": tally["used"]} == expected[name]["rows_by_first_matching_reason"]
    joined = pd.read_parquet(tmp_path / "out/container_usage")["cores"].dropna()
    assert (len(joined), joined.mean()) == pytest.approx(
        [expected["container_usage"][key] for key in ("rows_joining_container_meta", "mean_cores_joined")]
    )
    chosen = windows(tmp_path / "out", start_s=0, end_s=700_000, window_s=300)
    cells = (
        300
        * chosen.integrate(
            chosen.read(ClusterTable.BATCH_ATTEMPTS, chosen.all, ["start_s", "end_s", "cores"]), "cores", chosen.all
        ).total
    )
    assert summary["core_seconds"] == pytest.approx(cells.sum()) == expected["batch_instance"]["core_seconds_usable"]
    assert cells[378_000 // 300].sum() == pytest.approx(
        expected["batch_instance"]["windows_300s"]["busiest"]["core_seconds"]
    )
    with pytest.raises(InputError, match="v2017"):
        converted(shared("alibaba2017"), tmp_path / "old")


def test_time_outside_the_trace_and_machines_that_join_later_are_not_idle(tmp_path):
    meta = "".join(f"m_{number},{time},1,1,96,100,USING\n" for number, time in ((1, 0), (2, 0), (3, 9000)))
    attempts = "".join(f"{number},M,j,1,T,90,210,m_{number},1,1,4800,1,1,1\n" for number in (1, 2))
    folder = converted(published(tmp_path / "in", machine_meta=meta, batch_instance=attempts), tmp_path / "out")
    chosen = windows(folder, start_s=0, end_s=6000)
    metrics = cluster_imbalance(chosen).tables["metrics"]
    assert metrics[["avg", "pi", "coverage"]].to_numpy().tolist() == [[0.5, 0, 0.5], [0.5, 0, 1], [0.5, 0, 0.5]]
    assert cluster_loads(chosen).phase(2).pes.available.tolist() == [True, True, False]


def test_a_replay_says_how_much_load_is_unknown(small):
    result = replay(cluster_loads(windows(small, start_s=3600, end_s=3660)), [Setting(built_in("none"))])
    assert result.tables["phases"]["coverage"].to_list() == [0.75]
    assert "a load for 75.0% of the time" in result.notes[-1]

"""What to alert on in counts that were only watched: controls, planted incidents, marks and the figure."""

from itertools import product

import numpy as np
import pytest
from cpi_runs import CYCLES_CPI, REF_CYCLES_CPI
from matplotlib.figure import Figure
from support import FIXTURES, write
from watched import counts, perf_csv, series

from trimtab import api
from trimtab.model.result import Result
from trimtab.storage.results import read_result, write_result
from trimtab.studies import study_named
from trimtab.studies.cpi.production.alerts import alert
from trimtab.studies.cpi.production.gaps import marks_of
from trimtab.studies.cpi.production.part import production_part

INCIDENT = FIXTURES / "counters/incident.csv"
CLOCKS = ("jumps", "wanders", "turbo once", "steady")
STALL_SHARES = (0, 0.2, 0.5, 0.8, 1)


def judged(table):
    watched = series(table)
    return alert(watched, marks_of(watched))


def analysed(tmp_path, **by_cgroup):
    return api.cpi(write(tmp_path / "perf.csv", perf_csv(by_cgroup)))


def cells(table, *names):
    return table[list(names)].to_numpy().tolist()


@pytest.fixture(scope="module")
def incident():
    return api.cpi(INCIDENT)


def test_the_hour_with_one_incident(incident):
    tables = incident.tables
    assert cells(tables["anomalies"], "scope", "start_s", "end_s") == [["cgroup=pods/web", 2000, 2300]]
    assert cells(tables["alerts"], "alert_on", "threshold") == [["cycles", 1.1], ["ref-cycles", 2.11]]
    assert incident.summary["watch"] == "depends"
    advice, incidents, _ = api.findings(incident)
    assert advice.startswith(
        f"Alert on cgroup=pods/web when its {CYCLES_CPI} is above 1.10, and on cgroup=pods/db when"
    )
    assert "from 2,000 s to 2,300 s, with its CPI 60% above" in incidents


def test_one_multiplexed_interval_costs_only_itself(incident):
    assert cells(incident.tables["gaps"], "start_s", "end_s", "reason") == [[770, 780, "multiplexed"]] * 2
    assert incident.tables["alerts"]["intervals"].to_list() == [359, 359]
    assert cells(incident.tables["runs"], "valid", "elapsed_s") == [[True, 3590]] * 2


def test_its_own_samples_give_the_same_answer(incident, tmp_path):
    write_result(incident, tmp_path / "out")
    assert api.findings(api.cpi(tmp_path / "out/samples.csv")) == api.findings(read_result(tmp_path / "out"))


def test_controls_give_next_to_no_incident_and_never_the_wrong_cpi():
    noises = [(0.02, 0), (0.05, 0.8), (0.05, 0.95)]
    alarms = 0
    for seed, (clock, share, (noise, memory), size) in enumerate(product(CLOCKS, STALL_SHARES, noises, (60, 360, 999))):
        row, episodes = judged(counts(seed, share, clock, noise, memory, size))
        alarms += bool(episodes)
        if row["grounds"] == "shown" and share in (0, 1):
            assert row["alert_on"] == ("cycles", "ref-cycles")[share]
    assert alarms <= 2  # of 180


@pytest.mark.parametrize(("noise", "memory", "slowdown"), [(0.02, 0, 0.2), (0.02, 0.8, 0.3), (0.05, 0.9, 1.0)])
def test_planted_incidents_are_found_and_leave_the_threshold_alone(noise, memory, slowdown):
    found = 0
    inflation = []
    for seed, (clock, share, length) in enumerate(product(CLOCKS, STALL_SHARES, (4, 30, 140))):
        row, episodes = judged(counts(seed, share, clock, noise, memory, incident=(150, length, slowdown)))
        control, _ = judged(counts(seed, share, clock, noise, memory))
        found += [(episode["start_s"], episode["end_s"]) for episode in episodes] == [(1500, 1500 + 10 * length)]
        inflation.append(row["threshold"] / control["threshold"])
    assert found >= 57  # of 60
    assert np.median(inflation) == pytest.approx(1, abs=0.01)


def test_a_slower_clock_does_not_hide_an_incident_that_comes_with_it():
    table = counts(clock="steady", incident=(100, 40, 0.3))
    table.iloc[100:140, table.columns.get_loc("ref_cycles")] = (table["ref_cycles"][100:140] * 1.3).astype(int)
    assert [episode["intervals"] for episode in judged(table)[1]] == [40]


def with_an_incident_at_a_faster_clock(clock):
    """Cycles CPI ignores the clock, but rises by 60% during the incident."""
    table = counts(clock=clock, incident=(100, 60, 0.6))
    table.iloc[100:160, table.columns.get_loc("ref_cycles")] = (table["ref_cycles"].iloc[100:160] / 1.35).astype(int)
    return table


@pytest.mark.parametrize(("clock", "verdict"), [("steady", ["none", ""]), ("jumps", ["cycles", "ref-cycles"])])
def test_the_verdict_does_not_take_an_incident_for_the_clocks_effect(clock, verdict, tmp_path):
    tables = analysed(tmp_path, a=with_an_incident_at_a_faster_clock(clock), calm=counts(1)).tables
    assert cells(tables["alerts"], "alert_on", "episodes") == [["cycles", 1], ["cycles", 0]]
    assert cells(tables["verdicts"], "verdict", "ruled_out")[0] == verdict
    assert "from 360 samples" in tables["verdicts"]["evidence"][1]


def test_two_slow_intervals_are_no_incident():
    assert judged(counts(incident=(100, 2, 3.0)))[1] == []


@pytest.mark.parametrize(
    ("table", "sentence"),
    [
        (counts(stall_share=0.5), f"{REF_CYCLES_CPI}, cycles^0.48 x ref-cycles^0.52 / instructions"),
        (counts(stall_share=0.5), "or a blend where neither held steady"),
        (counts(clock="steady"), "The clock moved by under 5%"),
        (counts(clock="turbo once", stall_share=0.5, noise=0.2, memory=0.9), "cannot tell which CPI is the steadier"),
        (counts().drop(columns="cycles"), f"its {REF_CYCLES_CPI} is above"),
        (counts(incident=(100, 260, 0.5)), "well below the usual for up to 28% of the time"),
        (
            counts(size=5, noise=0),
            "for longer: a threshold takes 20 usable intervals. So far, cgroup=a has a cycles CPI",
        ),
        (counts(size=5) * np.nan, "There is no CPI for cgroup=a"),
    ],
)
def test_what_the_data_cannot_tell_is_said(table, sentence, tmp_path):
    assert sentence in " ".join(api.findings(analysed(tmp_path, a=table)))


def test_ends_holes_and_idleness_are_marked_and_raise_no_alarm(tmp_path):
    idle = counts(size=100).astype(float)
    idle.iloc[20:30] *= [0.01, 0.01, 0.001]
    idle.iloc[50:52] = np.nan
    idle.iloc[90:] = np.nan
    holed = counts(size=80).drop(index=[410, 420])
    tables = analysed(tmp_path, idle=idle.drop(index=700), holed=holed.drop(index=700)).tables
    assert tables["anomalies"].empty
    assert cells(tables["gaps"], "scope", "start_s", "end_s", "reason") == [
        ["cgroup=idle", 200, 300, "nearly idle"],
        ["cgroup=holed", 400, 420, "gap"],
        ["cgroup=idle", 500, 520, "not counted"],
        ["cgroup=idle", 690, 700, "gap"],
        ["cgroup=holed", 690, 700, "gap"],
        ["cgroup=holed", 800, 1000, "ended"],
        ["cgroup=idle", 900, 1000, "ended"],
    ]


def test_a_timer_that_is_late_leaves_no_gap(tmp_path):
    table = counts(size=30).set_axis(np.cumsum([0.01, 0.01, 0.07] * 10))
    assert analysed(tmp_path, a=table).tables["gaps"].empty


def test_an_incident_goes_over_a_short_gap_but_not_a_long_one(tmp_path):
    table = counts(incident=(100, 60, 0.5)).drop(index=[1100, *range(1310, 1510, 10)])
    assert cells(analysed(tmp_path, a=table).tables["anomalies"], "start_s", "end_s") == [[1000, 1300], [1500, 1600]]


def test_counts_that_are_always_multiplexed_are_used_as_estimates(tmp_path):
    result = api.cpi(write(tmp_path / "perf.csv", perf_csv({"a": counts(size=40)}).replace(",100.00,", ",50.00,")))
    assert cells(result.tables["alerts"], "basis", "intervals") == [["estimated", 40]]
    assert "are estimates" in api.findings(result)[-1]
    assert "(estimated)" in api.findings(result)[0]


def test_the_same_cgroup_in_two_files_or_runs_is_kept_apart(tmp_path):
    text = perf_csv({"a": counts(size=30)})
    result = api.cpi([write(tmp_path / "mon.csv", text), write(tmp_path / "tue.csv", text * 2)])
    assert result.tables["alerts"]["scope"].to_list() == ["mon [cgroup=a]", "tue [cgroup=a]", "tue [cgroup=a] #2"]


def test_a_run_at_a_requested_frequency_is_no_watched_run():
    assert "alerts" not in api.cpi([{"file": INCIDENT, "requested_ghz": 2}]).tables


def test_the_figure_puts_incidents_first_and_keeps_a_brief_one_among_many_intervals():
    planted = {9: (900, 3, 0.5), 4: (100, 50, 0.5)}
    watched = [series(counts(at, size=4000, incident=planted.get(at, (0, 0, 0))), f"pod{at}") for at in range(10)]
    result = Result("cpi", production_part(watched).tables)
    kind = study_named("cpi").figures()["cpi-over-time"]
    rows = kind.rows(result)
    figure = Figure(figsize=(3.4, 3))
    pick = kind.pick(rows, 3.4)
    kind.draw(figure, pick.rows, result)
    assert pick.note == "The first 4 of 10 scopes"
    assert [axes.get_title() for axes in figure.axes] == ["pod4", "pod9", "pod0", "pod1"]
    brief = rows.query("scope == 'pod9' and metric == 'cycles CPI'")
    assert len(brief) < 410
    assert brief["value"].max() == pytest.approx(1.5, rel=0.05)
    assert set(rows["metric"]) == {"cycles CPI", "ref-cycles CPI"}

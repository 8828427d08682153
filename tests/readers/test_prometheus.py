"""Prometheus exports, from the file to the answer."""

import json

import numpy as np
import pandas as pd
import pytest
from support import write
from watched import counts, export

from trimtab import api
from trimtab.errors import InputError

START_S = 1_700_000_000
WEB = {"pod_namespace": "shop", "pod_name": "web-0", "container_name": "nginx", "node": "n1"}
NODE_METRICS = {"cycles": "cpucycles", "ref_cycles": "ref_cpucycles", "instructions": "instructions"}


def dated(**options):
    table = counts(size=120, **options)
    return table.set_axis(table.index + START_S)


def koordinator(table, labels=WEB):
    named = {"__name__": "koordlet_container_cpi", **labels}
    return [(named | {"cpi_field": field}, table[field]) for field in ("cycles", "instructions")]


def cadvisor(totals, cpu=0):
    named = {"__name__": "container_perf_events_total", "id": "/docker/1a", "name": "db", "cpu": str(cpu)}
    return [(named | {"event": event.replace("_", "-")}, totals[event]) for event in totals]


def analysed(tmp_path, **texts):
    return api.cpi([write(tmp_path / f"{name}.json", text) for name, text in texts.items()])


def stretches(table, *more):
    rows = table.assign(start_s=table["start_s"] - START_S, end_s=table["end_s"] - START_S)
    return rows[["start_s", "end_s", *more]].to_numpy().tolist()


def test_koordinators_gauges_give_incidents_and_a_doubt_about_the_clock(tmp_path):
    result = analysed(tmp_path, cpi=export(*koordinator(dated(incident=(50, 10, 0.4)))))
    assert stretches(result.tables["anomalies"], "scope") == [[500, 600, "shop/web-0/nginx"]]
    advice, incidents = api.findings(result)
    assert "a change of clock cannot be ruled out" in advice
    assert "from 2023-11-14 22:21:40 UTC to 2023-11-14 22:23:20 UTC" in incidents
    assert result.summary["watch"] == "undecided"


def test_a_value_that_the_query_repeats_counts_once(tmp_path):
    table = dated(incident=(50, 1, 1.0))
    finer = table.reindex(np.arange(table.index[0], table.index[-1] + 10, 2), method="ffill")
    result = analysed(tmp_path, cpi=export(*koordinator(finer)))
    assert len(result.tables["samples"]) == 120
    assert result.tables["anomalies"].empty
    assert result.tables["gaps"].empty
    assert result.notes[0].startswith("480 points only repeat")


def test_a_container_that_restarts_is_two_scopes_and_the_first_has_ended(tmp_path):
    table = dated()
    first = koordinator(table[:60], WEB | {"container_id": "a"})
    result = analysed(tmp_path, cpi=export(*first, *koordinator(table[70:], WEB | {"container_id": "b"})))
    gaps = stretches(result.tables["gaps"], "scope", "reason")
    assert gaps == [[600, 1200, "shop/web-0/nginx container_id=a", "ended"]]


def test_a_reset_or_a_gap_on_one_cpu_is_marked_and_never_a_cpi(tmp_path):
    table = dated(stall_share=1)
    restarted = pd.concat([table[:40].cumsum(), table[40:].cumsum()])
    holed = table.cumsum().astype(float).drop(table.index[80:83])
    holed.loc[table.index[100], "cycles"] = np.nan
    result = analysed(tmp_path, all=export(*cadvisor(restarted.drop(table.index[80:83])), *cadvisor(holed, cpu=1)))
    gaps = stretches(result.tables["gaps"], "reason")
    assert gaps == [[400, 410, "counter reset"], [800, 840, "gap"], [1000, 1020, "gap"]]
    samples = result.tables["samples"].set_index("time_s")
    assert (samples.index[samples["cpi"].isna()] - START_S).to_list() == [410, 840, 1010, 1020]
    known = samples.dropna(subset="cpi")
    assert known["cycles"].to_list() == (2 * table["cycles"][known.index]).to_list()
    assert result.tables["alerts"][["scope", "alert_on", "episodes"]].to_numpy().tolist() == [["db", "ref-cycles", 0]]


def scaled(table, shares, age=5000, past_share=1.0):
    """cAdvisor's counters and ratios for a container that ran for `age` steps before, counted for these shares."""
    work = table["cycles"] / table["cycles"].mean()
    ran = age * past_share + (work * shares).cumsum()
    ratio = ran / (age + work.cumsum())
    raw = table.mean() * age * past_share + table.mul(shares, axis=0).cumsum()
    counters = cadvisor(raw.div(ratio, axis=0).astype("int64"))
    return counters, [(labels | {"__name__": "container_perf_events_scaling_ratio"}, ratio) for labels, _ in counters]


def shares_with(share):
    return np.where(np.arange(120) // 10 == 5, share, 1.0)


@pytest.mark.parametrize("share", [0, 0.2, 0.9])
@pytest.mark.parametrize("ratios_exported", [1, 3])
def test_a_fall_of_cadvisors_lifetime_ratio_marks_its_intervals_and_no_others(share, ratios_exported, tmp_path):
    table = dated(incident=(80, 10, 0.6))
    counters, ratios = scaled(table, shares_with(share))
    result = analysed(tmp_path, ratio=export(*ratios[:ratios_exported]), counts=export(*counters))
    assert stretches(result.tables["gaps"], "reason") == [[500, 600, "multiplexed"]]
    assert stretches(result.tables["anomalies"]) == [[800, 900]]
    assert result.tables["samples"]["running_pct"][49:59].to_list() == pytest.approx([100 * share] * 10, abs=0.1)


@pytest.mark.parametrize(("share", "past_share"), [(1, 0.98), (1, 0.5), (0.5, 0.5)])
def test_the_past_in_cadvisors_ratio_changes_no_cpi(share, past_share, tmp_path):
    table = dated(incident=(50, 10, 0.6))
    counters, ratios = scaled(table, share, past_share=past_share)
    result = analysed(tmp_path, all=export(*counters, *ratios))
    assert result.tables["samples"]["cpi"].to_list() == pytest.approx(table.eval("cycles / instructions")[1:])
    assert stretches(result.tables["anomalies"]) == [[500, 600]]
    assert ("estimate" in " ".join(api.findings(result))) == (share < 1)


def test_a_fall_of_the_ratio_marks_rates_too(tmp_path):
    table = dated()
    counters, ratios = scaled(table, shares_with(0.2))
    rates = [
        ({name: labels[name] for name in labels if name != "__name__"}, own.diff() / 10) for labels, own in counters
    ]
    gaps = analysed(tmp_path, all=export(*rates, *ratios)).tables["gaps"]
    assert stretches(gaps, "reason") == [[500, 600, "multiplexed"]]


@pytest.mark.parametrize(
    ("cycles", "instructions"),
    [
        ("CYCLES_NOT_IN_HALT", "RETIRED_INSTRUCTIONS"),
        ("amd64_fam15h_interlagos::CPU_CLK_UNHALTED", "amd64_fam15h_interlagos::RETIRED_INSTRUCTIONS"),
        ("PERF_COUNT_HW_CPU_CYCLES", "perf::PERF_COUNT_HW_INSTRUCTIONS"),
        ("skx::CPU_CLK_THREAD_UNHALTED:THREAD_P:u=1", "skx::INST_RETIRED:ANY_P:u=1"),
        ("ls_not_halted_cyc", "ex_ret_instr"),
    ],
)
def test_other_names_of_the_events(cycles, instructions, tmp_path):
    totals = dated().cumsum()
    others = {"RETIRED_BRANCH_INSTRUCTIONS": totals["cycles"], "CPU_CLK_UNHALTED:RING0_TRANS": totals["ref_cycles"]}
    named = pd.DataFrame(others | {cycles: totals["cycles"], instructions: totals["instructions"]})
    series = [({"__name__": "container_perf_events_total", "event": event}, named[event]) for event in named]
    samples = analysed(tmp_path, all=export(*series)).tables["samples"]
    assert samples["cpi"].to_list() == pytest.approx(dated().eval("cycles / instructions")[1:])


def test_privilege_levels_are_scopes(tmp_path):
    totals = dated()[["cycles", "instructions"]].cumsum()
    both = pd.concat([totals.add_suffix(":u"), (totals * [3, 1]).add_suffix(":k")], axis=1)
    cpi = analysed(tmp_path, all=export(*cadvisor(both))).tables["samples"].groupby("scope")["cpi"].median()
    assert cpi.to_dict() == pytest.approx({"db levels=:k": 3, "db levels=:u": 1}, rel=0.02)


@pytest.mark.parametrize(("noise", "decimals"), [(0.004, 3), (0.004, 0), (0, 3)])
def test_rates_under_a_growing_load_are_no_counters(noise, decimals, tmp_path):
    steps = np.arange(120)
    load = 1e9 * (1 + steps / 61) * np.random.default_rng(0).normal(1, noise, (2, 120))
    rates = pd.DataFrame({"cycles": 2 * load[0], "instructions": load[1]}, START_S + 60 * steps).round(decimals)
    result = analysed(tmp_path, all=export(*(({"event": event}, rates[event]) for event in rates)))
    assert "read as rates" in result.notes[0]
    assert result.tables["samples"]["cpi"].to_list() == pytest.approx([2] * 120, rel=0.03)


@pytest.mark.parametrize("scale", [1, 1 / 3, 1e-9])
def test_counters_that_were_divided_or_reset_are_still_counters(scale, tmp_path):
    totals = pd.concat([dated()[:40].cumsum(), dated()[40:].cumsum()]) * scale
    result = analysed(tmp_path, all=export(*(({"event": event}, totals[event]) for event in totals)))
    assert stretches(result.tables["gaps"], "reason") == [[400, 410, "counter reset"]]


def test_node_exporter_in_a_file_for_each_event_and_half_of_the_time(tmp_path):
    totals = {cpu: dated(seed=cpu, stall_share=cpu).cumsum() for cpu in (0, 1)}

    def text(metric, event, rows):
        labels = {"__name__": f"node_perf_{metric}_total", "instance": "n1:9100"}
        return export(*((labels | {"cpu": str(cpu)}, totals[cpu][event][rows]) for cpu in totals))

    halves = {"early": slice(0, 61), "late": slice(60, None)}
    files = {
        event + half: text(metric, event, rows)
        for event, metric in NODE_METRICS.items()
        for half, rows in halves.items()
    }
    result = analysed(tmp_path, **files, other=text("branch_instructions", "cycles", halves["early"]))
    alerts = result.tables["alerts"][["scope", "alert_on", "intervals"]].to_numpy().tolist()
    assert alerts == [["cpu=0", "cycles", 119], ["cpu=1", "ref-cycles", 119]]
    assert result.notes[0].startswith("other.json: 2 series hold no cycles")


@pytest.mark.parametrize("kind", ["rates", "cumulative counters"])
def test_series_without_a_name_go_by_their_file_and_their_shape(kind, tmp_path):
    table = dated()
    values = table / 10 if kind == "rates" else table.cumsum()
    bare_lists = {
        event: json.dumps(json.loads(export(({"pod": "web"}, values[event])))["data"]["result"]) for event in table
    }
    result = analysed(tmp_path, **bare_lists)
    assert result.tables["samples"]["cpi"][-50:].to_list() == pytest.approx(table.eval("cycles / instructions")[-50:])
    assert f"read as {kind}" in result.notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"status":"error","errorType":"bad_data","error":"too many points"}', "with an error: too many points"),
        ('{"status":"success","data":{"resultType":"vector","result":[]}}', "instant query"),
        (export(), "matched no series"),
        (export(({"cpi_field": "cycles"}, {1: 2})), "there are no instructions"),
        (export(({"pod": "a"}, {1: 2})), "name each file after its event"),
        (export(({"cpi_field": "cycles", "a": "b"}, {1: 2}), ({"cpi_field": "instructions"}, {1: 2})), "same labels"),
        (export(({"cpi_field": "cycles"}, {1: "many"})), "not pairs of a time and a number"),
        (export(({"cpi_field": "cycles"}, {1: -2})), "negative"),
        (export(({"cpi_field": "cycles"}, {1: 2}))[:-9], "truncated"),
    ],
)
def test_a_bad_export_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        analysed(tmp_path, query=text)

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


def test_cadvisors_scaling_ratio_marks_multiplexed_intervals(tmp_path):
    totals = dated().cumsum()
    labels, _ = cadvisor(totals)[0]
    ratio = pd.Series(1.0, totals.index).mask(totals.index == START_S + 300, 0.5)
    scaling = (labels | {"__name__": "container_perf_events_scaling_ratio"}, ratio)
    gaps = analysed(tmp_path, ratio=export(scaling), counts=export(*cadvisor(totals))).tables["gaps"]
    assert stretches(gaps, "reason") == [[290, 300, "multiplexed"]]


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

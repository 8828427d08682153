"""Every kind of summary that cpi, compare and clocks write has its type, and format 1 becomes what they write today."""

from dataclasses import replace

import pandas as pd
import pytest
from cpi_runs import at, sentences, studied, with_share
from pydantic import TypeAdapter, ValidationError
from support import FIXTURES

from trimtab import api
from trimtab.measure.settings.options import Clocks
from trimtab.model.clocks import ClockRecords
from trimtab.studies import study_named

LAST_COLUMNS_OF_RELEASE_1 = {
    "verdicts": "evidence",
    "interference": "hidden_from_ghz",
    "tracking": "ref_cpi_correlation",
    "multiplexing": "max_error",
    "detector": "antagonist_score",
}


def stored(result):
    return study_named(result.study).part("stored")


def no_clocks():
    return study_named("clocks").run(Clocks(), {"records": ClockRecords({}, ["No compiler."])})


def two_traces():
    trace = api.imbalance(FIXTURES / "causes/own/chain.paje.gz", step_ms=50)
    return api.compare({"a": trace, "b": trace})


def every_experiment():
    runs = with_share(0) + with_share(0, antagonist="true") + [at(1, 1, workload="no verdict")]
    runs += [at(2, 1, experiment="multiplexing", events="alone")]
    runs += [at(2, 1, experiment="multiplexing", events="grouped", running_pct=50)]
    runs = [{"antagonist": "false", **run, "record": str(n), "elapsed_s": 1 + n} for n, run in enumerate(runs)]
    samples = pd.DataFrame({"record": [run["record"] for run in runs] * 3, "cpi": 1.0, "ref_cpi": 1.0, "cpu_use": 1})
    return studied(runs, samples=samples)


@pytest.mark.parametrize("make", [lambda: studied([]), no_clocks, two_traces])
def test_a_summary_that_format_1_left_empty_has_its_keys(make):
    result = make()
    summary_type = TypeAdapter(stored(result).SUMMARY)
    summary_type.validate_python(result.summary)
    with pytest.raises(ValidationError):
        summary_type.validate_python({})
    assert stored(result).from_format_1(replace(result, summary={})).summary == result.summary


def test_the_tables_of_release_1_get_todays_columns():
    today = every_experiment()
    tables = {name: today.tables[name].loc[:, :last] for name, last in LAST_COLUMNS_OF_RELEASE_1.items()}
    summary = {key: today.summary[key] for key in ("by", "runs", "valid", "verified")}
    migrated = stored(today).from_format_1(replace(today, tables=today.tables | tables, summary=summary))
    assert migrated.summary == today.summary
    for name, table in today.tables.items():
        assert list(migrated.tables[name]) == list(table)
    known = today.tables["verdicts"].columns.drop("clock_levels")
    pd.testing.assert_frame_equal(migrated.tables["verdicts"][known], today.tables["verdicts"][known], atol=1e-9)
    assert "analyse the runs again for the rate at the baseline" in " ".join(sentences(migrated))


def test_a_host_with_no_sound_clock_gets_the_keys_of_one_that_has_one():
    old = replace(no_clocks(), summary={"recommended": [{"clock": None, "host": "h", "machine": "m"}], "hosts": []})
    TypeAdapter(stored(old).SUMMARY).validate_python(stored(old).from_format_1(old).summary)

"""The answer for all groups, and for turbo, unpinned and timed runs, on known truth."""

import numpy as np
import pandas as pd
import pytest
from cpi_runs import CYCLES_CPI, REF_CYCLES_CPI, at, rows, sentences, studied, wandering, with_share
from support import shared

from trimtab.readers.counts import read_counts
from trimtab.storage.results import read_result, write_result
from trimtab.studies.cpi.findings import findings
from trimtab.studies.cpi.stored import from_format_1


def rough(share, noise, workload):
    """Residuals of ±noise leave the slope as it is, and widen its interval."""
    return [at(ghz, ghz**share * by, workload=workload) for ghz in (1, 4) for by in (1 + noise, 1 / (1 + noise))]


STEADY_CYCLES = with_share(0, workload="a")
NOT_CYCLES = rough(0.9, 0.05, "b")
NOT_REF_CYCLES = rough(0.1, 0.05, "c")
NOISE = rough(0, 1, "d")


@pytest.mark.parametrize(
    ("runs", "watch", "headline"),
    [
        (STEADY_CYCLES + NOT_CYCLES, "depends", "It depends on the workload"),
        (NOT_CYCLES + NOT_REF_CYCLES, "depends", "It depends on the workload"),
        (with_share(0.5), "depends", f"Neither {CYCLES_CPI} nor {REF_CYCLES_CPI} is safe when the clock changes"),
        (
            STEADY_CYCLES + NOT_REF_CYCLES,
            "cycles",
            f"Watch {CYCLES_CPI} to spot interference, rather than {REF_CYCLES_CPI}. ",
        ),
        (
            [*with_share(1), at(1, 1, workload="z")],
            "ref-cycles",
            f"Watch {REF_CYCLES_CPI} to spot interference, rather than {CYCLES_CPI}, in the 1 group of 2 with a",
        ),
        (
            STEADY_CYCLES + NOISE,
            "undecided",
            f"There is no verdict for all groups yet: watch {CYCLES_CPI} rather than {REF_CYCLES_CPI} for a,",
        ),
        (NOT_CYCLES, "undecided", "There is no verdict yet, but do not rely on cycles CPI"),
        ([at(1, 1)], "undecided", f"w has a {CYCLES_CPI} of"),
    ],
)
def test_the_headline_covers_every_group(runs, watch, headline):
    result = studied(runs)
    assert result.summary["watch"] == watch
    assert sentences(result)[0].startswith(headline)


def test_lulesh_groups_that_only_rule_cycles_cpi_out_count():
    counts = read_counts(shared("counters/sweeps/intel_lulesh.csv")).query(
        "machine == 'xeon_8360y' and threads == '18'"
    )
    kernels = ["CalcKinematicsForElems", "EvalEOSForElems", "UpdateVolumesForElems"]
    kernels.append("ApplyAccelerationBoundaryConditionsForNodes")
    result = studied(counts[counts["workload"].isin(kernels)])
    verdicts = result.tables["verdicts"]
    assert verdicts["verdict"].value_counts().to_dict() == {"undecided": 3, "cycles": 1}
    assert verdicts["ruled_out"].value_counts().to_dict() == {"cycles": 3, "ref-cycles": 1}
    assert result.summary["watch"] == "depends"


def test_a_result_of_release_1_gets_the_right_headline_and_claims_no_effect(tmp_path):
    result = studied([*STEADY_CYCLES, *NOT_CYCLES, at(1, 2, workload="a", antagonist="true")])
    last_columns = {"verdicts": "evidence", "interference": "hidden_from_ghz"}
    for name, last in last_columns.items():
        result.tables[name] = result.tables[name].loc[:, :last]
    del result.summary["watch"]
    write_result(result, tmp_path / "old")
    result = from_format_1(read_result(tmp_path / "old"))
    told = sentences(result)
    assert result.summary["watch"] == "depends"
    assert told[0].startswith("It depends on the workload")
    assert "no effect is shown" in told[-1]


@pytest.mark.parametrize(("share", "watch"), [(0, "cycles"), (1, "ref-cycles")])
def test_turbo_runs_count_by_the_frequency_that_they_achieved(share, watch):
    runs = [at(2.4, 2.4**share)] * 3
    runs += [at(ghz, ghz**share, requested_ghz=None, clock_level="turbo") for ghz in (3.3, 3.4, 3.5)]
    result = studied(runs)
    [verdict] = rows(result, "verdicts")
    assert (result.summary["watch"], verdict["clock"]) == (watch, "pinned")
    assert verdict["evidence"].startswith("From 2.40 to 3.50 GHz")
    assert verdict["evidence"].endswith("6 runs, 3 of them at turbo.")


def production(share, lowest=2.0):
    random = np.random.default_rng(1)
    ghz = random.uniform(lowest, 3.4, 500)
    return ghz, ghz**share * np.exp(0.02 * wandering(random, 500, 0.8))


@pytest.mark.parametrize(("share", "watch"), [(0, "cycles"), (1, "ref-cycles")])
@pytest.mark.parametrize("without", [["requested_ghz"], ["requested_ghz", "nominal_ghz"]])
def test_unpinned_samples_give_an_observed_verdict(share, watch, without):
    result = studied(list(map(at, *production(share))), without)
    lead, warning, evidence = sentences(result)
    assert result.summary["watch"] == watch
    assert lead.startswith(f"Watch {watch} CPI")
    assert lead.split(". ")[0].endswith("; the clock was only observed, not pinned")
    assert "Load and clock may move together" in warning
    assert ("GHz" in evidence) == ("nominal_ghz" not in without)


def test_the_intervals_of_one_unpinned_run_give_an_observed_verdict():
    ghz, cpi = production(1)
    samples = pd.DataFrame({"record": "r", "cpi": cpi, "ref_cpi": cpi * 2 / ghz, "cpu_use": 1.0})
    samples.loc[0, ["cpi", "cpu_use"]] = [99, 0.01]
    result = studied([at(2.7, 2.7, record="r")], ["requested_ghz"], samples=samples)
    assert result.summary["watch"] == "ref-cycles"
    assert "499 samples, observed" in sentences(result)[2]
    assert findings(result).tables["Verdicts"]["Clock"].to_list() == ["observed"]


def test_one_odd_sample_makes_no_range_of_frequency():
    runs = [*map(at, *production(0, lowest=3.3)), at(1, 1)]
    assert studied(runs, ["requested_ghz"]).tables["verdicts"]["verdict"].to_list() == ["none"]


def test_a_timed_command_gets_no_method_that_never_ran():
    campaign = {"host": {"name": "h", "cpu_model": "m", "cpu": 0}, "method": {"basis": "estimated"}, "cpus": []}
    runs = [{"workload": "w", "basis": "timed", "elapsed_s": seconds} for seconds in (1, 2)]
    section = findings(studied(runs, campaigns=[campaign]))
    assert "only timed" in section.method[-1]
    assert not any(word in " ".join(section.method + section.findings) for word in ("valgrind", "slope", "invalid"))


def test_a_scans_parameters_keep_runs_apart_and_its_measurements_do_not():
    runs = with_share(0, size="1", energy_j=5.0, branches=7) + with_share(1, size="64", energy_j=6.0, branches=8)
    result = studied(runs, labels=["size"])
    assert (result.summary["by"], result.notes) == (["workload", "size"], [])
    assert "cycles CPI holds steady for w (size 1); ref-cycles CPI holds steady for w (size 64)" in sentences(result)[0]


@pytest.mark.parametrize("label", ["time", "energy", "frequency", "clock", "threshold", "samples"])
def test_a_label_may_have_a_name_that_the_analysis_uses_too(label):
    def scanned(name):
        runs = with_share(0, **{name: "1"}) + with_share(1, **{name: "2"})
        runs = [run | {"record": str(number), "energy_j": 1 + number % 3} for number, run in enumerate(runs * 2)]
        samples = pd.DataFrame({"record": np.repeat([run["record"] for run in runs], 3), "ref_cpi": 1, "cpu_use": 1})
        return studied(runs, labels=[name], samples=samples.assign(cpi=np.arange(1, len(samples) + 1)))

    result = scanned(label)
    key = result.summary["by"][-1]
    assert bool(result.notes) == (key != label)
    for name in ("slopes", "verdicts", "levels", "energy", "detector"):
        expected = scanned("size").tables[name]
        pd.testing.assert_frame_equal(result.tables[name].rename(columns={key: "size"}), expected)


def test_a_label_that_goes_with_the_clock_does_not_pass_for_its_effect():
    runs = [at(ghz, 1, size="small") for ghz in (1, 1.2, 1.4)] + [at(ghz, 2, size="large") for ghz in (2, 2.4, 2.8)]
    result = studied(runs)
    assert result.summary["watch"] == "cycles"
    assert result.notes == ["Runs that differ in size are kept apart. If they are repeats, give --by workload."]
    [note] = studied(runs, by=["workload"]).notes
    assert note.endswith("--by workload,size keeps them apart.")


@pytest.mark.parametrize(
    "label", [{"began": list("abcdef")}, {"setting": list("llmmhh")}, {"seed": list("121212")}, {"cpi": list("121212")}]
)
def test_a_column_that_names_the_run_the_level_or_the_repeat_splits_nothing(label):
    counts = pd.DataFrame([at(ghz, 1) for ghz in (1, 1, 2, 2, 4, 4)]).assign(**label)
    assert studied(counts.to_dict("records")).summary["by"] == ["workload"]


def test_each_term_is_explained_once_and_where_it_first_stands():
    told = " ".join(sentences(studied(NOT_CYCLES + STEADY_CYCLES)))
    for term in (CYCLES_CPI, REF_CYCLES_CPI, "The slope (0 if"):
        assert told.count(term) == 1
        assert told.index(term) == told.index(term.partition(" (")[0])

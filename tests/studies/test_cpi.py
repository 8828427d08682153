import numpy as np
import pandas as pd
import pytest
from cpi_runs import studied
from support import shared, write

from trimtab import api
from trimtab.analysis.counts import cpi2
from trimtab.analysis.counts.stall_share import fitted_share
from trimtab.errors import InputError
from trimtab.readers.counts import read_counts


def sweep(workload, core, stall_ns, frequencies=(1.0, 1.5, 2.0, 2.5, 3.0), **labels):
    nanoseconds = 1e9 * (core / np.array(frequencies) + stall_ns)
    counts = {"instructions": 1e9, "cycles": nanoseconds * frequencies, "ref_cycles": nanoseconds * 2}
    return pd.DataFrame({"workload": workload, "requested_ghz": frequencies, "nominal_ghz": 2.0} | counts | labels)


def test_one_run_by_hand():
    counts = {
        "workload": "w",
        "instructions": 4e9,
        "cycles": 3e9,
        "ref_cycles": 2e9,
        "nominal_ghz": 2,
        "elapsed_s": 4,
        "cpu_s": 1.2,
    }
    runs = studied(
        pd.DataFrame([counts | {"requested_ghz": ghz} for ghz in (3.05, 2.9)] + [counts | {"cycles": 0}])
    ).tables["runs"]
    derived = ["achieved_ghz", "cpi", "ref_cpi", "mips", "cpu_utilization", "ref_utilization"]
    assert runs.loc[0, derived].to_list() == [3, 0.75, 0.5, 1000, 0.3, 0.25]
    assert runs["reason"].to_list() == ["", "missed its frequency: ran at 3.00 GHz, not 2.9", "cycles were not counted"]
    assert runs["verified"].to_list() == [True, False, False]


def test_slopes_fit_and_verdicts():
    tables = studied(
        pd.concat([sweep("core", 1, 0), sweep("memory", 0, 5), sweep("mixed", 1, 0.5)], ignore_index=True)
    ).tables
    slopes = tables["slopes"]
    assert slopes["cpi_slope"][:2].to_list() == pytest.approx([0, 1])
    assert (slopes["cpi_slope"] - slopes["ref_cpi_slope"]).to_list() == pytest.approx([1, 1, 1])
    assert slopes.loc[2, ["core_cpi", "stall_ns", "fit_residual"]].to_list() == pytest.approx([1, 0.5, 0])
    assert tables["verdicts"]["verdict"].to_list() == ["cycles", "ref-cycles", "neither"]


def test_the_confidence_interval_is_students():
    counts = pd.DataFrame({"workload": "w", "instructions": 1, "cycles": [1, 2, 3]})
    assert studied(counts).tables["levels"]["cpi_margin"][0] == pytest.approx(4.3027 / 3**0.5, abs=1e-4)


@pytest.mark.parametrize("basis", ["estimated", "projected"])
def test_only_counted_runs_support_a_verdict(basis):
    assert studied(sweep("w", 1, 0, basis=basis)).tables["verdicts"]["verdict"].to_list() == ["none"]


def test_labels_and_bases_keep_runs_apart():
    counts = pd.concat([sweep("w", 1, 0, compiler="gcc"), sweep("w", 2, 0, compiler="icc")], ignore_index=True)
    assert studied(counts).tables["slopes"]["compiler"].to_list() == ["gcc", "icc"]
    assert studied(counts, by=["Workload", "compiler"]).notes == []
    assert len(studied(counts.assign(basis=["counted"] * 5 + ["estimated"] * 5)).tables["slopes"]) == 2


def test_a_fitted_share_is_clipped_and_must_be_unique():
    result = studied(pd.concat([sweep("w", 1, -0.1, threads="1"), sweep("w", -0.2, 1, threads="8")], ignore_index=True))
    assert [fitted_share(result, "w", {"threads": threads}) for threads in "18"] == [(0, "counted"), (1, "counted")]
    with pytest.raises(InputError, match="choose with where: threads"):
        fitted_share(result, "w", {})


def test_cpi2_by_hand():
    outlier = np.array([1, 0, 1, 0, 0, 1, 1, 1, 1], bool)
    assert np.flatnonzero(cpi2.anomalies(np.array([0] * 7 + [1] * 2), np.arange(9), outlier)).tolist() == [6]
    assert cpi2.antagonist_score(np.array([4.0, 1.0]), np.array([3.0, 1.0]), 2) == 0.75 * 0.5 - 0.25 * 0.5


def test_perf_files_serve_in_place_of_measuring(tmp_path):
    def entry(ghz, slowdown):
        events = {"cycles": 1000 * slowdown, "ref-cycles": 2000 * slowdown // ghz, "instructions": 1000}
        text = "".join(
            f"{time}.000000000;{count + time % 2};;{name};9;100.00;;\n"
            for time in range(1, 7)
            for name, count in events.items()
        )
        labels = {"antagonist": slowdown > 1}
        file = write(tmp_path / f"{ghz}-{slowdown}.csv", text)
        return {"file": file, "workload": "w", "requested_ghz": ghz, "nominal_ghz": 2, "labels": labels}

    tables = api.cpi([entry(1, 1), entry(2, 1), entry(4, 1), entry(4, 2)]).tables
    assert tables["verdicts"]["verdict"].to_list() == ["cycles", "none"]
    # Twice as slow at twice the baseline's clock, the run looks normal to ref-cycles CPI.
    assert tables["detector"][["metric", "false_alarms", "missed"]].to_numpy().tolist() == [
        ["cpi", 0, 0],
        ["ref_cpi", 1, 1],
    ]


def published(name, by):
    result = studied(read_counts(shared(f"counters/sweeps/{name}.csv")), by=by or ())
    theirs = pd.read_csv(shared(f"counters/sweeps/{name}_slopes.csv"), dtype={"threads": str})
    both = result.tables["slopes"].merge(theirs, on=by or "workload", suffixes=("", "_published"))
    assert len(both) == len(theirs)
    assert (both["cpi_slope"] - both["cpi_slope_published"]).abs().max() < 0.01
    return result, both


def test_the_published_intel_sweep():
    result, both = published("intel_lulesh", ["machine", "workload", "threads"])
    assert (both["ref_cpi_slope"] - both["ref_cpi_slope_published"]).abs().max() < 0.01
    runs = result.tables["runs"]
    disagrees = (runs["likwid_clock_mhz"].astype(float) / 1000 / runs["requested_ghz"] - 1).abs() > 0.03
    assert disagrees.sum() == 176
    assert (runs["valid"] != disagrees).all()


def test_the_published_arm_sweep():
    result, both = published("arm_a15", None)
    assert (both["ref_cpi_slope"] - both["time_per_instruction_slope"]).abs().max() < 0.01
    assert (result.summary["valid"], result.summary["verified"]) == (234, 0)
    assert set(both["frequency"]) == {"requested"}


def test_a_verdict_needs_its_whole_interval():
    noisy = sweep("w", 1, 0)
    noisy[["cycles", "ref_cycles"]] *= np.array([[1], [1.2], [0.9], [1.15], [1]])
    assert studied(noisy).tables["verdicts"][["verdict", "steadier"]].to_numpy().tolist() == [["undecided", "cycles"]]


def test_a_run_that_barely_ran_is_multiplexed(tmp_path):
    assert studied(sweep("w", 1, 0, (1, 2), running_pct=[0, 100])).tables["runs"]["reason"].to_list() == [
        "multiplexed",
        "",
    ]
    rows = [(1, "9", "100.00"), (2, "<not counted>", "0.00")]
    text = "".join(
        f"{time}.000000000;{count};;{name};0;{running};;\n"
        for time, count, running in rows
        for name in ("cycles", "instructions")
    )
    assert api.cpi([{"file": write(tmp_path / "p", text)}]).summary["valid"] == 0


def test_a_clock_that_neighbours_lower_is_no_interference():
    runs = [sweep("w", 1, 0, [ghz], antagonist=label) for ghz, label in ((4.6, "none"), (4.0, "hog"))]
    [row] = (
        studied(pd.concat(runs, ignore_index=True).drop(columns="requested_ghz")).tables["interference"].itertuples()
    )
    assert np.isnan(row.slowdown)
    assert row.ghz_ratio == pytest.approx(4 / 4.6)


def test_a_services_slowdown_comes_from_cpu_time_and_not_its_fixed_duration():
    counts = pd.DataFrame(
        {
            "workload": "w",
            "antagonist": ["no", "yes"],
            "instructions": 1,
            "cycles": [2, 3],
            "cpu_s": [2, 3],
            "elapsed_s": 9,
        }
    )
    assert studied(counts).tables["interference"]["slowdown"].to_list() == [1.5]


def test_users_labels_named_like_ours_are_just_labels():
    result = studied(
        pd.concat([sweep("w", 1, 0, experiment="dvfs", level=level) for level in ("O0", "O3")], ignore_index=True)
    )
    assert result.tables["slopes"]["runs"].to_list() == [5, 5]
    assert result.summary["by"] == ["workload", "level"]

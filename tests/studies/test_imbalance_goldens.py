import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, shared

from trimtab.readers.traces import read_tasks
from trimtab.studies.imbalance.composing import of_workers
from trimtab.studies.imbalance.options import ImbalanceOptions

COMMON = ["ip", "it", "std", "avg"]


@pytest.fixture(params=["synth3", "synth1", "synth2", "lu", "qr"])
def folder(request):
    return FIXTURES / "synth3" if request.param == "synth3" else shared(f"tasks/{request.param}")


def golden(folder, name):
    return (
        pd.read_csv(folder / f"{name}.csv")
        .rename(columns=str.lower)
        .rename(columns={"abe": "abe_ms", "nmabe": "nmabe_ms"})
    )


def assert_same(ours, theirs, columns):
    np.testing.assert_allclose(ours[columns].to_numpy(float), theirs[columns].to_numpy(float), rtol=1e-9, atol=1e-9)


def test_the_default_matches_the_corrected_values(folder):
    tasks = read_tasks(folder / "application.csv")
    for (width, model), expected in golden(folder, "corrected").groupby(["step_ms", "model"]):
        assert_same(
            of_workers(tasks, ImbalanceOptions(step_ms=width, models=model)).tables["metrics"],
            expected,
            ["step", *COMMON],
        )


def test_compat_matches_starvz(folder):
    tasks, power = read_tasks(folder / "application.csv"), golden(folder, "power")
    for width in power["step_ms"].unique():
        tables = of_workers(
            tasks, ImbalanceOptions(step_ms=width, compat="starvz", power_task=power["ref_task"][0])
        ).tables
        ours = dict(list(tables["metrics"].groupby("model")))
        theirs = {
            name: golden(folder, name).query("step_ms == @width", local_dict={"width": width})
            for name in ("homogeneous", "hetero", "power", "utilization")
        }
        assert_same(ours["homogeneous"], theirs["homogeneous"], ["step", *COMMON, "pi"])
        assert_same(ours["heterogeneous"], theirs["hetero"], ["step", *COMMON, "abe_ms", "nmabe_ms"])
        assert_same(ours["power"], theirs["power"].groupby("step")[COMMON].min(), COMMON)
        cells = tables["utilization"].astype({"resource": "str"}).sort_values(["resource", "step"])
        assert_same(cells, theirs["utilization"].sort_values(["resourceid", "step"]), ["step", "utilization"])

from types import SimpleNamespace

import pytest
from snakemake.resources import Resources
from snakemake.settings.types import ResourceSettings
from support import write

from trimtab.measure.settings.options import Campaign
from trimtab.workflow.resources import analysis, measurement


def test_memory_and_time_follow_the_input_and_double_on_a_retry(tmp_path):
    with write(tmp_path / "trace.csv", "").open("ab") as file:
        file.truncate(1_000_000_000)
    asks = analysis()
    assert [asks["mem_mb"](None, inputs, 1) for inputs in ([], [tmp_path])] == [1000, 9000]
    assert [asks["runtime"](None, [tmp_path], attempt) for attempt in (1, 2)] == [35, 70]
    assert analysis(streamed=["*"])["mem_mb"](None, [tmp_path], 2) == 10_000


SITE = ["slurm_partition=site", "constraint=f'try{attempt}'", "slurm_extra='--nice=7'"]


@pytest.mark.parametrize(
    ("defaults", "own", "node", "expected"),
    [
        ([], {}, {}, [None, None, "--exclusive", "0"]),
        (SITE, {}, {}, ["site", "try2", "--nice=7 --exclusive", "0"]),
        (SITE, {}, {"partition": "big"}, ["big", "try2", "--nice=7 --exclusive", "0"]),
        (["mem_mb_per_cpu=10"], {}, {"constraint": "icx"}, [None, "icx", "--exclusive", "0"]),
        ([], {"mem": "4GB"}, {}, [None, None, "--exclusive", None]),
    ],
)
def test_a_measurement_keeps_the_sites_defaults_and_takes_all_memory(defaults, own, node, expected, monkeypatch):
    settings = ResourceSettings(
        default_resources=Resources.parse(defaults, allow_expressions=True), overwrite_resources={"measure": own}
    )
    plan = SimpleNamespace(workflow=SimpleNamespace(resource_settings=settings), job=lambda *_: None)
    wanted = SimpleNamespace(settings=Campaign(nodes={"a": node}), node="a")
    monkeypatch.setattr("trimtab.workflow.resources.wanted_by", lambda _: wanted)
    asks = Resources.from_mapping(measurement(plan, ""))
    job = {"input": [], "attempt": 2, "threads": 1, "rulename": "measure", "async_run": None}
    names = ("slurm_partition", "constraint", "slurm_extra", "mem_mb_per_cpu")
    assert [asks[name].evaluate(None, **job).value for name in names] == expected

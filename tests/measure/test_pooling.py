"""A campaign takes over earlier runs only if they were measured on the same host, in the same way."""

import json

import pytest
from standins.host import fake_host
from support import FIXTURES, campaign, needs

from trimtab.host.energy import EnergySource
from trimtab.measure.settings.events import ExtraEvent
from trimtab.measure.store.campaigns import StoredCampaign
from trimtab.measure.store.folder import RecordFolder
from trimtab.measure.store.reuse import EarlierRuns

pytestmark = needs("cc", "taskset")


@pytest.mark.parametrize(
    ("part", "change", "is_reused"),
    [
        ("host", {"load_average": 99.0}, True),
        ("host", {"name": "another"}, False),
        ("host", {"cpu_model": "another"}, False),
        ("host", {"kernel": "another"}, False),
        ("method", {"basis": "estimated"}, False),
        ("method", {"ref_source": "mperf"}, False),
        ("method", {"hardware_events": ["cycles", "instructions"]}, False),
    ],
)
def test_runs_of_another_host_or_method_are_not_taken_over(part, change, is_reused, tmp_path, monkeypatch):
    fake_host(tmp_path, monkeypatch, None)
    campaign(tmp_path, repeats=1)
    [path] = (tmp_path / "store").rglob("plan.json")
    plan = json.loads(path.read_text())
    plan[part] |= change
    path.unlink()  # records are read-only
    path.write_text(json.dumps(plan))
    assert any("reused from an earlier campaign" in note for note in campaign(tmp_path, repeats=2).notes) == is_reused


@pytest.mark.parametrize(
    "change",
    [
        {"cpus": [7, 8]},
        {"antagonist_cpus": [7]},
        {"client_cpus": {"server": [7]}},
        {"extra_events": [ExtraEvent("branches", "branches", "branches", 0)]},
        {"energy": EnergySource("perf", ["power/energy-pkg/"])},
        {"pinned_by": "slurm"},
        {"workloads_digest": "another"},
        {"tools": {"perf": "another"}},
    ],
    ids=lambda change: next(iter(change)),
)
def test_nor_are_runs_under_other_conditions(change):
    [path] = (FIXTURES / "releases/51c258a/measurements/cpi").rglob("plan.json")
    earlier = StoredCampaign(RecordFolder(path.parent))
    assert EarlierRuns([earlier], earlier.plan).campaigns == [earlier]
    assert not EarlierRuns([earlier], earlier.plan.model_copy(update=change)).campaigns

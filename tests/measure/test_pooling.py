"""A campaign takes over earlier runs only if they were measured on the same host, in the same way."""

import json
import os

import pytest
from standins.host import fake_host
from support import FIXTURES, campaign, needs, write

from trimtab.host.energy import EnergySource
from trimtab.measure.receipts import Wanted
from trimtab.measure.settings.events import ExtraEvent
from trimtab.measure.settings.options import Campaign
from trimtab.measure.settings.plan import footprint_for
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


def test_the_default_footprint_outgrows_the_cache_and_is_never_pooled_with_another(tmp_path, monkeypatch):
    tree = fake_host(tmp_path, monkeypatch, None)
    for cpu in os.sched_getaffinity(0):
        for index, size in enumerate(["48K", "66560K"]):
            write(tree / f"devices/system/cpu/cpu{cpu}/cache/index{index}/size", f"{size}\n")

    def used(footprint_mib):
        settings = Campaign(workloads=["stream"], repeats=1, scale=0.001, settle_s=0, footprint_mib=footprint_mib)
        return StoredCampaign(RecordFolder(Wanted(tmp_path / "store", settings).receipt(may_measure=True).campaign))

    given, default = used(256), used(None)
    assert [one.plan.settings.footprint_mib for one in (given, default)] == [256, 260]
    assert given.study == default.study
    assert not EarlierRuns([given], default.plan).campaigns
    assert (used(256), used(None)) == (given, default)


def test_a_small_cache_or_a_workload_that_walks_nothing_keeps_256_mib():
    assert footprint_for(Campaign(), cache_mib=32) == footprint_for(Campaign(workloads=["compute"]), 480) == 256
    assert footprint_for(Campaign(workloads=["compute"], experiments=["antagonist"]), 480) == 1920

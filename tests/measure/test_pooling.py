"""A campaign takes over earlier runs only if they were measured on the same host, in the same way."""

import json

import pytest
from standins.host import fake_host
from support import campaign, needs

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

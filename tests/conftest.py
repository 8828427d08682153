import fcntl
import tempfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), derandomize=False, max_examples=2000)
settings.load_profile("quick")
SLOWEST_FIRST = ["guest", "workflow", "tests", "measure", "recorder", "causes", "readers"]


def pytest_collection_modifyitems(items):
    """So that no worker starts a long file while the others have run out, or waits long for its turn alone."""
    items.sort(key=lambda item: [*SLOWEST_FIRST, item.path.parent.name].index(item.path.parent.name))
    items.sort(key=lambda item: item.get_closest_marker("alone") is not None)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A test that is marked `alone` times real ranks, so the other workers wait until it is done."""
    run = getattr(item.config, "workerinput", {}).get("testrunuid")
    if run is None:
        return (yield)
    name = Path(tempfile.gettempdir(), f"trimtab-tests-{run}")
    with name.with_suffix(".turn").open("w") as turn, name.with_suffix(".cores").open("w") as cores:
        fcntl.flock(turn, fcntl.LOCK_EX)  # so that tests which share cannot keep one out for ever
        fcntl.flock(cores, fcntl.LOCK_EX if item.get_closest_marker("alone") else fcntl.LOCK_SH)
        fcntl.flock(turn, fcntl.LOCK_UN)
        return (yield)


@pytest.fixture(autouse=True)
def private_host_lock(tmp_path_factory, monkeypatch):
    """Tests neither wait for one another nor touch a real campaign's saved state."""
    monkeypatch.setenv("TRIMTAB_STATE_DIR", str(tmp_path_factory.mktemp("state")))
    monkeypatch.delenv("SUDO_UID", raising=False)

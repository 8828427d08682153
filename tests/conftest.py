import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("fuzz", settings.get_profile("quick"), derandomize=False, max_examples=2000)
settings.load_profile("quick")
SLOWEST_FIRST = ["guest", "workflow", "measure"]


def pytest_collection_modifyitems(items):
    """So that no worker starts a long file while the others have run out."""
    items.sort(key=lambda item: [*SLOWEST_FIRST, item.path.parent.name].index(item.path.parent.name))


@pytest.fixture(autouse=True)
def private_host_lock(tmp_path_factory, monkeypatch):
    """Tests neither wait for one another nor touch a real campaign's saved state."""
    monkeypatch.setenv("TRIMTAB_STATE_DIR", str(tmp_path_factory.mktemp("state")))
    monkeypatch.delenv("SUDO_UID", raising=False)

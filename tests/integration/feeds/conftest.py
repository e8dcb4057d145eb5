import pytest


@pytest.fixture
def shop(local, monkeypatch):
    """The ledger that a poll uses."""
    monkeypatch.setenv("BRIDGE_DATABASE_URL", local.settings["database_url"])
    return local

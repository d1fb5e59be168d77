"""These tests run on the installed wheel."""

import os

import flakehouse
import pytest
from support import history


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    """A scratch directory, with no CI variable and no outer git checkout."""
    for name in set(os.environ) - {"PATH", "HOME", "TMPDIR"}:
        if not name.startswith(("AWS_", "FLAKEHOUSE_TEST_", "PYTEST_", "PYTHON")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def house():
    """An empty store."""
    return flakehouse.connect("store")


@pytest.fixture(scope="session")
def shop_store(tmp_path_factory):
    """A flaky and a stable case, in two files. No test changes it."""
    store = tmp_path_factory.mktemp("shop")
    house = flakehouse.connect(store, project="default")
    house.import_table(history(pays="PF" * 3, ships="P" * 6), refresh=False)
    house.import_table(history(6, pays="PF" * 3, ships="P" * 6))
    return store


@pytest.fixture
def shop(shop_store):
    return flakehouse.connect(shop_store)

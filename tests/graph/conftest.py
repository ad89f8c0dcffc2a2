import pytest

from plm.errors import InputError
from plm.graph.process import K2Process, find_k2_python


@pytest.fixture(scope="session")
def k2_python():
    try:
        return find_k2_python()
    except InputError:
        pytest.skip("no Python with k2")


@pytest.fixture(scope="session")
def running_k2(k2_python):
    with K2Process() as process:
        yield process


@pytest.fixture
def one_k2(running_k2, monkeypatch):
    """Every builder and decoder shares one real k2 process, which saves importing torch for each."""
    monkeypatch.setattr(running_k2, "close", lambda: None)
    for module in ("wfst", "targeted", "decoder"):
        monkeypatch.setattr(f"plm.graph.{module}.K2Process", lambda: running_k2)

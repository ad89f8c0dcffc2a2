import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

from plm.cli.main import main
from tests.cluster import slurm  # noqa: F401  (a fixture)
from tests.skips import excuse, pytest_make_collect_report, pytest_runtest_makereport  # noqa: F401
from tests.tone_detector import sitecustomize as tone_detector

settings.register_profile("plm", derandomize=True, deadline=None, database=None)
settings.load_profile("plm")
logging.getLogger("plm.jit_cache").disabled = True  # or what a command prints would depend on the cache


def pytest_configure(config):
    config.addinivalue_line("markers", "real_detector: finds speech with Silero's network, not the stand-in")
    folders = str(Path(tone_detector.__file__).parent), os.getenv("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Tests with real recordings have the real speech detector."""
    is_real = "shared" in item.fixturenames or item.get_closest_marker("real_detector")
    os.environ[tone_detector.SWITCH] = "" if is_real else "1"


@pytest.fixture(scope="session", autouse=True)
def own_ledger(tmp_path_factory):
    """Tests neither read the user's ledger of written files nor add to it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


@pytest.fixture(scope="session", autouse=True)
def compiled_code():
    """Tests run the compiled code, whatever the cache holds."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("plm.pipeline.precompile.stand_ins", {})
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real speech, text and format samples beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "data").is_dir():
        excuse("no folder of real data beside the checkout")
    return folder


@pytest.fixture
def plm(capsys):
    """Run the command in this process; returns its exit status, standard output and standard error."""

    def run(*args):
        status = main([str(arg) for arg in args])
        return status, *capsys.readouterr()

    return run

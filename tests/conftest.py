import numpy as np
import pytest
from click.testing import CliRunner

from flowvision.cli import main


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("FLOWVISION_CACHE", raising=False)
    monkeypatch.delenv("FLOWVISION_CACHE_SIZE", raising=False)


@pytest.fixture
def random():
    return np.random.default_rng(7)


@pytest.fixture
def cli():
    """Runs the command, and fails the test if that ends in a traceback or with another status."""

    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback."""
    from distributed import Client, LocalCluster

    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as local,
        Client(local, set_as_default=False) as client,
    ):
        yield client

import os
import subprocess

import pytest
from hypothesis import settings

from infra.local.servers import Minio, Postgresql
from tests.support.data import DATA
from tests.support.pictures import battery_on_floor, encoded
from tests.support.servers import WASTELENS, Server, installed

# Two test processes share the cores, and spinning OpenMP threads would starve each other.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_data_dir(tmp_path, monkeypatch):
    """No test reads or writes the user's own sites and counts."""
    monkeypatch.setenv("WASTELENS_DATA_DIR", str(tmp_path / "default-data"))


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the public photo sets are not in {DATA}: set WASTELENS_TEST_DATA")
    return DATA


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="session")
def postgresql(tmp_path_factory):
    with installed(), Postgresql(tmp_path_factory.mktemp("postgresql")) as running:
        yield running


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with installed(), Minio(tmp_path_factory.mktemp("minio")) as running:
        yield running


@pytest.fixture(scope="session", params=["sqlite+folder", "postgresql+minio"])
def fresh_stores(request):
    """Gives the settings for an empty database and object store, of each pair in turn."""
    names = request.param.split("+") if request.param == "postgresql+minio" else []
    servers = [request.getfixturevalue(name) for name in names]
    return lambda: {k: v for server in servers for k, v in server.fresh_settings().items()}


@pytest.fixture(scope="session")
def office(fresh_stores, tmp_path_factory):
    """Storage and analytics alone."""
    settings = fresh_stores()
    with Server(tmp_path_factory.mktemp("office"), only="storage,analytics", **settings) as running:
        running.settings = settings
        yield running


@pytest.fixture(scope="session")
def battery():
    return encoded(battery_on_floor(), quality=92)


@pytest.fixture
def site(server, request):
    """A site of this test's own, so that its counts are its own."""
    site_id = f"site-{abs(hash(request.node.nodeid))}"
    server.client.update_site(site_id)
    return site_id


@pytest.fixture
def cli(tmp_path):
    def run(*arguments, **environment):
        return subprocess.run(
            [WASTELENS, *map(os.fspath, arguments)],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )

    return run

import pytest

from hedgerow_service import connect
from tests.monitoring.support import drifted_model
from tests.servers import running


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("store"), http="127.0.0.1:0") as server:
        yield server


@pytest.fixture(scope="module")
def client(server):
    with connect(server.address, timeout=300) as client:
        yield client


@pytest.fixture(scope="module")
def drifted(client):
    return drifted_model(client)

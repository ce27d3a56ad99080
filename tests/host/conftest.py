import pytest

from tests import redis_servers
from tests.host.parts import Hosts


@pytest.fixture
async def hosts(tmp_path):
    async with Hosts(tmp_path) as hosts:
        yield hosts


@pytest.fixture
async def host(hosts):
    return await hosts.start()


@pytest.fixture
def redis(tmp_path):
    with redis_servers.single(tmp_path) as redis:
        yield redis


@pytest.fixture
async def redis_hosts(redis):
    async with Hosts(redis.url) as hosts:
        yield hosts


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with redis_servers.cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "cluster"])
async def any_hosts(request, tmp_path):
    """Hosts on each kind of store, which has no model named `m`."""
    location = request.getfixturevalue("cluster").url if request.param == "cluster" else tmp_path
    async with Hosts(location) as hosts:
        await (await hosts.store()).delete("m")
        yield hosts

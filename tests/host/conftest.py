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

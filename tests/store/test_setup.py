"""Naming a store, reaching it, and the warnings about its settings."""

import contextlib
import re
import sqlite3
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from hedgerow_service.errors import InputError, UnavailableError, VersionError
from hedgerow_service.revision import Revision
from hedgerow_service.store import open_store, redis_health
from hedgerow_service.store.base import Checkpoint
from hedgerow_service.store.redis_links import Link
from hedgerow_service.store.redis_url import parse
from tests import redis_servers

pytestmark = pytest.mark.anyio


@contextlib.asynccontextmanager
async def opened(location, **options):
    store = open_store(str(location), **options)
    try:
        yield store, " ".join(await store.open())
    finally:
        await store.close()


async def refusal(location, kind=UnavailableError, **options):
    with pytest.raises(kind) as caught:
        async with opened(location, **options):
            pass
    return str(caught.value)


def test_urls_name_each_shape_of_redis():
    one = parse("redis://user:p%40ss@[::1]/3?timeout=2", None, None)
    assert (one.nodes, one.db, one.timeout) == ([("::1", 6379)], 3, 2)
    assert (one.username, one.password, one.description) == ("user", "p@ss", "redis://[::1]/3")
    group = parse("rediss+sentinel://a,b:1/main/2", "given", None)
    assert (group.nodes, group.group, group.db) == ([("a", 26379), ("b", 1)], "main", 2)
    assert (group.tls, group.password) == ({}, "given")
    assert parse("redis+cluster://a:1,b:2", None, None).kind == "cluster"


@pytest.mark.parametrize(
    "url",
    [
        "http://:s3cret@a",
        "redis://:s3cret@",
        "redis://:s3cret@a:port",
        "redis://:s3cret@a,b",
        "redis://:s3c/ret@a",
        "redis://a?password=s3cret",
        "redis://:s3cret@a?timeout=0",
        "redis+sentinel://:s3cret@a",
        "redis+cluster://:s3cret@a/1",
        "rediss://:s3cret@a?ssl_ca_certs=absent.pem",
    ],
)
def test_a_bad_url_is_refused_without_repeating_its_password(url):
    with pytest.raises(InputError) as caught:
        open_store(url)
    assert "s3c" not in str(caught.value)


@pytest.mark.parametrize(
    ("settings", "warning"),
    [
        ({"appendonly": "no"}, "appendonly off"),
        ({"appendfsync": "everysec"}, "appendfsync everysec"),
        ({"maxmemory_policy": "allkeys-lru"}, "can delete a model"),
        ({"rename_command": 'CONFIG ""'}, "refuses CONFIG GET"),
    ],
)
async def test_settings_that_lose_data_are_warned_of(tmp_path, settings, warning):
    with redis_servers.single(tmp_path, **settings) as redis:
        async with opened(redis.url) as (_, warnings):
            assert warning in warnings


async def test_a_write_that_too_few_replicas_confirm_is_not_acknowledged(tmp_path):
    with redis_servers.single(tmp_path) as redis:
        async with opened(f"{redis.url}?timeout=2", wait_replicas=1) as (store, warnings):
            assert "they will fail" in warnings
            with pytest.raises(UnavailableError, match="only 0 of 1 replicas"):
                await store.create("m", Revision("a"), Checkpoint(0, "", b"", ()), {}, False)


async def test_a_redis_out_of_reach_is_named_with_the_cause_and_no_secret(tmp_path):
    with redis_servers.single(tmp_path, requirepass="right") as redis:
        for password in (None, "s3cret"):
            assert "password is missing or wrong" in await refusal(redis.url, password=password)
        as_cluster = redis.url.replace("://", "+cluster://")
        assert "cluster support disabled" in await refusal(as_cluster, password="right")
    message = await refusal(redis.url.replace("//", "//:s3cret@"))
    assert redis.url in message
    assert "s3cret" not in message


async def test_tls_is_verified_both_ways(tmp_path):
    cert, key, port = tmp_path / "cert.pem", tmp_path / "key.pem", redis_servers.free_port()
    making = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    named = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([*making.split(), *named], check=True, capture_output=True)
    files = {"tls_cert_file": cert, "tls_key_file": key, "tls_ca_cert_file": cert}
    with redis_servers.single(tmp_path, tls_port=port, **files):
        url = f"rediss://127.0.0.1:{port}"
        assert "certificate verify failed" in await refusal(url)
        await refusal(f"{url}?ssl_ca_certs={cert}")
        mutual = f"{url}?ssl_ca_certs={cert}&ssl_certfile={cert}&ssl_keyfile={key}"
        async with opened(mutual) as (store, _):
            assert await store.count() == 0


async def test_an_embedded_store_that_cannot_be_used_says_why(tmp_path):
    file = tmp_path / "hedgerow.sqlite3"
    with contextlib.closing(sqlite3.connect(file)) as newer:
        newer.execute("PRAGMA user_version = 1000")
    assert "newer Hedgerow" in await refusal(tmp_path, VersionError)
    file.write_text("text that is not a database" * 10)
    assert "not a database" in await refusal(tmp_path)
    assert str(file) in await refusal(file)
    assert "needs a Redis" in await refusal(tmp_path, InputError, wait_replicas=1)


@pytest.fixture(scope="module")
def shared_redis(tmp_path_factory):
    with redis_servers.single(tmp_path_factory.mktemp("redis")) as redis:
        yield redis


def as_user(redis, *rules):
    redis.call("ACL", "SETUSER", "app", "reset", *redis_servers.LEAST_ACL, *rules)
    return redis.url.replace("//", "//app:pw@")


@pytest.mark.parametrize("command", ["EVAL", "MULTI", "EXEC", "WAIT", "TIME", "XTRIM", "HSET"])
async def test_a_denied_command_stops_the_start_and_is_named(shared_redis, command):
    message = await refusal(as_user(shared_redis, f"-{command}"), wait_replicas=1)
    assert f"refuses {command}." in message


async def test_denied_keys_stop_the_start_and_a_denied_wait_only_if_it_is_needed(shared_redis):
    assert "the key hedgerow:" in await refusal(as_user(shared_redis, "resetkeys", "~other:*"))
    async with opened(as_user(shared_redis, "-WAIT")) as (store, warnings):
        assert "refuses WAIT" in warnings
        assert await store.save_version("m", "v", b"", bytes(9 << 20), 1, b"") == "no model"
    assert shared_redis.call("DBSIZE") == 0


async def test_the_safe_settings_bring_no_warning(shared_redis):
    async with opened(shared_redis.url) as (_, warnings):
        assert not warnings


def test_the_start_checks_every_command_that_the_store_runs_on_a_key():
    folder = Path(redis_health.__file__).parent
    scripts = "".join(file.read_text() for file in folder.glob("scripts/*"))
    options = {"BYSCORE", "COUNT", "LIMIT", "MINID", "WITHSCORES"}
    used = set(re.findall(r"'([A-Z]{4,})'", scripts)) - options
    checked = {command.split()[0] for command in redis_health._ON_KEYS}
    assert used - checked == {"TIME"}


async def test_a_full_redis_and_a_replica_can_still_be_read(tmp_path):
    for settings in {"maxmemory": 1}, {"replicaof": f"127.0.0.1 {redis_servers.free_port()}"}:
        with redis_servers.single(tmp_path, **settings) as redis:
            async with opened(redis.url) as (store, _):
                assert await store.count() == 0


async def test_sentinels_take_a_user_name_of_their_own(tmp_path, shared_redis):
    settings = {
        "sentinel monitor": f"main 127.0.0.1 {shared_redis.port} 1",
        "user watcher": "on >pw +@all",
        "requirepass": "other",
    }
    with redis_servers.Redis(tmp_path, settings, is_sentinel=True) as watcher:
        url = f"redis+sentinel://127.0.0.1:{watcher.port}/main"
        await refusal(url, sentinel_password="pw")
        async with opened(f"{url}?sentinel_username=watcher", sentinel_password="pw") as (store, _):
            assert await store.count() == 0
        assert "it is a Sentinel" in await refusal(watcher.url, password="other")


async def test_valkeys_sentinel_is_told_from_a_master():
    address = parse("redis://a", None, None)
    valkey = Link(None, address)
    report = b"redis_version:7.2.4\r\nserver_name:valkey\r\nserver_mode:sentinel\r\n"
    valkey.exchange = mock.AsyncMock(return_value=[b"PONG", report, Exception()])
    with pytest.raises(UnavailableError, match="it is a Sentinel"):
        await redis_health.settings_warnings(valkey, address, 0)


async def test_a_cluster_whose_nodes_announce_no_endpoint_is_reached(tmp_path):
    with redis_servers.cluster(tmp_path) as cluster:
        for kind in "unknown-endpoint", "hostname":
            for node in cluster.nodes:
                node.call("CONFIG", "SET", "cluster-preferred-endpoint-type", kind)
            async with opened(cluster.url) as (store, _):
                assert await store.heads([*"abcdef"]) == dict.fromkeys("abcdef")

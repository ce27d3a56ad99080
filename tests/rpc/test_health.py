"""The gRPC health service follows the server's state, and never holds up its end."""

import contextlib
import threading
from unittest import mock

import grpc
import pytest
import trustme
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from grpc_health.v1.health_pb2_grpc import HealthStub

from hedgerow_service import HedgerowError, InputError, StoreFullError, connect
from hedgerow_service.host.replica.registry import Registry
from hedgerow_service.server.health import MODELS, STORE
from hedgerow_service.wire.methods import SERVICE
from tests import redis_servers
from tests.rpc.support import FRAUD, PATIENCE, raw_channel, refused
from tests.servers import connected, running, wait_for

NAMES = ("", SERVICE, STORE, MODELS)


class Probe(contextlib.AbstractContextManager):
    def __init__(self, address):
        self._channel = grpc.insecure_channel(address)
        self._stub = HealthStub(self._channel)

    def __exit__(self, *_):
        self._channel.close()

    def check(self, name):
        return self._named(self._stub.Check(HealthCheckRequest(service=name), timeout=PATIENCE))

    def failing(self):
        return [name for name in NAMES if self.check(name) != "SERVING"]

    def watch(self, name):
        replies = self._stub.Watch(HealthCheckRequest(service=name), timeout=PATIENCE)
        return map(self._named, replies)

    def _named(self, reply):
        return HealthCheckResponse.ServingStatus.Name(reply.status)


def free_address():
    return f"127.0.0.1:{redis_servers.free_port()}"


def test_a_store_that_is_down_or_full_shows_under_its_own_name(tmp_path, caplog):
    with (
        redis_servers.single(tmp_path) as redis,
        running(redis.url) as server,
        connect(server.address, timeout=PATIENCE) as client,
        Probe(server.address) as probe,
    ):
        client.model("m").learn(FRAUD, "fraud")
        watch = probe.watch(STORE)
        assert (next(watch), probe.failing()) == ("SERVING", [])
        redis.kill()
        assert (next(watch), probe.failing()) == ("NOT_SERVING", [STORE])
        redis.start()
        assert next(watch) == "SERVING"
        redis.call("CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(StoreFullError):
            client.model("m").learn(FRAUD, "fraud")
        assert probe.failing() == [STORE]
        assert "maxmemory" in caplog.text


def test_a_model_that_cannot_be_loaded_leaves_the_server_in_service(tmp_path):
    with connected(tmp_path) as client:
        client.model("m").learn(FRAUD, "fraud")
    with (
        running(tmp_path) as server,
        connect(server.address, retry_seconds=0) as client,
        Probe(server.address) as probe,
    ):
        with mock.patch("msgpack.unpackb", side_effect=RuntimeError):
            with pytest.raises(HedgerowError):
                client.model("m").info()
            assert probe.failing() == [MODELS]
        wait_for(lambda: not probe.failing(), "the model to be loaded again")


def test_a_server_whose_polling_has_stopped_is_out_of_service(tmp_path):
    health = Registry.health
    with running(tmp_path) as server, Probe(server.address) as probe:
        with mock.patch.object(Registry, "health", lambda it: health(it)._replace(polling=False)):
            assert probe.failing() == ["", SERVICE]
        with refused("NOT_FOUND"):
            probe.check("other")
        assert next(probe.watch("other")) == "SERVICE_UNKNOWN"


def test_a_watch_hears_of_the_drain_and_does_not_hold_it_up(tmp_path):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(running(tmp_path, drain_seconds=100_000))
        with Probe(server.address) as probe:
            watch = probe.watch("")
            assert next(watch) == "SERVING"
            stopping = threading.Thread(target=stack.pop_all().close)
            stopping.start()
            assert list(watch) == ["NOT_SERVING"]
            stopping.join()


def test_probes_have_a_plain_port_beside_mutual_tls_that_serves_nothing_else(tmp_path):
    authority, pem, address = trustme.CA(), tmp_path / "server.pem", free_address()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = {"tls_cert": pem, "tls_key": pem, "tls_client_ca": tmp_path / "ca.pem"}
    with running(tmp_path, health=address, **tls), Probe(address) as probe:
        assert probe.failing() == []
        with raw_channel(address) as raw, refused("UNIMPLEMENTED"):
            raw.channel.unary_unary(f"/{SERVICE}/ListModels")(b"", timeout=PATIENCE)
        with pytest.raises(InputError, match="--health"), running(tmp_path, health=address):
            pass

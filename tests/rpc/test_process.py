"""`hedgerow serve` as a process: ports, signals, crashes and workers."""

import contextlib
import http.client
import json
import os
import platform
import queue
import signal
import socket
import sys
import urllib.request
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest

from benchmarks.soak import resident_mb, teach_text
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow_service import HedgerowError, InputError, connect
from hedgerow_service.config import ServerConfig, usable_cpus
from hedgerow_service.server import workers
from hedgerow_service.server.credentials import Credentials
from hedgerow_service.v1 import service_pb2 as pb
from hedgerow_service.wire.methods import SERVICE
from tests import redis_servers
from tests.rpc.support import (
    FRAUD,
    PATIENCE,
    classify_request,
    learn_request,
    payments,
    raw_channel,
    refused,
)
from tests.servers import ANY_PORT, ServerProcess, connected, running, wait_for


@pytest.fixture(params=["embedded", "redis"])
def store(request, tmp_path):
    if request.param == "embedded":
        yield tmp_path
    else:
        with redis_servers.single(tmp_path) as redis:
            yield redis.url


def test_a_stream_through_kill_9_learns_every_object_once_and_in_order(store):
    objects, labels = payments(2000)
    batches = [(objects[i : i + 20], labels[i : i + 20]) for i in range(0, 2000, 20)]
    with (
        ServerProcess(store) as server,
        connect(server.address, timeout=PATIENCE, retry_seconds=PATIENCE) as client,
    ):
        for number, reply in enumerate(client.model("m").learn_stream(batches)):
            assert reply.learned == 20
            if number == 50:
                server.kill()
                server.launch()
        replay = Model()
        replay.learn(Batch.from_objects(objects, labels))
        stats = client.model("m").stats()
        assert (stats.learned, stats.digest) == (2000, replay.view().digest)


def test_sigterm_answers_what_is_under_way_and_waits_for_no_idle_stream(tmp_path):
    idle, lessons = queue.Queue(), queue.Queue()
    with (
        ServerProcess(tmp_path, "--drain-seconds", 100_000) as server,
        raw_channel(server.address) as raw,
    ):
        learning = raw.stubs["LearnStream"](iter(lessons.get, None))
        for rows in 1, 5000:
            lessons.put(pb.LearnStreamRequest(request=learn_request("m", *payments(rows))))
        acknowledged = len(next(learning).acknowledgement.outcomes)
        watching = raw.stubs["WatchEvents"](pb.WatchEventsRequest(model="m"))
        classifying = raw.stubs["ClassifyStream"](iter(idle.get, None))
        idle.put(pb.ClassifyStreamRequest(request={"model": "m"}))
        next(watching), next(classifying)
        assert server.terminate() == 0
        with refused("UNAVAILABLE", "shutting down"):
            for reply in learning:
                acknowledged += len(reply.acknowledgement.outcomes)
        for stream in watching, classifying:
            with refused("UNAVAILABLE", "shutting down"):
                list(stream)
        idle.put(None), lessons.put(None)
        assert "Traceback" not in server.log
    with running(tmp_path) as again, connect(again.address) as client:
        assert client.model("m").info().learned == acknowledged


def begin_upload(server):
    """A Learn over HTTP that the server has begun to serve, and the body that it waits for."""
    body = json.dumps({"model": "m", "objects": [{"features": FRAUD, "classes": ["a"]}]}).encode()
    connection = http.client.HTTPConnection(server.http_address, timeout=PATIENCE)
    headers = {"Content-Type": "application/json", "Content-Length": len(body)}
    connection.request("POST", f"/{SERVICE}/Learn", headers=headers | {"Expect": "100-continue"})
    assert b"100 Continue" in connection.sock.recv(100)
    return connection, body


def test_sigterm_lets_http_calls_finish_and_takes_no_new_one(tmp_path):
    with ServerProcess(tmp_path, "--http", ANY_PORT, "--drain-seconds", 100_000) as server:
        (first, body), (second, _) = begin_upload(server), begin_upload(server)
        server.process.terminate()
        wait_for(lambda: is_closed(server.http_address), "the listener to close")
        first.send(body)
        assert "acknowledgement" in json.load(first.getresponse())
        first.request("POST", f"/{SERVICE}/Learn", body, {"Content-Type": "application/json"})
        assert first.getresponse().status == 503
        wait_for(lambda: is_closed(server.address), "gRPC to end")
        second.send(body)
        assert second.getresponse().status == 200
        assert server.process.wait(PATIENCE) == 0
        first.close(), second.close()
    with connected(tmp_path) as client:
        assert client.model("m").info().learned == 2


def test_an_http_call_is_cut_off_after_the_drain_seconds(tmp_path):
    with running(tmp_path, http=ANY_PORT, drain_seconds=0.05) as server:
        connection, _ = begin_upload(server)
    with contextlib.closing(connection), pytest.raises(ConnectionError):
        connection.getresponse()


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        (None, {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/pod/app", {"pod/cpu.max": "50000 100000", "pod/app/cpu.max": "max 100000"}, 1),
        ("4:cpu:/docker/a", {"cpu/cpu.cfs_quota_us": "300", "cpu/cpu.cfs_period_us": "100"}, 3),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 8),
    ],
)
def test_a_containers_cpu_limit_is_respected(tmp_path, monkeypatch, groups, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cpus(tmp_path) == expected


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's allocator")
def test_a_server_settles_within_three_times_its_model(tmp_path):
    with ServerProcess(tmp_path) as server, connect(server.address, timeout=PATIENCE) as client:
        client.model("first").learn(FRAUD, "fraud")
        base = resident_mb(server)
        size = teach_text(client.model("text"), 16_000, exports=True)
        wait_for(lambda: resident_mb(server) - base < 3 * size, "freed memory to be returned", 60)


def test_every_call_of_a_burst_is_served(tmp_path):
    with ServerProcess(tmp_path) as server, raw_channel(server.address) as raw:
        raw("Learn", learn_request("m", *payments(10)))
        request = classify_request("m", FRAUD)
        # Stopped, so that the calls are all there when it next looks, however fast this machine is.
        server.process.send_signal(signal.SIGSTOP)
        calls = [raw.stubs["Classify"].future(request, timeout=PATIENCE) for _ in range(3500)]
        server.process.send_signal(signal.SIGCONT)
        assert Counter(call.code().name for call in calls) == {"OK": 3500}


@pytest.mark.parametrize("flag", ["listen", "http"])
def test_a_taken_port_fails_plainly_even_if_its_holder_would_share(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        with (
            pytest.raises(InputError, match=f"{address} is already in use.*--{flag}"),
            running(tmp_path, **{flag: address}),
        ):
            pass


def test_the_default_address_is_loopback():
    assert ServerConfig().listen == "127.0.0.1:50051"


@pytest.mark.parametrize(
    "fields",
    [
        {"listen": "50051"},
        {"listen": "localhost:99999"},
        {"http": ":80"},
        {"health": "localhost:0"},
        {"workers": 0},
        {"drain_seconds": float("nan")},
        {"log_format": "xml"},
        {"tls_cert": Path("x")},
        {"tls_client_ca": Path("x")},
    ],
)
def test_a_faulty_setting_names_its_flag(fields):
    with pytest.raises(InputError, match="--" + next(iter(fields)).replace("_", "-")):
        ServerConfig(**fields)


def test_the_password_of_the_store_comes_from_a_file_and_reaches_no_log(tmp_path, caplog):
    caplog.set_level("DEBUG", "hedgerow_service")
    (tmp_path / "password").write_text("open-sesame\n")
    with redis_servers.single(tmp_path, requirepass="open-sesame") as redis:
        with pytest.raises(HedgerowError, match="password"), running(redis.url):
            pass
        with connected(redis.url, store_password_file=tmp_path / "password") as client:
            assert client.model("m").learn(FRAUD, "fraud").learned == 1
    assert redis.url in caplog.text
    assert "sesame" not in caplog.text


def test_a_secret_in_a_variable_may_end_in_a_newline(monkeypatch):
    monkeypatch.setenv("HEDGEROW_STORE_PASSWORD", "one \n")
    monkeypatch.setenv("HEDGEROW_SENTINEL_PASSWORD", "two\r\n")
    read = Credentials.read(ServerConfig())
    assert (read.store_password, read.sentinel_password) == ("one ", "two")


def children(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/children")
    return {int(pid) for task in tasks for pid in task.read_text().split()}


def is_closed(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) != 0


@pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux")
def test_workers_share_a_port_are_replaced_and_end_with_their_parent(tmp_path):
    with ServerProcess(tmp_path, "--workers", 2, "--http", ANY_PORT) as server:

        def learn():
            with connect(server.address, timeout=PATIENCE, retry_seconds=PATIENCE) as client:
                client.model("m").learn(FRAUD, "fraud")
                return client.model("m").info().learned

        assert [learn() for _ in range(30)] == list(range(1, 31))
        with urllib.request.urlopen(f"http://{server.http_address}/metrics") as page:
            learns = [line for line in page.read().decode().splitlines() if '"Learn"' in line]
        assert all(any(f'worker="{number}"' in line for line in learns) for number in (0, 1))

        with pytest.raises(InputError, match="in use"), running(tmp_path, listen=server.address):
            pass

        first = children(server.process)
        os.kill(min(first), signal.SIGKILL)
        wait_for(lambda: children(server.process) - first, "a new worker")
        assert learn() == 31

        server.kill()
        wait_for(lambda: is_closed(server.address), "the workers to end")


@pytest.mark.skipif(sys.platform != "linux", reason="workers need Linux")
def test_a_worker_that_cannot_start_stops_the_server_and_says_why(tmp_path):
    (tmp_path / "file").touch()
    server = ServerProcess(tmp_path / "file", "--workers", 2)
    with contextlib.ExitStack() as stack:
        stack.push(server)
        server.launch()
        assert server.process.wait(PATIENCE) == 1
        assert str(tmp_path / "file") in server.log.replace("\n", "")
        assert "Traceback" not in server.log


@pytest.mark.anyio
async def test_a_worker_is_started_again_though_the_system_refuses_once(monkeypatch, caplog):
    monkeypatch.setattr(workers, "_RESTART_PAUSE_SECONDS", 0)
    worker = workers._Worker(mock.Mock(worker=1))
    worker._process = mock.Mock(wait=mock.AsyncMock(return_value=-9))
    worker.start = mock.AsyncMock(side_effect=[OSError("no memory"), EOFError])
    with pytest.raises(EOFError):
        await worker.keep_alive()
    assert "worker 1 did not start: no memory" in caplog.text

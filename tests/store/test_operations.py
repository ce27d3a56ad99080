"""Backups and deployment, with the commands taken from the manual and the manifests."""

import contextlib
import re
import shlex
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from tests import redis_servers
from tests.rpc.support import FRAUD, payments
from tests.servers import connected, wait_for

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "operations.md").read_text()


def run_from_manual(program, folder, **values):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    [command] = re.findall(rf"`({program} [^`]+)`", MANUAL)
    for name, value in values.items():
        command = command.replace(name, str(value))
    subprocess.run(shlex.split(command), cwd=folder, check=True, capture_output=True, timeout=120)


@contextlib.contextmanager
def writes_going_on(store):
    """Gives the revision of a write that was acknowledged before the block."""
    stop = threading.Event()
    with connected(store) as client, ThreadPoolExecutor(1) as pool:
        model = client.model("m")
        model.learn_many(*payments(300))
        model.classify(FRAUD, id="waiting")

        def write():
            while not stop.is_set():
                model.learn_many(*payments(10))

        writing = pool.submit(write)
        try:
            wait_for(lambda: model.info().learned > 300, "the writer to start")
            yield model.revision
        finally:
            stop.set()
        writing.result()


def check_restored(store, revision):
    with connected(store) as client:
        model = client.model("m", revision=revision)
        learned = model.info().learned
        assert (learned > 300, learned % 10) == (True, 0)
        assert model.label("waiting", "fraud").learned == 1


def test_the_embedded_store_is_backed_up_under_writes_and_restored(tmp_path):
    live, restored = tmp_path / "live", tmp_path / "restored"
    with writes_going_on(live) as revision:
        run_from_manual("sqlite3", live, FILE=tmp_path / "backup")
    restored.mkdir()
    (tmp_path / "backup").rename(restored / "hedgerow.sqlite3")
    check_restored(restored, revision)


def test_a_redis_is_backed_up_under_writes_and_restored(tmp_path):
    restored = redis_servers.single(tmp_path, appendonly="no")
    with redis_servers.single(tmp_path) as live, writes_going_on(live.url) as revision:
        run_from_manual("redis-cli", restored.folder, URL=live.url)
    with restored:
        restored.call(*re.search("`(CONFIG SET [^`]+)`", MANUAL)[1].split())
        redis_servers.wait_until(
            lambda: not restored.call("INFO")["aof_rewrite_in_progress"], "the rewrite to end"
        )
    settings = restored.folder / "redis.conf"
    settings.write_text(settings.read_text().replace("appendonly no", "appendonly yes"))
    with restored:
        check_restored(restored.url, revision)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_the_kubernetes_redis_admits_a_server_with_the_same_secret(tmp_path, line_end):
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    manifest = next(yaml.safe_load_all((ROOT / "deploy/kubernetes/redis.yaml").read_text()))
    [container] = manifest["spec"]["template"]["spec"]["containers"]
    secret, port = tmp_path / "redis-password", redis_servers.free_port()
    secret.write_bytes(f"open $esame{line_end}".encode())

    def here(command):
        script = command[-1].replace("/secrets", str(tmp_path))
        script = script.replace("redis-server", f"redis-server --bind 127.0.0.1 --port {port}")
        return [*command[:-1], script.replace("redis-cli", f"redis-cli -p {port}")]

    with subprocess.Popen(here(container["command"]), cwd=tmp_path) as redis:
        try:
            probe = here(container["readinessProbe"]["exec"]["command"])
            wait_for(lambda: not subprocess.run(probe).returncode, "Redis to be ready", 60)
            with connected(f"redis://127.0.0.1:{port}", store_password_file=secret) as client:
                assert client.model("m").learn(FRAUD, "fraud").learned == 1
        finally:
            redis.kill()

"""Real Redis servers on free loopback ports: alone, behind Sentinel, or as a cluster."""

import contextlib
import shutil
import socket
import subprocess
import time
from pathlib import Path

import pytest
import redis
from redis.backoff import NoBackoff
from redis.crc import key_slot
from redis.retry import Retry

HOST = "127.0.0.1"
SAFE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
LEAST_ACL = ["on", ">pw", "~hedgerow:*", "+@all", "-@dangerous"]


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_until(holds, what, seconds=60):
    deadline = time.monotonic() + seconds
    while True:
        with contextlib.suppress(redis.RedisError):
            if holds():
                return
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


class Redis:
    """One process, which keeps its port and its files when killed and started again."""

    def __init__(self, folder, settings, *, is_sentinel=False):
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed")
        self.port = free_port()
        self.url = f"redis://{HOST}:{self.port}"
        self.folder = Path(folder) / f"redis-{self.port}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = None
        self._password = settings.get("requirepass")
        self._flags = ["--sentinel"] if is_sentinel else []
        lines = {"port": self.port, "bind": HOST, "logfile": "log", **settings}
        (self.folder / "redis.conf").write_text("".join(f"{k} {v}\n" for k, v in lines.items()))

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self.process = subprocess.Popen(
            ["redis-server", "./redis.conf", *self._flags], cwd=self.folder
        )
        wait_until(lambda: self.call("PING"), f"Redis in {self.folder}")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def owner(self, _model):
        return self

    def restart(self):
        self.kill()
        self.start()

    def client(self):
        return redis.Redis(
            HOST, self.port, password=self._password, protocol=2, retry=Retry(NoBackoff(), 0)
        )

    def call(self, *command):
        with self.client() as client:
            return client.execute_command(*command)


def single(folder, **settings):
    """A Redis with the safe settings, or others: `single(folder, appendonly="no")`."""
    named = {name.replace("_", "-"): value for name, value in settings.items()}
    return Redis(folder, {"save": '""', "repl-diskless-sync-delay": 0, **SAFE, **named})


class SentinelGroup:
    def __init__(self, nodes, watcher):
        self.nodes = nodes
        self.watcher = watcher
        self.url = f"redis+sentinel://{HOST}:{watcher.port}/main"

    def master(self):
        _, port = self.watcher.call("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "main")
        return next(node for node in self.nodes if node.port == int(port))

    def owner(self, _model):
        return self.master()

    def _is_whole(self):
        with self.watcher.client() as client:
            replicas = client.sentinel_slaves("main")
        sound = [r for r in replicas if r["flags"] == "slave" and r["master-link-status"] == "ok"]
        return len(sound) == 2

    def fail_over(self):
        """Kill the master, wait for a replica to take its place, and bring it back."""
        old = self.master()
        wait_until(self._is_whole, "Sentinel to see both replicas in step")
        old.kill()
        wait_until(lambda: self.master() is not old, "a failover")
        old.start()


@contextlib.contextmanager
def sentinel(folder, **settings):
    """A master, two replicas and one Sentinel."""
    with contextlib.ExitStack() as stack:
        if "requirepass" in settings:
            settings["masterauth"] = settings["requirepass"]
        master = stack.enter_context(single(folder, **settings))
        following = {"replicaof": f"{HOST} {master.port}", **settings}
        replicas = [stack.enter_context(single(folder, **following)) for _ in range(2)]
        master.call("SET", "probe", "")
        wait_until(
            lambda: all(node.call("INFO")["master_link_status"] == "up" for node in replicas),
            "the replicas to connect",
        )
        master.call("DEL", "probe")
        watching = {
            "sentinel monitor": f"main {HOST} {master.port} 1",
            "sentinel down-after-milliseconds": "main 1000",
            "sentinel failover-timeout": "main 2000",
            "sentinel parallel-syncs": "main 2",
        }
        if "requirepass" in settings:
            watching["sentinel auth-pass"] = f"main {settings['requirepass']}"
        watcher = stack.enter_context(Redis(folder, watching, is_sentinel=True))
        # At its own pace, Sentinel takes half a minute to make a replica of the old master.
        watcher.call("SENTINEL", "DEBUG", "INFO-PERIOD", 200, "PUBLISH-PERIOD", 100)
        wait_until(
            lambda: len(watcher.call("SENTINEL", "REPLICAS", "main")) == 2,
            "Sentinel to find the replicas",
        )
        yield SentinelGroup([master, *replicas], watcher)


class Cluster:
    def __init__(self, nodes):
        self.nodes = nodes
        self.url = "redis+cluster://" + ",".join(f"{HOST}:{node.port}" for node in nodes)

    def owner(self, model):
        slot = key_slot(model.encode())
        ranges = self.nodes[0].call("CLUSTER", "SLOTS")
        port = next(master[1] for low, high, master, *_ in ranges if low <= slot <= high)
        return next(node for node in self.nodes if node.port == port)

    def move_slot(self, model):
        """Move a model's slot to the next master, one key at a time."""
        slot = key_slot(model.encode())
        source = self.owner(model)
        target = self.nodes[(self.nodes.index(source) + 1) % len(self.nodes)]
        source_id, target_id = (node.call("CLUSTER", "MYID") for node in (source, target))
        target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
        source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
        while keys := source.call("CLUSTER", "GETKEYSINSLOT", slot, 1):
            source.call("MIGRATE", HOST, target.port, keys[0], 0, 30_000)
            time.sleep(0.05)  # lets requests meet the slot half moved
        for node in dict.fromkeys([target, source, *self.nodes]):
            node.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)


@contextlib.contextmanager
def cluster(folder, **settings):
    """Three masters without replicas."""
    with contextlib.ExitStack() as stack:
        nodes, buses = [], []
        for index in range(3):
            buses.append(free_port())
            own = {"cluster_enabled": "yes", "cluster_port": buses[-1], **settings}
            node = stack.enter_context(single(folder, **own))
            low, high = (16384 * share // 3 for share in (index, index + 1))
            node.call("CLUSTER", "ADDSLOTSRANGE", low, high - 1)
            node.call("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            for other, bus in zip(nodes, buses, strict=False):
                node.call("CLUSTER", "MEET", HOST, other.port, bus)
            nodes.append(node)
        wait_until(
            lambda: all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes),
            "the cluster to form",
        )
        yield Cluster(nodes)

"""`hedgerow consume`, on a real Redis Stream and a real server."""

import contextlib
import json
import socket
import socketserver
import subprocess
import sys
import threading
import time
import uuid
from unittest import mock

import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model as Engine
from hedgerow_service import LimitError, Model, connect
from hedgerow_service.cli import consumer, main
from hedgerow_service.errors import UnavailableError
from hedgerow_service.store import redis_stream
from hedgerow_service.store.redis_stream import Stream
from tests import redis_servers
from tests.faults.server_processes import Server
from tests.rpc.support import PATIENCE, payments
from tests.servers import running, wait_for


class CrashError(Exception):
    pass


def messages(rows, seed=0):
    return [x | {"label": label} for x, label in zip(*payments(rows, seed), strict=True)]


def report(**counts):
    return dict.fromkeys(["learned", "skipped", "rejected", "trimmed", "lag"], 0) | counts


@contextlib.contextmanager
def slow_link(redis, bytes_per_second):
    """The URL of a relay that passes Redis's replies on slowly."""

    def copy(source, target, pause):
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                target.sendall(data)
                time.sleep(pause * len(data))
            target.shutdown(socket.SHUT_RDWR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection((redis_servers.HOST, redis.port)) as upstream:
                threading.Thread(target=copy, args=[self.request, upstream, 0]).start()
                copy(upstream, self.request, 1 / bytes_per_second)

    with socketserver.ThreadingTCPServer((redis_servers.HOST, 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            yield f"redis://{redis_servers.HOST}:{relay.server_address[1]}"
        finally:
            relay.shutdown()


class Line:
    """A stream, and the model that it feeds."""

    def __init__(self, redis, url, address, client, capsys):
        self.key = f"s{uuid.uuid4().hex[:8]}"
        self.redis, self.model = redis.owner(self.key), client.model(self.key)
        self.arguments = ["consume", self.key, "--from", url, "--stream", self.key]
        self.arguments += ["--target", "label", "--json", "--server", address]
        self._capsys = capsys

    def add(self, *some):
        with self.redis.client() as client, client.pipeline(transaction=False) as pipeline:
            for message in some:
                pipeline.xadd(self.key, message)
            return [its_id.decode() for its_id in pipeline.execute()]

    def consume(self, *flags, status=0):
        """The last report, or what it complained of."""
        with pytest.raises(SystemExit) as stopped:
            main([*self.arguments, "--once", *flags])
        out, self.warnings = self._capsys.readouterr()
        assert stopped.value.code == status, self.warnings
        return self.warnings if status else json.loads(out.splitlines()[-1])

    def crash_in(self, kind, method, after=False):
        """Consume, and end as if killed just before or just after the first call of a method."""
        real = getattr(kind, method)

        async def crash(*arguments):
            if after:
                await real(*arguments)
            raise CrashError

        with mock.patch.object(kind, method, crash):
            assert "CrashError" in self.consume(status=1)

    def dead_letters(self, key=None):
        entries = self.redis.call("XRANGE", key or f"{self.key}:dead", "-", "+")
        return [{k.decode(): v.decode() for k, v in fields.items()} for _, fields in entries]

    def learned(self):
        return self.model.info().learned


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with redis_servers.single(tmp_path_factory.mktemp("redis")) as redis:
        yield redis


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("store")) as server:
        yield server


@pytest.fixture
def line(redis, server, capsys):
    with connect(server.address, timeout=PATIENCE) as client:
        yield Line(redis, redis.url, server.address, client, capsys)


def test_fields_and_json_are_learned_in_order_and_a_second_run_goes_on(line):
    rows = messages(300)
    line.add(*rows[:200])
    assert line.consume() == report(learned=200)
    line.add(*({"data": json.dumps(row)} for row in rows[200:]))
    assert line.consume()["learned"] == 100
    engine = Engine()
    engine.learn(Batch.from_objects(*payments(300)))
    assert line.model.info().digest == engine.view().digest
    assert len(line.redis.call("XINFO", "CONSUMERS", line.key, f"hedgerow-{line.key}")) <= 1


def test_a_bad_message_becomes_one_dead_letter_with_its_cause(line):
    bad = [
        {"amount": "much", "label": "fraud"},
        {"amount": "1", "country": "fr"},
        {"data": "{not json"},
        {"country": b"\xff", "label": "fraud"},
    ]
    line.add(*messages(50))
    ids = line.add(*bad)
    line.add(*messages(5))
    line.crash_in(Stream, "finish")
    assert line.consume() == report(skipped=55, rejected=4)
    letters = line.dead_letters()
    assert ([letter["id"] for letter in letters], line.learned()) == (ids, 55)
    for letter, words in zip(letters, ["'amount'", "'label'", "JSON", "utf-8"], strict=True):
        assert words in letter["cause"]
    assert json.loads(letters[0]["message"]) == bad[0]
    assert json.loads(letters[3]["message"])["country"].encode(errors="surrogateescape") == b"\xff"


@pytest.mark.parametrize(
    ("method", "after"), [("take", True), ("split", False), ("split", True), ("finish", False)]
)
def test_a_refused_batch_is_narrowed_to_its_message_across_a_crash(line, method, after):
    learn_many = Model.learn_many

    def fussy(model, batch, **options):
        if "poison" in batch.labels.names:
            raise LimitError("no room for poison")
        return learn_many(model, batch, **options)

    line.add(*messages(3))
    line.consume()
    line.add(*messages(9), {"amount": 1, "label": "poison"}, *messages(6))
    with mock.patch.object(Model, "learn_many", fussy):
        line.crash_in(Stream, method, after)
        assert line.consume()["lag"] == 0
    assert line.learned() == 18
    assert [letter["cause"] for letter in line.dead_letters()] == ["no room for poison"]


@pytest.mark.parametrize("learned_first", [False, True])
def test_a_batch_that_changed_after_a_crash_is_still_learned_once(line, learned_first):
    ids = line.add(*messages(20))
    line.crash_in(Stream, "finish" if learned_first else "take", after=not learned_first)
    line.redis.call("XDEL", line.key, ids[3])
    line.consume("--ignore", "country")
    assert line.learned() == 19 + learned_first
    [letter] = line.dead_letters()
    assert (letter["id"], "deleted" in letter["cause"]) == (ids[3], True)


def test_a_batch_too_large_for_one_request_is_split(line, monkeypatch):
    monkeypatch.setattr(consumer, "BATCH_CELLS_MAX", 60)
    line.add(*messages(100))
    with mock.patch.object(Model, "learn_many", autospec=True, side_effect=Model.learn_many) as spy:
        assert line.consume()["learned"] == 100
    assert max(call.args[1].rows for call in spy.call_args_list) <= 20
    assert line.learned() == 100


def test_a_delivery_whose_reply_was_lost_is_found_again(line, monkeypatch):
    take, lost = Stream.take, []

    async def lossy(*arguments):
        delivery = await take(*arguments)
        if not lost:
            lost.append(delivery)
            raise UnavailableError("no reply")
        return delivery

    monkeypatch.setattr(Stream, "take", lossy)
    line.add(*messages(10))
    assert (line.consume()["learned"], line.learned()) == (10, 10)


def test_a_backlog_gets_through_a_link_that_is_too_slow_for_the_timeout(line):
    line.add(*(row | {"padding": "x" * 10_000} for row in messages(120)))
    with slow_link(line.redis, 1_000_000) as url:
        counts = line.consume("--from", f"{url}?timeout=0.8", "--ignore", "padding")
    assert (counts, line.learned()) == (report(learned=120), 120)


@pytest.mark.parametrize("left_unfinished", [False, True])
def test_a_backlog_is_fetched_once_in_batches_of_bounded_size(line, monkeypatch, left_unfinished):
    monkeypatch.setattr(redis_stream, "BATCH_BYTES_MAX", 100_000)
    rows = [row | {"padding": "x" * 30_000 * (n >= 20)} for n, row in enumerate(messages(40))]
    line.add(*rows)
    if left_unfinished:
        group = f"hedgerow-{line.key}"
        line.redis.call("XGROUP", "CREATE", line.key, group, 0)
        line.redis.call("XREADGROUP", "GROUP", group, "batch-1", "STREAMS", line.key, ">")
    before = line.redis.call("INFO")["total_net_output_bytes"]
    assert line.consume("--ignore", "padding") == report(learned=40)
    assert line.redis.call("INFO")["total_net_output_bytes"] - before < 1.5 * 20 * 30_000
    engine = Engine()
    engine.learn(Batch.from_objects(*payments(40)))
    assert line.model.info().digest == engine.view().digest


def test_a_message_past_the_limit_is_a_dead_letter_and_stops_no_other(line):
    huge = {"country": "x" * (34 << 20), "label": "fraud"}
    ids = line.add(*messages(30), huge, *messages(30))
    assert line.consume() == report(learned=60, rejected=1)
    [letter] = line.dead_letters()
    assert (letter["id"], "message_bytes_max" in letter["cause"]) == (ids[30], True)
    line.redis.call("DEL", line.key)


def test_it_starts_and_starts_again_on_a_full_redis(line):
    for run in range(2):
        line.add(*messages(10, run), {"amount": 1})
        line.redis.call("CONFIG", "SET", "maxmemory", 1)
        try:
            assert line.consume() == report(learned=10, rejected=1)
        finally:
            line.redis.call("CONFIG", "SET", "maxmemory", 0)


def as_user(line, *denied):
    """The flags for a user with the rights that the manual lists."""
    rights = f"~{line.key} ~{line.key}:dead +@stream +eval +type".split()
    line.redis.call("ACL", "SETUSER", line.key, "reset", "on", ">pw", *rights, *denied)
    return "--from", line.redis.url.replace("//", f"//{line.key}:pw@")


def test_the_documented_rights_suffice_and_a_missing_one_is_named_at_the_start(line):
    line.add(*messages(10), {"amount": 1})
    for command in "xreadgroup", "xadd", "xclaim", "eval":
        assert command in line.consume(*as_user(line, f"-{command}"), status=1).lower()
    assert line.consume(*as_user(line)) == report(learned=10, rejected=1)


@pytest.mark.parametrize("command", ["xreadgroup", "xpending"])
def test_a_right_that_is_withdrawn_ends_the_run(line, command):
    take = Stream.take

    async def withdrawing(*arguments):
        line.redis.call("ACL", "SETUSER", line.key, f"-{command}")
        return await take(*arguments)

    line.add(*messages(10))
    with mock.patch.object(Stream, "take", withdrawing):
        assert "ACL" in line.consume(*as_user(line), status=1)
    assert (line.consume()["lag"], line.learned()) == (0, 10)


@pytest.mark.parametrize("kept", [0, 5])
def test_messages_trimmed_before_delivery_are_reported_once_and_are_no_lag(line, kept):
    line.add(*messages(10))
    line.redis.call("XTRIM", line.key, "MAXLEN", 4)  # These went before the group existed.
    assert line.consume() == report(learned=4)
    line.add(*messages(20))
    line.redis.call("XTRIM", line.key, "MAXLEN", kept)
    assert line.consume() == report(learned=kept, trimmed=20 - kept)
    assert f"{20 - kept} messages" in line.warnings
    line.redis.call("XTRIM", line.key, "MAXLEN", 0)  # These were finished.
    line.add(*messages(3))
    assert line.consume() == report(learned=3)


@pytest.mark.parametrize("ending", ["finished", "finished and trimmed", "unfinished"])
def test_a_restart_of_redis_makes_no_message_pass_for_trimmed(tmp_path, server, capsys, ending):
    with redis_servers.single(tmp_path) as redis, connect(server.address) as client:
        line = Line(redis, redis.url, server.address, client, capsys)
        line.add(*messages(30))
        if ending == "unfinished":
            line.crash_in(Stream, "take", after=True)
        else:
            line.consume()
        if ending == "finished and trimmed":
            redis.call("XTRIM", line.key, "MAXLEN", 0)
        redis.restart()
        line.add(*messages(5))
        assert line.consume() == report(learned=35 if ending == "unfinished" else 5)


def test_what_is_wrong_with_the_source_is_named(line):
    line.redis.call("SET", "text", "")
    assert "holds a string" in line.consume("--stream", "text", status=1)
    assert "holds a string" in line.consume("--dead-letters", "text", status=1)
    assert "of their own" in line.consume("--dead-letters", line.key, status=1)
    assert "takes a Redis URL" in line.consume("--from", "labels.jsonl", status=1)
    line.model.create(declared={"amount": "numeric"})
    assert "has it as numeric" in line.consume("--nominal", "amount", status=1)


def test_a_stream_on_a_cluster_keeps_its_dead_letters_in_its_slot(tmp_path, server, capsys):
    with redis_servers.cluster(tmp_path) as cluster, connect(server.address) as client:
        line = Line(cluster, cluster.url, server.address, client, capsys)
        line.add(*messages(5), {"amount": 1, "country": "fr"})
        assert line.consume()["learned"] == 5
        assert len(line.dead_letters(f"{{{line.key}}}:dead")) == 1


def test_two_consumers_learn_each_message_once_through_kill_9_of_everything(tmp_path, capsys):
    def start():
        command = [sys.executable, "-m", "hedgerow_service", *line.arguments]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE))
        return started[-1]

    def feed_until_busy():
        """Returns while a batch is being learned."""
        before = line.learned()

        def busy():
            sent.extend(line.add(*messages(20, len(sent))))
            return line.learned() > before and redis.call("XPENDING", line.key, group)["pending"]

        wait_for(busy, "a consumer to get on")

    started, sent = [], []
    with (
        redis_servers.single(tmp_path) as redis,
        Server(tmp_path, store=str(tmp_path)) as server,
        connect(server.address, timeout=PATIENCE, retry_seconds=PATIENCE) as client,
    ):
        line = Line(redis, redis.url, server.address, client, capsys)
        group = f"hedgerow-{line.key}"
        line.model.create()
        try:
            first = start()
            feed_until_busy()
            server.restart()
            feed_until_busy()
            redis.restart()
            second = start()
            feed_until_busy()
            first.kill()
            feed_until_busy()
            assert line.consume()["trimmed"] == 0
            wait_for(
                lambda: not redis.call("XPENDING", line.key, group)["pending"],
                "the other consumer to finish the batch that it has",
            )
            second.terminate()
            last = json.loads(second.communicate()[0].splitlines()[-1])
            assert (second.returncode, last["lag"], last["trimmed"]) == (0, 0, 0)
            assert line.learned() == len(sent)
        finally:
            for process in started:
                with process:
                    process.kill()

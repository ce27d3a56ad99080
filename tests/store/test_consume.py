"""`hedgerow consume`, on a real Redis Stream and a real server."""

import json
import subprocess
import sys
import uuid
from unittest import mock

import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model as Engine
from hedgerow_service import LimitError, Model, connect
from hedgerow_service.cli import consumer, main
from hedgerow_service.errors import UnavailableError
from hedgerow_service.store.redis_stream import Stream
from tests import redis_servers
from tests.faults.server_processes import Server
from tests.rpc.support import PATIENCE, payments
from tests.servers import running, wait_for


class CrashError(Exception):
    pass


def messages(rows, seed=0):
    return [x | {"label": label} for x, label in zip(*payments(rows, seed), strict=True)]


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
        out, err = self._capsys.readouterr()
        assert stopped.value.code == status, err
        return err if status else json.loads(out.splitlines()[-1])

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
    assert line.consume() == {"learned": 200, "skipped": 0, "rejected": 0, "lag": 0}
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
    assert line.consume() == {"learned": 0, "skipped": 55, "rejected": 4, "lag": 0}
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
            line.consume()
            second.terminate()
            report = json.loads(second.communicate()[0].splitlines()[-1])
            assert (second.returncode, report["lag"], line.learned()) == (0, 0, len(sent))
        finally:
            for process in started:
                with process:
                    process.kill()

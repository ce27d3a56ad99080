"""A model that is stuck, and one that the store has lost."""

import pytest

from hedgerow.model import Model
from tests import redis_servers
from tests.servers import running

ROWS = b"x,class\n1,a\n2,b\n"


@pytest.fixture
def redis(folder):
    with redis_servers.single(folder) as redis:
        yield redis


def test_a_stuck_model_is_inspected_and_repaired(hedgerow, redis, monkeypatch):
    learn = Model.learn

    def fail_on_poison(model, batch, *more):
        if "poison" in batch.labels.names:
            raise MemoryError
        return learn(model, batch, *more)

    with running(redis.url) as healthy, running(redis.url) as sick:
        for model in "mended", "skipped":
            for rows in ROWS, b"x,class\n3,poison\n":
                flags = "--target", "class", "--server", healthy.address
                hedgerow("learn", model, "-", *flags, stdin=rows)
        monkeypatch.setenv("HEDGEROW_SERVER", sick.address)
        with monkeypatch.context() as patched:
            patched.setattr(Model, "learn", fail_on_poison)
            for model in "mended", "skipped":
                assert f"hedgerow inspect {model}" in hedgerow("stats", model, status=1).err
            found = hedgerow("inspect", "skipped", "--json").json
            entry = found["stuck_at"]
            assert (found["entries"][-1]["sequence"], found["loaded"]) == (entry, False)
            shown = hedgerow("inspect", "skipped")
            assert "MemoryError" in shown.out
            assert f"hedgerow repair skipped --skip {entry}" in shown.err
            hedgerow("repair", "skipped", status=1)
            assert "--yes" in hedgerow("repair", "skipped", "--skip", entry, status=1).err
            assert "no trouble" in hedgerow("repair", "skipped", "--skip", entry, "--yes").out
            assert hedgerow("describe", "skipped", "--json").json["learned"] == 2
        assert not hedgerow("repair", "mended", "--json").json["trouble"]
        assert hedgerow("describe", "mended", "--json").json["learned"] == 3


def test_a_lost_model_is_not_made_again_in_silence(hedgerow, redis, monkeypatch):
    def learn(model, *flags, status=0):
        return hedgerow("learn", model, "-", "--target", "class", *flags, stdin=ROWS, status=status)

    with running(redis.url) as server:
        monkeypatch.setenv("HEDGEROW_SERVER", server.address)
        for model in "plain", "with-settings", "deleted":
            learn(model)
        hedgerow("delete", "deleted", "--yes")
        assert "lost" not in learn("deleted", "--set", "window=500").err
        redis.call("FLUSHALL")
        assert "the store has lost it" in learn("plain", status=1).err
        assert "the store has lost it" in hedgerow("classify", "plain", "x=1", status=1).err
        assert "the store has lost it" in learn("with-settings", "--set", "window=500").err
        assert "learned 2 rows" in learn("plain").out

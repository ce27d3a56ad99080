"""Records a store with text, times and ids, using only what every release's client offers.

Run it with a release's Python: `python -m tests.host.recording NAME`.
"""

import contextlib
import gzip
import sqlite3
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

import msgpack

from tests import redis_servers
from tests.servers import connected

STORED = Path(__file__).with_name("stored")
WORDS = {
    "billing": ["invoice", "charged", "refund", "card", "überweisung"],
    "delivery": ["parcel", "late", "courier", "tracking", "address"],
}


def tickets(first, count):
    """Objects, their labels and their ids."""
    objects, labels = [], []
    for number in range(first, first + count):
        random = Random(number)
        labels.append(team := random.choice(list(WORDS)))
        opened = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=97 * number)
        objects.append(
            {
                "body": f"Hello, about my {' '.join(random.sample(WORDS[team], 3))}, thank you",
                "opened": opened.isoformat(),
                "customer": f"c{number}",  # So many that they are taken for ids.
            }
        )
    return objects, labels, [f"T{number}" for number in range(first, first + count)]


@contextlib.contextmanager
def filled(location):
    """Within the block the store has a checkpoint, a log after it, versions and pending objects."""
    with connected(location) as client:
        model = client.model("tickets")
        model.create(declared={"body": "text", "opened": "time", "customer": "nominal"})
        model.learn_many(*tickets(0, 1100), request_id="in checkpoint")
        model.save("first")
    with connected(location, pending_ttl_seconds=10**9) as client:
        model = client.model("tickets")
        objects, labels, ids = tickets(1100, 3)
        model.classify_many(objects, ids)
        model.learn_many(*tickets(1200, 10))
        model.rollback("first")
        model.learn_many(*tickets(1300, 5), request_id="in log")
        model.label(ids[0], labels[0])
        model.forget("T7")
        yield


def save_sqlite(folder, name):
    with contextlib.closing(sqlite3.connect(folder / "hedgerow.sqlite3")) as live:
        live.execute("VACUUM INTO ?", [str(folder / "copy")])
    _save(f"{name}.sqlite3.gz", (folder / "copy").read_bytes())


def save_redis(redis, name):
    with redis.client() as client:
        _save(f"{name}.redis.gz", msgpack.packb(list(commands(client))))


def _save(file, data):
    with (STORED / file).open("xb") as new:  # A fixture is never made again.
        new.write(gzip.compress(data))


def commands(client):
    """Plain commands, which any later Redis accepts."""
    for key in sorted(client.keys()):
        if client.type(key) == b"hash":
            yield from (("HSET", key, *pair) for pair in client.hgetall(key).items())
        elif client.type(key) == b"zset":
            yield from (("ZADD", key, s, m) for m, s in client.zrange(key, 0, -1, withscores=True))
        elif client.type(key) == b"list":
            yield ("RPUSH", key, *client.lrange(key, 0, -1))
        else:
            for place, fields in client.xrange(key):
                yield ("XADD", key, place, *(item for pair in fields.items() for item in pair))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        with filled(scratch):
            save_sqlite(Path(scratch), sys.argv[1])
        with redis_servers.single(Path(scratch)) as redis, filled(redis.url):
            save_redis(redis, sys.argv[1])

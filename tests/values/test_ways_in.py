"""One table gives one model and the same answers, by whichever way it comes."""

import contextlib
import csv
import datetime as dt
import io
import json
import random
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from hedgerow import HedgerowClassifier
from hedgerow_service import connect
from hedgerow_service.cli import main
from tests import redis_servers
from tests.rpc.support import post
from tests.servers import ANY_PORT, running

ROWS = 60
ZONE = dt.timezone(-dt.timedelta(hours=3))
WORDS = ["card", "lost,", '"refund"', "cafe\N{COMBINING ACUTE ACCENT}", "請求書", "late\n", "NA"]
SENTENCES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join)
TIMES = st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2100, 1, 1))
COLUMNS = {
    "amount": (pa.float64(), st.floats(-1e15, 1e15)),
    "count": (pa.int64(), st.integers(-5, 2**62)),
    "city": (pa.string(), st.sampled_from(["Oslo", " Oslo ", "Zürich", "Zu\u0308rich", "?"])),
    "region": (pa.string(), st.sampled_from(["NA", "None", "TRUE", "true", "007", "1.0"])),
    "vip": (pa.bool_(), st.booleans()),
    "account": (pa.int64(), st.integers(2**60, 2**60 + 5)),
    "paid": (pa.timestamp("us"), TIMES),
    "sent": (pa.timestamp("us", "Etc/GMT+3"), TIMES.map(lambda time: time.replace(tzinfo=ZONE))),
    "born": (pa.date32(), TIMES.map(dt.datetime.date)),
    "epoch": (pa.int64(), st.integers(10**9, 2 * 10**9)),
    "wait": (pa.duration("us"), st.timedeltas(dt.timedelta(-9), dt.timedelta(9))),
    "subject": (pa.string(), SENTENCES),
    "body": (pa.string(), SENTENCES.map("I am writing to you about my order, since {}".format)),
}
DECLARED = {"region": "nominal", "account": "nominal", "epoch": "time", "subject": "text"}
FLAGS = [part for name, kind in DECLARED.items() for part in (f"--{kind}", name)]
TRAINING = ["--target", "class", "--id", "id", *FLAGS]


@st.composite
def tables(draw):
    """Rows drawn from a few values a column, with gaps, and one row that has no values."""
    pools = {
        name: [None, *draw(st.lists(values, min_size=2, max_size=6, unique=True))]
        for name, (_, values) in COLUMNS.items()
    }
    pick = random.Random(draw(st.integers())).choice
    objects = [{name: pick(pool) for name, pool in pools.items()} for _ in range(ROWS)]
    telling = pick(list(COLUMNS))
    labels = [2**53 + pools[telling].index(x[telling]) % 3 for x in objects]
    for row, x in enumerate(objects):  # so that they differ, as real messages do
        x["body"] = x["body"] and f"{x['body']} {row}"
    objects[pick(range(ROWS))] = dict.fromkeys(COLUMNS)
    return objects, labels


def as_json(value):
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    return value.isoformat() if isinstance(value, dt.date) else value


def as_text(value):
    return "" if value is None else str(as_json(value))


def as_arrow(rows):
    kinds = {name: COLUMNS[name][0] if name in COLUMNS else pa.int64() for name in rows[0]}
    return pa.Table.from_pylist(rows, pa.schema(kinds))


def as_pandas(rows):
    nullable = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}
    return as_arrow(rows).to_pandas(types_mapper=nullable.get)


def save(path, rows):
    if path.suffix == ".parquet":
        pq.write_table(as_arrow(rows), path)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row, default=as_json) + "\n" for row in rows))
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([rows[0], *(map(as_text, row.values()) for row in rows)])
    return path


def said(answers):
    return [(one.best, one[one.best].mark, one[one.best].score) for one in answers]


class Ways:
    """Each teaches a model, and returns its digest and its answers for the same objects."""

    def __init__(self, server, client, folder, objects, labels):
        self.server, self.client, self.folder = server, client, folder
        self.objects, self.labels = objects, labels
        self.ids = [2**62 + row for row in range(ROWS)]
        triples = zip(objects, labels, self.ids, strict=True)
        self.rows = [x | {"class": label, "id": id} for x, label, id in triples]

    def new_model(self):
        model = self.client.model(uuid.uuid4().hex)
        model.create(None, DECLARED)
        return model

    def result(self, model, answers):
        digest = model.stats().digest
        assert model.forget_many(self.ids) == [True] * ROWS
        return digest, answers

    def run(self, *arguments):
        with contextlib.redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit) as stopped:
            main([*map(str, arguments), "--server", self.server.address, "--timeout", "120"])
        assert stopped.value.code == 0
        return out.getvalue()

    def in_process(self, objects):
        kinds = {kind: [n for n in DECLARED if DECLARED[n] == kind] for kind in DECLARED.values()}
        model = HedgerowClassifier(**kinds)
        model.learn_many(objects, self.labels, self.ids)
        return model.digest, said(model.classify_many(objects))

    def grpc_packed(self, objects):
        model = self.new_model()
        model.learn_many(objects, self.labels, self.ids)
        return self.result(model, said(model.classify_many(objects)))

    def grpc_maps(self):
        model = self.new_model()
        for x, label, id in zip(self.objects, self.labels, self.ids, strict=True):
            model.learn(x, label, id=id)
        return self.result(model, said(model.classify_stream(self.objects)))

    def file(self, ending):
        model, path = self.client.model(uuid.uuid4().hex), self.folder / f"rows.{ending}"
        self.run("learn", model.name, save(path, self.rows), *TRAINING)
        lines = self.run("classify", model.name, save(path, self.objects), "--json").splitlines()
        records = [(one["best"], one["marks"][one["best"]]) for one in map(json.loads, lines)]
        return self.result(model, [(best, its["mark"], its["score"]) for best, its in records])

    def http(self):
        model = self.new_model()
        asked = [{"features": {k: as_json(v) for k, v in x.items()}} for x in self.objects]
        taught = [
            one | {"classes": [str(label)], "id": str(id)}
            for one, label, id in zip(asked, self.labels, self.ids, strict=True)
        ]
        assert post(self.server, "Learn", {"model": model.name, "objects": taught})[0] == 200
        _, reply = post(self.server, "Classify", {"model": model.name, "objects": asked})
        marks = [
            next(mark for mark in answer["marks"] if mark["name"] == answer["best"])
            for answer in reply["answers"]
        ]
        verdicts = [mark["mark"].removeprefix("VERDICT_").lower() for mark in marks]
        answers = [(its["name"], v, its["score"]) for its, v in zip(marks, verdicts, strict=True)]
        return self.result(model, answers)

    def stream(self, redis, flat):
        model = self.client.model(uuid.uuid4().hex)
        with redis.client() as writer:
            for row in self.rows:
                fields = {name: as_text(value) for name, value in row.items()}
                writer.xadd(
                    model.name, fields if flat else {"json": json.dumps(row, default=as_json)}
                )
        self.run(
            "consume", model.name, "--from", redis.url, "--stream", model.name, "--once", *TRAINING
        )
        return self.result(model, said(model.classify_many(self.objects)))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ways")
    with (
        redis_servers.single(folder, appendonly="no") as redis,
        running(folder / "store", http=ANY_PORT) as server,
        connect(server.address, timeout=120) as client,
    ):
        yield redis, server, client, folder


@settings(max_examples=5, phases=[Phase.generate])
@given(table=tables())
def test_every_way_in_gives_the_same_model_and_the_same_answers(service, table):
    redis, *parts = service
    ways, objects = Ways(*parts, *table), table[0]
    frames = {"pandas": as_pandas(objects), "polars": pl.from_arrow(as_arrow(objects))}
    expected = ways.in_process(objects)
    found = {
        **{name: ways.in_process(frame) for name, frame in frames.items()},
        **{f"{name} by gRPC": ways.grpc_packed(its) for name, its in frames.items()},
        "dicts by gRPC": ways.grpc_packed(objects),
        "maps by gRPC": ways.grpc_maps(),
        **{ending: ways.file(ending) for ending in ("csv", "jsonl", "parquet")},
        "HTTP": ways.http(),
        "a stream of fields": ways.stream(redis, flat=True),
        "a stream of JSON": ways.stream(redis, flat=False),
    }
    assert [way for way, (digest, _) in found.items() if digest != expected[0]] == []
    close = [(best, mark, pytest.approx(score)) for best, mark, score in expected[1]]
    assert [way for way, (_, answers) in found.items() if answers != close] == []

"""Rows that come over time: from a pipe that stays open, or as a stream's messages."""

import contextlib
import os
import queue
import threading

import pytest

from hedgerow.limits import FEATURES_MAX
from hedgerow_service.cli.files.messages import MessageReader
from hedgerow_service.cli.files.options import Dialect, Roles
from hedgerow_service.cli.files.reader import Reader
from hedgerow_service.cli.files.source import Source
from tests.files.reading import TARGET


def pieces_of(path, **dialect):
    return Reader(Source(str(path), Dialect(**dialect)), TARGET, lambda _: None)


@contextlib.contextmanager
def pipe(path, **dialect):
    """Gives a function that writes to a pipe, and returns the next piece that is read from it."""
    os.mkfifo(path)
    pieces = queue.Queue()

    def read():
        for piece in pieces_of(path, **dialect):
            pieces.put(piece)

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    with path.open("wb", buffering=0) as file:

        def send(data):
            file.write(data)
            return pieces.get(timeout=60)

        yield send
    reader.join(60)
    assert (reader.is_alive(), pieces.qsize()) == (False, 0)


@pytest.mark.parametrize(
    ("name", "encoding", "first", "second"),
    [
        ("a.csv", "utf-8", 'x,class\r\n5" disk,a\r\n"two', '\nlines é",b\r\n'),
        ("a.csv", "utf-16-le", '\ufeffx,class\n5" disk,a\n"two', '\nlines é",b\n'),
        ("a.jsonl", "utf-8", '\n{"x": "5\\" disk", "class": "a"}\n\n{"x": ', '"two\\nlines é"}\n'),
    ],
)
def test_whole_rows_are_read_while_the_pipe_stays_open(tmp_path, name, encoding, first, second):
    with pipe(tmp_path / name, encoding=encoding) as send:
        pieces = [send(text.encode(encoding)) for text in (first, second)]
    assert [piece.batch.columns["x"].texts for piece in pieces] == [['5" disk'], ["two\nlines é"]]
    assert pieces[0].rows == [2]


def test_each_line_below_a_title_is_read_as_it_comes(tmp_path):
    with pipe(tmp_path / "a.csv") as send:
        pieces = [send(text) for text in (b"Report\nx;class\n1,5;a\n", b"1.000;b\n", b"\n3;a\n")]
    assert [piece.rows for piece in pieces] == [[3], [4], [6]]
    assert [piece.batch.columns["x"].numbers[0] for piece in pieces] == [1.5, 1000, 3]


def test_each_message_is_a_row_and_a_bad_one_costs_only_itself():
    warnings = []
    reader = MessageReader(Roles("class", "id"), Dialect(), warnings.append, known={"x": "numeric"})
    batch = reader.read(
        [
            {b"x": b" 1.5", b"class": b"a", b"id": b"007"},
            {b"event": b'{"x": 2, "who": {"city": "Oslo"}, "class": "b"}'},
            {b"x": b"\xff", b"class": b"a"},
            {b"event": b'{"x": '},
            {b"x": b"lots", b"class": b"a"},
            {b"x": b"1", b"class": b"null"},
            {str(n).encode(): b"1" for n in range(FEATURES_MAX + 1)},
        ]
    )
    assert (batch.ids[:2], batch.labels.by_row()[:2]) == (["007", ""], [["a"], ["b"]])
    assert batch.columns["x"].numbers[:2].tolist() == [1.5, 2]
    assert reader.kinds == {"x": "numeric", "who.city": "nominal"}
    assert [(fault.row, fault.field) for fault in batch.unreadable] == [
        *((2, ""), (3, ""), (4, "x"), (5, "label"), (6, ""))
    ]
    assert warnings == []


def test_messages_that_need_an_option_are_rejected_with_a_warning_that_names_it():
    warnings = []
    batch = MessageReader(TARGET, Dialect(), warnings.append).read([{b"x": b"1,5", b"class": b"a"}])
    assert [fault.field for fault in batch.unreadable] == ["x"]
    assert "--decimal ," in warnings[0]

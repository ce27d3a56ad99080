"""Every format gives the same objects, in memory that does not grow with the file."""

import gzip
import io
import json
import sys
import tracemalloc
import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from hedgerow.errors import InputError, LimitError
from hedgerow_service.cli.files import cells, json_records
from hedgerow_service.cli.files.options import Dialect, Format, Roles
from hedgerow_service.cli.files.reader import Reader
from hedgerow_service.cli.files.source import Source
from tests.files.reading import TARGET, read

FRAME = pd.DataFrame(
    {
        "amount": [0.1 + 0.2, None, -1e300],
        "city": ["Zürich, ZH", "Oslo", None],
        "new": [True, False, True],
        "class": [1, 2, 1],
    },
    index=[7, 3, 5],
)
OBJECTS = [
    ({"amount": 0.1 + 0.2, "city": "Zürich, ZH", "new": "true"}, ["1"]),
    ({"city": "Oslo", "new": "false"}, ["2"]),
    ({"amount": -1e300, "new": "true"}, ["1"]),
]


def write(path, table):
    if path.suffix == ".parquet":
        pq.write_table(table, path)
    elif path.suffix == ".json":
        path.write_text(json.dumps(table.to_pylist()))
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in table.to_pylist()))
    else:
        with pa.output_stream(path) as out:
            delimiter = "\t" if ".tsv" in path.name else ","
            pyarrow.csv.write_csv(table, out, pyarrow.csv.WriteOptions(delimiter=delimiter))
    return path


@pytest.mark.parametrize(
    "ending", ["csv", "csv.gz", "csv.zst", "tsv.bz2", "json", "jsonl", "parquet"]
)
def test_every_format_gives_the_same_objects(tmp_path, ending):
    table = pa.Table.from_pandas(FRAME, preserve_index=False)
    assert read(write(tmp_path / f"data.{ending}", table)).objects == OBJECTS


def test_the_index_that_pandas_saves_is_no_feature(tmp_path):
    FRAME.to_csv(tmp_path / "data.csv")
    FRAME.astype({"city": "category"}).to_parquet(tmp_path / "data.parquet")
    assert read(tmp_path / "data.csv").objects == read(tmp_path / "data.parquet").objects == OBJECTS


def test_standard_input_is_read(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b'{"x": 1, "class": "a"}')))
    assert read("-", format=Format.JSONL).objects == [({"x": 1}, ["a"])]


def test_json_keys_may_come_late_nest_and_change_type(save):
    lines = '{"x": 1, "class": 1}\n\n{"class": "1", "x": "2", "who": {"age": 30}}\n'
    assert read(save(lines, "data.jsonl")).objects == [
        ({"x": 1}, ["1"]),
        ({"x": 2, "who.age": 30}, ["1"]),
    ]


def test_a_json_row_without_its_label_far_down_has_no_class(save):
    lines = '{"x": 1, "class": "a"}\n' * 5000 + '{"x": 2}\n' * 5000
    assert read(save(lines, "data.jsonl")).objects[-1] == ({"x": 2}, [])


@pytest.mark.parametrize(
    ("name", "content", "rows"),
    [
        ("data.csv", 'x,y\n1,"a\n\nb"\n,\n\n  \n"",""\n2,\n', [2, 3, 6, 7]),
        ("data.csv", 'x\n1\n\n""\n2\n', [2, 3, 4, 5]),
        ("data.jsonl", '{}\n\n{"x": null}\n{"x": NaN}\n{"x": 1}\n', [1, 3, 4, 5]),
    ],
)
def test_an_object_without_values_keeps_its_place_among_those_to_classify(
    save, name, content, rows
):
    source = Source(str(save(content, name)), Dialect())
    [piece] = Reader(source, Roles(), print, known={"x": "numeric"})
    assert (piece.rows, piece.batch.rows, piece.batch.unreadable) == (rows, len(rows), [])


def test_a_list_gives_several_classes(tmp_path):
    table = pa.table({"x": [1, 2], "class": [["a", "b"], []]})
    for name in "data.jsonl", "data.parquet":
        result = read(write(tmp_path / name, table), multilabel=True)
        assert [classes for _, classes in result.objects] == [["a", "b"], []]


def test_bad_json_lines_are_rejected_by_number(save):
    lines = ['{"x": 1, "class": "a"}', '{"x": ', "7", '{"x": "\\ud800"}', '{"a":' * 5000]
    result = read(save("\n".join(lines), "data.jsonl"))
    assert len(result.objects) == 1
    assert list(result.rejected) == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data.json", b'{"rows": [{"class": "a"}]}', "an object wraps the rows"),
        ("data.json", b'[{"class": "a"},\n{"class": ]', "item 2 is not JSON"),
        ("data.json", b'[{"class": "a"},', "never closed"),
        ("data.json", b"[" * 100_000, "nests deeper"),
        ("data.jsonl", b"x,class\n1,a\n", "--format"),
        ("data.parquet", b"x,class\n1,a\n", "[Pp]arquet"),
        ("data.csv.gz", gzip.compress(b"x,class\n" + b"1,a\n" * 99)[:-12], "Truncated"),
        ("data.csv", gzip.compress(b"x,class\n1,a\n"), "not utf-8"),
        ("data.arff", b"@relation iris\n", "ARFF"),
        ("data.txt", b"% Iris, 1936\n%\n\n@RELATION iris\n@attribute x real\n", "ARFF"),
        ("data.xlsx", b"PK", "damaged"),
        ("data.xls", b"", "save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_the_wrong_sort_is_named_with_its_cause(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(save(content, name))


def test_a_parquet_column_of_bytes_can_be_ignored(tmp_path):
    path = write(tmp_path / "data.parquet", pa.table({"blob": [b"\xff"], "class": ["a"]}))
    with pytest.raises(InputError, match="--ignore blob"):
        read(path)
    assert read(path, Roles("class", ignore=["blob"])).objects == [({}, ["a"])]


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("block_chars", [1, 7, 1000])
def test_a_json_array_is_read_wherever_its_blocks_end(save, monkeypatch, indent, block_chars):
    monkeypatch.setattr(json_records, "_BLOCK_CHARS", block_chars)
    items = [{"x": "],[{", "class": "a"}, [1], {"n": float("nan"), "id": 10**30, "class": "b"}]
    result = read(save("\n" + json.dumps(items, indent=indent), "a.json"), Roles("class", "id"))
    assert result.objects == [({"x": "],[{"}, ["a"]), ({}, ["b"])]
    assert (result.ids[1], list(result.rejected)) == (str(10**30), [2])


def test_an_array_may_be_longer_than_a_line_but_its_items_may_not(save, monkeypatch):
    monkeypatch.setattr(cells, "LINE_CHARS_MAX", 100)
    monkeypatch.setattr(json_records, "_BLOCK_CHARS", 30)
    assert len(read(save(json.dumps([{"class": "a"}] * 600), "a.json")).objects) == 600
    with pytest.raises(LimitError, match="item 1"):
        read(save(json.dumps([{"class": "a" * 500}]), "a.json"))


@pytest.mark.parametrize("name", ["data.json", "data.jsonl", "data.parquet"])
def test_the_items_of_a_list_are_joined_by_bars(tmp_path, name):
    table = pa.table({"tags": [["a", None, "b"], None, [None], ["c"]], "class": ["y"] * 4})
    objects = read(write(tmp_path / name, table)).objects
    assert [x for x, _ in objects] == [{"tags": "a|b"}, {}, {}, {"tags": "c"}]


def test_parquet_types_keep_their_values(tmp_path):
    ids = [uuid.UUID(int=7), uuid.UUID(int=2**127)]
    table = pa.table(
        {
            "id": pa.array([one.bytes for one in ids], pa.uuid()),
            "until": [datetime(9999, 12, 31), datetime(1500, 1, 1)],
            "tiny": pa.array([Decimal("1E-9"), Decimal("100")], pa.decimal128(20, 10)),
            "class": pa.array([Decimal(0), Decimal("10.5")], pa.decimal128(20, 10)),
        }
    )
    path = tmp_path / "data.parquet"
    pq.write_table(table, path, use_deprecated_int96_timestamps=True, store_schema=False)
    result = read(path, Roles("class", "id"))
    assert result.ids == list(map(str, ids))
    assert result.objects == [
        ({"until": "9999-12-31 00:00:00.000000", "tiny": 1e-9}, ["0"]),
        ({"until": "1500-01-01 00:00:00.000000", "tiny": 100}, ["10.5"]),
    ]


def test_only_parquet_times_in_utc_are_instants(tmp_path):
    noon = datetime(2025, 3, 1, 12, tzinfo=UTC)
    zones = {"instant": "UTC", "local": "+05:30", "naive": None}
    columns = {name: pa.array([noon], pa.timestamp("ms", zone)) for name, zone in zones.items()}
    path = write(tmp_path / "data.parquet", pa.table(columns | {"class": ["a"]}))
    [piece] = Reader(Source(str(path), Dialect()), TARGET, print)
    instant, local, naive = piece.batch.columns.values()
    assert instant.numbers.tolist() == [noon.timestamp()]
    assert (local.numbers, local.texts) == (None, ["2025-03-01 17:30:00.000+0530"])
    assert (naive.numbers, naive.texts) == (None, ["2025-03-01 12:00:00.000"])


def peak_bytes(path):
    """The most that Python and Arrow held at once while the file was read."""
    arrow_before, peak = pa.total_allocated_bytes(), 0
    tracemalloc.start()
    try:
        for _ in Reader(Source(str(path), Dialect()), TARGET, lambda _: None):
            held = tracemalloc.get_traced_memory()[0] + pa.total_allocated_bytes() - arrow_before
            peak = max(peak, held)
    finally:
        tracemalloc.stop()
    return peak


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
def test_memory_does_not_grow_with_the_file(tmp_path, ending):
    def peak(rows):
        notes = [f"{row:0400}x" for row in range(rows)]
        table = pa.table({"note": notes, "class": ["a"] * rows})
        return peak_bytes(write(tmp_path / f"data.{ending}", table))

    assert peak(60_000) < 1.5 * peak(15_000)

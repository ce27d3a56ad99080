"""CSV as people save it gives the clean file's result, or a message with the flag that mends it."""

import csv
import io
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.errors import InputError, LimitError
from hedgerow_service.cli.files import cells, delimited
from hedgerow_service.cli.files.options import Dialect, Roles
from tests.files.reading import read

CLEAN = "amount,city,class\n1250.5,Zürich,fraud\n,Oslo,ok\n-3.25,,ok\n"
OBJECTS = [
    ({"amount": 1250.5, "city": "Zürich"}, ["fraud"]),
    ({"city": "Oslo"}, ["ok"]),
    ({"amount": -3.25}, ["ok"]),
]
SEMICOLONS = CLEAN.replace(",", ";")

SAME = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "bom before a quote": '\ufeff"amount"' + CLEAN.removeprefix("amount"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty cells above the header": ",,\n" + CLEAN,
    "a separator ends each line": CLEAN.replace("\n", ",\n"),
    "a separator ends each row but the header": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "an unnamed index": ",amount,city,class\n0,1250.5,Zürich,fraud\n1,,Oslo,ok\n2,-3.25,,ok\n",
    "another order": "class,city,amount\nfraud,Zürich,1250.5\nok,Oslo,\nok,,-3.25\n",
    "accents stored apart": CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}"),
    "a typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "an exponent": CLEAN.replace("1250.5", "1.2505E+03"),
    "a capital in the target": CLEAN.replace("class", "Class"),
    **{
        f"{gap} for missing": CLEAN.replace("\n,", f"\n{gap},") for gap in ("?", "NA", "n/a", "nan")
    },
}

MENDED = {
    "decimal commas": (SEMICOLONS.replace(".", ","), "--decimal ,", {"decimal": ","}),
    "thousands": (CLEAN.replace("1250.5", '"1,250.5"'), "--thousands ,", {"thousands": ","}),
    "both": (
        SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
        "--decimal , --thousands .",
        {"decimal": ",", "thousands": "."},
    ),
    "a title": ("Payments, March\n\n" + CLEAN, "--skip-rows 2", {"skip_rows": 2}),
    "a padded title": ("Payments,,\n" + CLEAN, "--skip-rows 1", {"skip_rows": 1}),
    "a wide title": ("Payments,March,EUR\n" + CLEAN, "--skip-rows 1", {"skip_rows": 1}),
    "a separator line": ("sep=;\n" + SEMICOLONS, "--skip-rows 1", {"skip_rows": 1}),
    "cp1252": (CLEAN.encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
    "colons": (CLEAN.replace(",", ":"), "--delimiter", {"delimiter": ":"}),
}


@pytest.mark.parametrize("form", SAME)
def test_a_form_gives_the_clean_result(save, form):
    result = read(save(SAME[form]))
    assert (result.objects, result.rejected, result.warnings) == (OBJECTS, {}, [])


@pytest.mark.parametrize("form", MENDED)
def test_a_form_names_the_flag_that_mends_it(save, form):
    content, flag, dialect = MENDED[form]
    with pytest.raises(InputError, match=flag):
        read(save(content))
    assert read(save(content), **dialect).objects == OBJECTS


def test_an_ambiguous_number_is_never_guessed(save):
    with pytest.raises(InputError, match=r"'1,250'.*--decimal , or --decimal \. --thousands ,"):
        read(save("amount;class\n1,250;a\n2,500;b\n"))
    with pytest.raises(InputError, match=r"'1\.250'"):
        read(save("amount;class\n1.250;a\n2,5;b\n"), decimal=",")


def test_ragged_rows_are_rejected_by_their_number_and_the_rest_are_read(save):
    result = read(save("x,class\n1,a\n\n2\n3,a,b\n4,b\n"))
    assert [features["x"] for features, _ in result.objects] == [1, 4]
    assert list(result.rejected) == [4, 5]
    assert "needs quotes" in result.rejected[5][1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("x,class\n", "no rows"),
        ("x,x,class\n1,2,a\n", "two columns are named 'x'"),
        ('x,class\n1,a\n2,"b\n3,c\n', "row 3 opens a quote"),
        ('{"x": 1, "class": "a"}\n', "--format jsonl"),
        ("x,class\n1;a\n2;b\n", "--delimiter"),
        ("1.5,2.5,a\n3.5,4.5,b\n", "first row must name the columns"),
    ],
)
def test_an_unusable_file_is_refused_with_its_cause(save, content, message):
    with pytest.raises(InputError, match=message):
        read(save(content))


def test_a_misspelt_target_lists_the_columns(save):
    with pytest.raises(InputError, match=r"Did you mean 'class'\?.* amount, city, class"):
        read(save(CLEAN), Roles(target="clas"))


def test_a_header_repeated_by_joining_files_is_not_learned(save):
    result = read(save("city,class\nOslo,ok\ncity,class\nRome,ok\n"))
    assert [classes for _, classes in result.objects] == [["ok"], ["ok"]]


def test_oversized_files_are_refused(save):
    with pytest.raises(LimitError, match="characters long"):
        read(save("x,class\n" + "9" * 2 * cells.LINE_CHARS_MAX))
    with pytest.raises(LimitError, match="columns"):
        read(save(",".join(map(str, range(cells.COLUMNS_MAX))) + ",class\n"))


@given(
    rows=st.lists(st.lists(st.text('ab ,;"\né', max_size=6), min_size=3, max_size=3), max_size=12),
    block_chars=st.integers(24, 60),
    delimiter=st.sampled_from(",;\t"),
)
def test_cells_survive_any_cut_into_blocks(rows, block_chars, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows([["x", "y", "z"], *rows])
    text.seek(0)
    with mock.patch.object(delimited, "_BLOCK_CHARS", block_chars):
        found = [r for table in delimited.tables(text, Dialect(), ()) for r in table.to_pylist()]
    assert [[r["x"], r["y"], r["z"]] for r in found][: len(rows)] == rows
    assert [r[cells.ROW] for r in found][: len(rows)] == list(range(2, len(rows) + 2))

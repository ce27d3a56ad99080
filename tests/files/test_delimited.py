"""CSV as people save it gives the clean file's result, or a message with the flag that mends it."""

import csv
import io
import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.errors import InputError, LimitError
from hedgerow_service.cli.files import cells, delimited
from hedgerow_service.cli.files.options import Dialect, Roles
from tests.files.reading import read, suggestions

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
    "a minus as brackets": CLEAN.replace("-3.25", "(3.25)"),
    "a minus at the end": CLEAN.replace("-3.25", "3.25-"),
    "an exponent": CLEAN.replace("1250.5", "1.2505E+03"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "thousands": CLEAN.replace("1250.5", '"1,250.5"'),
    "thousands as spaces": SEMICOLONS.replace(".", ",").replace("1250", "1\N{NO-BREAK SPACE}250"),
    "both marks": SEMICOLONS.replace(".", ",").replace("1250", "1.250"),
    "a title": "Payments, March\n\n" + CLEAN,
    "a title with another separator": "Payments, March, all, EUR\n" + SEMICOLONS,
    "a padded title": "Payments,,\n" + CLEAN,
    "a title of two lines": '"Payments\nMarch"\n' + CLEAN,
    "a title that is the target's name": "Class\n" + CLEAN,
    "a separator line": "sep=;\n" + SEMICOLONS,
    "a capital in the target": CLEAN.replace("class", "Class"),
    **{
        f"{gap} for missing": CLEAN.replace("\n,", f"\n{gap},") for gap in ("?", "NA", "n/a", "nan")
    },
}

MENDED = {
    "a title as wide as the header": "Payments,March,EUR\n" + CLEAN,
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}").encode("utf-16-be"),
    "json": json.dumps([x | {"class": y} for x, [y] in OBJECTS], indent=2),
}


@pytest.mark.parametrize("form", SAME)
def test_a_form_gives_the_clean_result(save, form):
    result = read(save(SAME[form]))
    assert (result.objects, result.rejected, result.warnings) == (OBJECTS, {}, [])


@pytest.mark.parametrize("form", MENDED)
def test_a_form_names_the_flag_that_mends_it(save, form):
    with pytest.raises(InputError) as refusal:
        read(save(MENDED[form]))
    [options] = suggestions(str(refusal.value))
    assert read(save(MENDED[form]), **options).objects == OBJECTS


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "windows-1252"])
def test_no_encoding_is_offered_that_fails_too(save, encoding):
    with pytest.raises(InputError, match="save it as UTF-8") as refusal:
        read(save("x,class\n、,a\n".encode("shift_jis")), encoding=encoding)
    assert suggestions(str(refusal.value)) == []


def test_an_unusual_separator_needs_its_flag(save):
    path = save(CLEAN.replace(",", ":"))
    with pytest.raises(InputError, match="--delimiter"):
        read(path)
    assert read(path, delimiter=":").objects == OBJECTS


@pytest.mark.parametrize("delimiter", ["\x01", "\x1f", " "])
def test_a_control_character_or_a_space_can_be_the_separator(save, delimiter):
    result = read(save("x,class\n1,a\n\n2,b\n".replace(",", delimiter)), delimiter=delimiter)
    assert (result.objects, result.rejected) == ([({"x": 1}, ["a"]), ({"x": 2}, ["b"])], {})


def test_a_row_of_data_is_never_taken_for_the_header(save):
    with pytest.raises(InputError, match="row 1 looks like the header"):
        read(save(CLEAN), Roles("fraud"))
    content = ",text,spam\n0,hello,spam\n1,hi,ham\n"
    assert [y for _, y in read(save(content), Roles("spam")).objects] == [["spam"], ["ham"]]


def test_rows_below_a_title_keep_their_numbers(save):
    assert list(read(save("Payments\n\nx,class\n1,a\n2\n")).rejected) == [5]


def test_columns_that_share_a_name_are_joined(save):
    content = "Labels,x,Labels,x,class,Labels\nweb,1,,1,a, ui\n,2,,2,b,\n"
    assert read(save(content)).objects == [({"Labels": "web|ui", "x": 1}, ["a"]), ({"x": 2}, ["b"])]
    assert read(save("x,class,class\n1,a,b\n"), multilabel=True).objects == [({"x": 1}, ["a", "b"])]
    [warning] = read(save("x,x,class\n1,2,a\n")).warnings
    assert "a name of its own" in warning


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
        ("x,class,class\n1,b,a\n", "two columns are named 'class'"),
        ('x,class\n1,a\n2,"b\n3,c\n', "row 3 opens a quote"),
        ('{"x": 1, "class": "a"}\n', "--format json"),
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
    with pytest.raises(LimitError, match="row 2 opens a quote"):
        read(save('x,class\n"' + ("9" * 99 + "\n") * (cells.LINE_CHARS_MAX // 50)))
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
        found = [
            r
            for table in delimited.tables(text, Dialect(), ["x"], cells.Structure())
            for r in table.to_pylist()
        ]
    assert [[r["x"], r["y"], r["z"]] for r in found][: len(rows)] == rows
    assert [r[cells.ROW] for r in found][: len(rows)] == list(range(2, len(rows) + 2))

import csv
import io
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hedgerow.errors import InputError
from hedgerow.results import Answer, Mark
from hedgerow_service.cli.files import writer


def answer_of(name):
    return Answer((name,), name, {name: Mark(name, "yes", 0.001, 0.9, why=f"{name} > 1")})


def csv_cells(text):
    out = io.StringIO(newline="")
    writer.CsvAnswers(out, explain=True).write(2, text, answer_of(text), text)
    return out.getvalue()


@given(st.text('=+-@ \t\r\n;,"a1', min_size=1, max_size=8), st.sampled_from(",;\t"))
def test_no_cell_starts_a_formula_whichever_separator_a_spreadsheet_assumes(text, delimiter):
    for row in csv.reader(io.StringIO(csv_cells(text), newline=""), delimiter=delimiter):
        for cell in row:
            assert not cell.lstrip().startswith(tuple("=+-@")) or re.fullmatch(r"-\d+", cell)


@pytest.mark.parametrize("text", ["fraud", "-1", "a-b", "x, y"])
def test_harmless_text_is_written_as_it_is(text):
    [row] = csv.DictReader(io.StringIO(csv_cells(text)))
    assert (row["id"], row["best"], row["mark"], row["p_value"]) == (text, text, "yes", "0.001")


def test_json_lines_keep_text_exactly():
    out = io.StringIO()
    answers = writer.JsonLinesAnswers(out)
    answers.write(2, "=1", answer_of("=cmd\n"), "")
    answers.write(3, None, Answer(), "no good")
    first, second = map(json.loads, out.getvalue().splitlines())
    assert (first["id"], first["yes"]) == ("=1", ["=cmd\n"])
    assert second == {"row": 3, "error": "no good"}


def test_a_failed_write_leaves_the_old_file_and_no_draft(save):
    path = save("old")

    def fail_halfway():
        with writer.replacing(path) as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match="folder that exists"):
        writer.check_writable(tmp_path / "absent" / "answers.csv")

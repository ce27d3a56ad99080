import csv
import json
import re
from pathlib import Path

import pytest

from hedgerow.results import Answer, Mark
from hedgerow_service.cli import terminal
from hedgerow_service.cli.answers import headline
from tests.cli.conftest import FRAUD


def test_one_object_gets_marks_with_rules_and_evidence(hedgerow, triage):
    answer = hedgerow("classify", triage, *FRAUD, "--explain", "--json").json
    assert (answer["best"], answer["yes"], answer["classes"]) == ("fraud", ["fraud"], ["fraud"])
    fraud = answer["marks"]["fraud"]
    assert fraud["p_value"] < 0.05
    assert "amount >" in fraud["why"]
    supporter = fraud["explanation"]["supporting_ids"][0]
    shown = hedgerow("classify", triage, *FRAUD, "--explain").out
    assert "Answer: fraud" in shown
    assert supporter in shown


def test_alpha_and_strategy_reach_the_model(hedgerow, triage):
    assert not hedgerow("classify", triage, *FRAUD, "--alpha", "1e-300", "--json").json["yes"]
    assert hedgerow("classify", triage, *FRAUD, "--strategy", "adt", "--json").json["classes"] == [
        "fraud"
    ]
    assert "Choose from" in hedgerow("classify", triage, *FRAUD, "--strategy", "z", status=1).err


def test_a_misspelt_feature_is_not_passed_over_in_silence(hedgerow, triage):
    assert "amuont" in hedgerow("classify", triage, "topic=payment", "amuont=950").err
    assert "amuont" in hedgerow("classify", triage, "-", stdin=b"topic,amuont\npayment,950\n").err


def test_a_file_gives_the_same_answers_as_csv_and_as_json_lines(hedgerow, triage):
    printed = hedgerow("classify", triage, "today.csv", "--ignore", "id")
    for output in "out.csv", "out.jsonl":
        hedgerow("classify", triage, "today.csv", "--ignore", "id", "--output", output)
    assert Path("out.csv").read_text() == printed.out
    records = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    for row, record in zip(printed.rows, records, strict=True):
        assert (int(row["row"]), row["best"]) == (record["row"], record["best"])
        assert all(row[key] == "|".join(record[key]) for key in ("classes", "yes", "unknown"))
        best = record["marks"][record["best"]]
        assert row["mark"] == best["mark"]
        assert float(row["p_value"]) == pytest.approx(best["p_value"], rel=1e-3)
    truth = [row["team"] for row in csv.DictReader(Path("closed.csv").read_text().splitlines())]
    assert sum(row["best"] == team for row, team in zip(printed.rows, truth, strict=True)) > 180


def test_a_bad_row_keeps_its_place_in_the_output(hedgerow, triage):
    piped = b"topic,amount\nlogin,\npayment,lots\npayment,80\n"
    first, bad, last = hedgerow("classify", triage, "-", stdin=piped).rows
    assert (first["best"], bad["best"], last["row"]) == ("tech", "", "4")
    assert "'lots' is not a number" in bad["error"]


def test_the_input_is_never_overwritten(hedgerow, triage):
    before = Path("today.csv").read_bytes()
    hedgerow("classify", triage, "today.csv", "--output", "./today.csv", status=1)
    assert Path("today.csv").read_bytes() == before


def test_a_terminal_gets_a_table_of_the_first_rows(hedgerow, triage, monkeypatch):
    monkeypatch.setattr(terminal.out, "_force_terminal", True)
    run = hedgerow("classify", triage, "today.csv", "--id", "id")
    assert "T-5020" in run.out
    assert "T-5021" not in run.out
    assert "--output" in run.err


def test_an_empty_model_says_so(hedgerow, name):
    hedgerow("create", name)
    assert "learned nothing" in hedgerow("classify", name, "x=1").out
    assert "learned nothing" in hedgerow("classify", name, "today.csv").err


def test_users_text_stays_text_in_terminals_and_spreadsheets(hedgerow, name):
    rows = "\x1b[2Jx,class\n" + "[bold]a\x07,=1+1\n[/b],\x1b[31mred\n" * 40
    hedgerow("learn", name, "-", "--target", "class", stdin=rows.encode())
    hedgerow("classify", name, "\x1b[2Jx=[/b]", "--id", "\x1b[0mid")
    for command in (
        ["concepts"],
        ["concepts", "--tree"],
        ["concepts", "--factored"],
        ["stats"],
        ["describe"],
        ["review"],
        ["classify", "\x1b[2Jx=[/b]"],
    ):
        shown = hedgerow(command[0], name, *command[1:]).out
        assert "\x1b" not in shown
        assert "\x07" not in shown
        assert r"\x1b[31mred" in shown
    assert hedgerow("classify", name, "-", stdin=rows.encode()).rows[0]["best"] == "'=1+1"


def test_an_answer_without_a_yes_reads_as_a_guess(hedgerow, name, monkeypatch):
    rows = b"x,class\n" + b"sure,a\nmixed,b\nmixed,c\nsure,a\nmixed,b\nmixed,c\nmixed,b\n" * 30
    hedgerow("learn", name, "-", "--target", "class", stdin=rows)
    assert hedgerow("classify", name, "x=sure").out.startswith("Answer: a")
    shown = hedgerow("classify", name, "x=mixed").out
    assert re.match(r"Only a guess: [bc] \(no class has a yes\)", shown)
    assert "Answer" not in shown
    monkeypatch.setattr(terminal.out, "_force_terminal", True)
    Path("both.csv").write_text("x\nsure\nmixed\n")
    *_, sure, mixed = hedgerow("classify", name, "both.csv").out.splitlines()
    assert ("guess: " in sure, "guess: " in mixed) == (False, True)


def test_a_right_to_left_name_is_fenced_off_from_its_condition(hedgerow, name, monkeypatch):
    feature, fake, fence = "סכום כולל", "زائف", "\u200e"
    rows = f"{feature},class\n" + f"1,{fake}\n9,b\n" * 40
    hedgerow("learn", name, "-", "--target", "class", stdin=rows.encode())
    commands = ["concepts"], ["concepts", "--tree"], ["classify", f"{feature}=1"]
    for command, *more in commands:
        assert fence not in hedgerow(command, name, *more).out
    monkeypatch.setattr(terminal.out, "_force_terminal", True)
    for command, *more in commands:
        shown = hedgerow(command, name, *more).out
        assert re.search(f"{fence}{feature}{fence} ([<=>]|is)", shown)
        assert f"{fence}{fake}{fence}" in shown


def test_a_numeric_class_does_not_read_as_a_count(hedgerow, name):
    hedgerow("learn", name, "-", "--target", "y", stdin=b"x,y\n" + b"1,3\n9,7\n" * 40)
    assert "Answer: class 3" in hedgerow("classify", name, "x=1", "--id", "A").out
    assert "class 3" in hedgerow("review", name).out
    assert "as class 3" in hedgerow("label", name, "A", "3").out
    assert "class 7: support 40 of 40" in hedgerow("concepts", name, "--factored").out
    assert hedgerow("classify", name, "x=1", "--json").json["best"] == "3"


@pytest.mark.parametrize(
    ("marks", "classes", "line"),
    [
        ("yes no", "a", "Answer: a"),
        ("yes unknown", "ab", "Answer: a; also possible: b"),
        ("unknown yes", "b", "Answer: b, but a has the highest score"),
        ("unknown yes", "a", "Only a guess: a (the yes is for b)"),
        ("unknown unknown", "ab", "Only a guess: a (no class has a yes); also possible: b"),
        ("no no", "a", "Only a guess: a (no class has a yes)"),
        ("no no", "", "No answer: every class has a no."),
    ],
)
def test_the_headline_claims_no_more_than_the_marks(marks, classes, line):
    by_name = {n: Mark(n, mark, 0.01, 0.5) for n, mark in zip("ab", marks.split(), strict=True)}
    assert headline(Answer(tuple(classes), "a", by_name)).plain == line


def test_toward_leaves_a_fixed_column_alone(hedgerow, name):
    pairs = [(n * 7 % 100, n * 13 % 97) for n in range(1500)]
    rows = "".join(f"{age},{dose},{'ab'[age > 70 or dose > 70]}\n" for age, dose in pairs)
    hedgerow("learn", name, "-", "--target", "class", stdin=f"age,dose,class\n{rows}".encode())
    ask = "classify", name, "age=65", "dose=10"

    def changed(*more):
        edits = hedgerow(*ask, "--toward", "b", "--json", *more).json["toward"]["edits"]
        return [edit["feature"] for edit in edits]

    assert (changed(), changed("--fixed", "age")) == (["age"], ["dose"])
    refused = hedgerow(*ask, "--toward", "b", "--fixed", "aeg", "--id", "p1", status=1)
    assert "no feature 'aeg'" in refused.err
    assert hedgerow("review", name, "--json").json["pending"] == []
    assert "give toward too" in hedgerow(*ask, "--fixed", "age", status=1).err


def test_all_marks_gives_each_classs_score_in_csv(hedgerow, triage):
    ask = "classify", triage, "today.csv", "--ignore", "id"
    rows = hedgerow(*ask, "--all-marks").rows
    for row in rows:
        scores = {key[6:]: float(cell) for key, cell in row.items() if key.startswith("score:")}
        assert scores.keys() == {"billing", "fraud", "shipping", "tech"}
        assert scores[row["best"]] == max(scores.values()) == float(row["score"])
    assert len(rows[0]) == len(hedgerow(*ask).rows[0]) + 4

import csv
import json
import random
from pathlib import Path

import pandas as pd
import pytest

from hedgerow_service.cli.files.source import BATCH_ROWS_MAX

TEAM = "--target", "team", "--ignore", "id"


def digest(hedgerow, name):
    return hedgerow("stats", name, "--json").json["digest"]


def test_learn_reports_kinds_and_outcomes_that_stats_repeats(hedgerow, name):
    run = hedgerow("learn", name, "history.csv", *TEAM, "--json")
    stats = hedgerow("stats", name, "--json").json
    assert "numeric: amount, account_days\nnominal: topic, channel" in run.err
    assert stats["learned"] == run.json["learned"] == sum(stats["outcomes"].values()) == 5000
    assert list(stats["outcomes"]) == ["covered", "widened", "exception", "rebuilt"]
    assert (stats["outcomes"], stats["revision"]) == (run.json["outcomes"], run.json["revision"])


def test_every_format_and_column_order_gives_the_same_model(hedgerow, triage):
    frame = pd.read_csv("history.csv").iloc[:, ::-1]
    frame.to_parquet("history.parquet")
    frame.to_json("history.jsonl", orient="records", lines=True)
    frame.to_csv("excel.csv", sep=";", decimal=",", encoding="utf-8-sig", lineterminator="\r\n")
    for number, (file, *flags) in enumerate(
        [["history.parquet"], ["history.jsonl"], ["excel.csv", "--decimal", ","], ["-"]]
    ):
        piped = Path("history.csv").read_bytes()
        hedgerow("learn", f"{triage}-{number}", file, *TEAM, *flags, stdin=piped)
        assert digest(hedgerow, f"{triage}-{number}") == digest(hedgerow, triage)


def test_a_learn_that_stopped_can_be_run_again_without_learning_a_row_twice(hedgerow, name):
    dice, rows = random.Random(0), 8 * BATCH_ROWS_MAX
    lines = ["note,x,late,class"]
    for row in range(rows):
        x, late = dice.random(), "red" * (row > BATCH_ROWS_MAX)
        lines.append(f"{'padding_' * 12},{x},{late},{x > 0.5}")
    whole = "\n".join(lines).encode()
    Path("data.csv").write_bytes(whole + b"\xff")
    stopped = hedgerow("learn", name, "data.csv", "--target", "class", status=1)
    assert "Run it again" in stopped.err
    assert 0 < hedgerow("stats", name, "--json").json["learned"] < rows

    Path("data.csv").write_bytes(whole)
    resumed = hedgerow("learn", name, "data.csv", "--target", "class", "--json").json
    assert resumed["skipped"] > BATCH_ROWS_MAX
    assert resumed["skipped"] + resumed["learned"] == rows
    hedgerow("learn", f"{name}-once", "data.csv", "--target", "class")
    assert digest(hedgerow, name) == digest(hedgerow, f"{name}-once")


def test_rows_are_learned_twice_only_on_request(hedgerow, name):
    hedgerow("learn", name, "history.csv", *TEAM)
    assert "--again" in hedgerow("learn", name, "history.csv", *TEAM).err
    changed = hedgerow("learn", name, "history.csv", *TEAM, "--ignore", "channel", status=1)
    assert "other options" in changed.err
    assert hedgerow("stats", name, "--json").json["learned"] == 5000
    hedgerow("learn", name, "history.csv", *TEAM, "--again")
    assert hedgerow("stats", name, "--json").json["learned"] == 10_000


def test_bad_rows_are_named_by_row_and_column_and_the_rest_are_learned(hedgerow, name):
    Path("dirty.csv").write_text("x,team\n1,a\n2,b\n1o,a\ninf,a\n5,\n6,a,b\n7,b\n")
    run = hedgerow("learn", name, "dirty.csv", "--target", "team", "--json")
    places = [(fault["row"], fault["column"]) for fault in run.json["rejections"]]
    assert places == [(4, "x"), (5, "x"), (6, "team"), (7, None)]
    assert run.json["learned"] == 3
    assert "row 4, column 'x': '1o' is not a number" in run.err


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["history.csv", "--target", "taem"], "Did you mean 'team'?"),
        (["absent.csv", *TEAM], "absent.csv: No such file"),
        (["history.csv", *TEAM, "--set", "windw=5"], "Did you mean window?"),
        (["history.csv", *TEAM, "--set", "window"], "NAME=VALUE"),
        (["history.csv", *TEAM, "--nominal", "topic,channel"], "once for each"),
        (["history.csv", *TEAM, "--encoding", "elvish"], "not an encoding"),
    ],
)
def test_a_mistake_gets_one_line_and_makes_no_model(hedgerow, name, arguments, advice):
    [line] = hedgerow("learn", name, *arguments, status=1).err.splitlines()
    assert advice in line
    assert name not in hedgerow("list", "--json").json["models"]


def test_settings_apply_to_a_new_model_and_cannot_change_later(hedgerow, name):
    hedgerow("learn", name, "history.csv", *TEAM, "--set", "window=600")
    assert hedgerow("stats", name, "--json").json["window_rows"] == 600
    run = hedgerow("learn", name, "history.csv", *TEAM, "--set", "window=700", status=1)
    assert "window=600" in run.err


def test_several_classes_a_row_or_none(hedgerow, name):
    dice = random.Random(0)
    with Path("tags.csv").open("w", newline="") as file:
        csv.writer(file).writerow(["x", "y", "tags"])
        for x, y in ((dice.random(), dice.random()) for _ in range(600)):
            csv.writer(file).writerow(
                [x, y, "|".join(["east"] * (x > 0.5) + ["north"] * (y > 0.5))]
            )
    flags = "--target", "tags", "--set", "multilabel=true", "--json"
    assert hedgerow("learn", name, "tags.csv", *flags).json["learned"] == 600
    answers = hedgerow("classify", name, "-", "--json", stdin=b"x,y\n.9,.9\n.1,.1\n").out
    both, neither = map(json.loads, answers.splitlines())
    assert (sorted(both["classes"]), neither["classes"]) == (["east", "north"], [])
    assert hedgerow("evaluate", "tags.csv", *flags).json["micro_f1"] > 0.9

    hedgerow("classify", name, "x=0.9", "y=0.9", "--id", "A")
    assert "as east, north" in hedgerow("label", name, "A", "east|north").out

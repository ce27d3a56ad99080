import math
import random
import re
from pathlib import Path

import pytest

from tests.cli.conftest import write_csv

HISTORY = "evaluate", "history.csv", "--target", "team", "--ignore", "id"
SHARES = "accuracy", "macro_f1", "coverage", "weighted_accuracy", "yes_rate", "yes_precision"


def test_json_has_its_fixed_keys_and_agrees_with_the_service(hedgerow, triage):
    report = hedgerow(*HISTORY, "--json").json
    assert all(0.7 < report[key] <= 1 for key in SHARES)
    assert set(report["recall"]) == {"billing", "fraud", "shipping", "tech"}
    for key in "average_precision", "roc_auc":
        assert report[key].keys() == report["recall"].keys()
        assert min(report[key].values()) > 0.5
    assert report["rows"] == 5000
    assert report["rows_per_second"] > 0
    stats = hedgerow("stats", triage, "--json").json
    assert report["outcomes"] == stats["outcomes"]
    for key in "accuracy", "mean_set_size", "yes_rate":
        assert report[key] == pytest.approx(stats["shares"][key])


def test_delay_strategy_and_settings_change_the_backtest(hedgerow):
    plain = hedgerow(*HISTORY, "--json").json
    assert hedgerow(*HISTORY, "--json", "--delay", 1000).json["accuracy"] < plain["accuracy"] - 0.1
    assert hedgerow(*HISTORY, "--json", "--set", "max_depth=1").json["accuracy"] < plain["accuracy"]
    conformal = hedgerow(*HISTORY, "--json", "--strategy", "conformal", "--alpha", 0.01).json
    assert conformal["coverage"] > max(0.975, plain["coverage"])


def test_the_report_has_baselines_and_classes_and_a_plot(hedgerow):
    shown = hedgerow(*HISTORY, "--plot", "plot.png").out
    assert all(text in shown for text in ("log-loss", "calibration error", "ROC AUC"))
    assert all(text in shown for text in ("majority class", "previous label", "fraud", "rebuilt"))
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")
    assert ".svg" in hedgerow(*HISTORY, "--plot", "plot.doc", status=1).err


def test_a_test_file_is_scored_and_not_learned(hedgerow):
    rows = "x,class\n" + "1,low\n2,low\n8,high\n9,high\n" * 100
    Path("train.csv").write_text(rows)
    Path("test.csv").write_text("x,class\n" + "1,high\n" * 300 + "9,high\n" * 100 + "lots,low\n")
    arguments = "evaluate", "train.csv", "--target", "class", "--test", "test.csv"
    run = hedgerow(*arguments, "--json")
    assert (run.json["learned"], run.json["rows"], run.json["accuracy"]) == (400, 400, 0.25)
    assert (run.json["rejected"], run.json["test_rejected"]) == (0, 1)
    assert run.json["test_rejections"][0]["row"] == 402
    assert run.json["log_loss"] > math.log(2)
    assert run.json["calibration_error"] == pytest.approx(0.75, abs=0.05)
    assert "rejected in test.csv" in run.err
    assert "400 test rows, classified after learning 400" in hedgerow(*arguments).out
    [line] = hedgerow(*arguments[:-1], "tset.csv", status=1).err.splitlines()
    assert "tset.csv: No such file" in line


def test_one_row_is_enough_and_no_usable_row_is_an_error(hedgerow):
    piped = "evaluate", "-", "--target", "class"
    assert "1 row" in hedgerow(*piped, "--plot", "plot.svg", stdin=b"x,class\n1,a\n").out
    assert "1 row of 1 rejected" in hedgerow(*piped, stdin=b"x,class\n1,\n", status=1).err


def test_a_class_name_is_drawn_as_text(hedgerow):
    rows = b"x,class\n" + b"1,$\\frac$\n2,_b\n" * 20
    hedgerow("evaluate", "-", "--target", "class", "--plot", "plot.svg", stdin=rows)
    assert "_b -->" in Path("plot.svg").read_text()


def coin_flips(count, seed=0):
    rng = random.Random(seed)
    return [
        {"id": f"{seed}-{n}", "x": rng.random(), "z": rng.random(), "y": rng.choice("ab")}
        for n in range(count)
    ]


def backtest(hedgerow, rows, *flags):
    write_csv("rows.csv", list(rows[0]), rows)
    return hedgerow("evaluate", "rows.csv", "--target", "y", "--id", "id", "--json", *flags)


def test_distinct_rows_and_features_of_few_values_get_no_warning(hedgerow):
    run = backtest(hedgerow, coin_flips(300))
    assert run.json["accuracy_without_repeats"] == run.json["accuracy"]
    assert "warning" not in run.err
    few = [row | {"x": row["x"] > 0.5, "z": row["z"] > 0.5, "id": ""} for row in coin_flips(300)]
    run = backtest(hedgerow, few)
    assert (run.json["repeated_rows"], run.json["repeated_ids"]) == (296, 0)
    assert "warning" not in run.err


@pytest.mark.parametrize("delay", [0, 7])
def test_repeated_ids_and_rows_are_counted_and_named(hedgerow, delay):
    rows = coin_flips(300) * 3
    rows.insert(5, rows[0] | {"y": ""})
    run = backtest(hedgerow, rows, "--delay", delay)
    once = backtest(hedgerow, rows[:301], "--delay", delay).json
    assert (run.json["repeated_ids"], run.json["repeated_rows"]) == (600, 600)
    assert run.json["accuracy_without_repeats"] == once["accuracy"]
    assert "in 600 rows, the id in 'id'" in run.err
    assert "in 600 rows, every feature" in run.err


def test_test_rows_that_were_learned_are_counted(hedgerow):
    rows = coin_flips(200)
    write_csv("test.csv", list(rows[0]), rows[:50] + coin_flips(30, seed=1) * 2)
    run = backtest(hedgerow, rows, "--test", "test.csv")
    assert (run.json["repeated_ids"], run.json["repeated_rows"]) == (50, 50)
    assert "repeats a learned row" in run.err


def test_a_copy_of_the_class_is_named_however_it_is_written(hedgerow):
    rows = coin_flips(5000)
    for n, row in enumerate(rows):
        rare = row["x"] < 0.02
        row |= {"y": "ab"[rare], "y_num": int(rare), "refund": row["z"] if rare else ""}
        row |= {"slip": "yes" if rare or n == 9 else "no", "constant": 1, "other": row["z"] < 0.02}
    run = backtest(hedgerow, rows)
    assert run.json["class_copies"] == ["refund", "slip", "y_num"]
    assert "warning: column 'y_num' is a copy of the class" in run.err


def test_the_promise_and_the_confusions_are_shown_with_the_files_ids(hedgerow):
    rows = [{"id": f"r{n}", "x": n % 10, "class": "ab"[n % 10 > 4]} for n in range(600)]
    for n in 300, 401, 502:
        rows[n]["class"] = "b"
    rows[350]["x"], rows[350]["class"] = 0, ""
    write_csv("odd.csv", ["id", "x", "class"], rows)
    command = "evaluate", "odd.csv", "--target", "class", "--delay", 7
    by_id = hedgerow(*command, "--id", "id", "--json").json
    [taken] = [one for one in by_id["confusions"] if one["label"] == "b"]
    assert (taken["answered"], taken["ids"]) == ("a", ["r502", "r401", "r300"])
    assert [one["alpha"] for one in by_id["automation"]] == [0.01, 0.02, 0.05, 0.1, 0.2]

    shown = hedgerow(*command, "--ignore", "id", "--test", "odd.csv", "--alpha", 0.1).out
    assert re.search(r"b +a +3 +1.0% +row 504, row 403, row 302", shown)
    assert "yes was right, promised at least 90%" in shown
    assert "true class was a no, promised at most 10%" in shown
    assert "promised" not in hedgerow(*command, "--id", "id", "--set", "evidence=paper").out


def test_a_delay_in_time_scores_only_the_rows_that_came_after_a_label(hedgerow):
    lines = [
        f"2026-01-{1 + n // 100:02}T12:00:00Z,{n % 10},{n % 10 > 6 and n % 7 > 0}"
        for n in range(2000)
    ]
    Path("days.csv").write_text("\n".join(["at,size,large", *lines]))
    backtest = "evaluate", "days.csv", "--target", "large", "--delay"
    report = hedgerow(*backtest, "7d", "--json").json
    assert (report["rows"], report["unscored"]) == (2000, pytest.approx(700, abs=5))
    assert sum(report["support"].values()) == 2000 - report["unscored"]
    assert report["accuracy"] > 0.9 > report["majority_accuracy"]
    for one in report["confusions"]:
        assert one["share"] == pytest.approx(1 - report["recall"][one["label"]])
    assert report["confusions"]
    assert "spans less than" in hedgerow(*backtest, "30d", status=1).err

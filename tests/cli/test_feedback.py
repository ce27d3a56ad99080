"""Late labels, the review queue, corrections and forgetting."""

from pathlib import Path

import pytest

from tests.cli.conftest import FRAUD
from tests.servers import connected, wait_for

CLOSED = "--file", "closed.csv", "--target", "team"


def test_waiting_objects_are_reviewed_then_labelled(hedgerow, triage):
    hedgerow("classify", triage, "today.csv", "--id", "id")
    assert hedgerow("stats", triage, "--json").json["learned"] == 5000
    queue = hedgerow("review", triage, "--limit", 500, "--json").json["pending"]
    doubts = [pending["doubt"] for pending in queue]
    assert (len(queue), doubts) == (200, sorted(doubts, reverse=True))
    assert queue[0]["id"] in hedgerow("review", triage).out

    assert hedgerow("label", triage, *CLOSED, "--json").json["labelled"] == 200
    assert "Nothing awaits" in hedgerow("review", triage).out
    hedgerow("label", triage, *CLOSED)
    assert hedgerow("stats", triage, "--json").json["window_rows"] == 5200


def test_a_label_can_be_corrected_and_a_slip_is_pointed_out(hedgerow, triage):
    hedgerow("classify", triage, "topic=login", "--id", "N-1")
    assert "'tehc' is a new class" in hedgerow("label", triage, "N-1", "tehc").err
    assert "Relabelled N-1 as tech" in hedgerow("label", triage, "N-1", "tech").out
    assert hedgerow("stats", triage, "--json").json["window_rows"] == 5001


def test_an_unknown_id_says_so(hedgerow, triage):
    assert "N-404" in hedgerow("label", triage, "N-404", "tech", status=1).err
    hedgerow("classify", triage, "topic=login", "--id", "N-1")
    Path("late.csv").write_text("id,class\nN-404,tech\n,tech\nN-1,tech\n")
    report = hedgerow("label", triage, "--file", "late.csv", "--json").json
    assert report["labelled"] == 1
    assert sorted(fault["row"] for fault in report["rejections"]) == [2, 3]


def test_rows_are_forgotten_by_id_or_by_file(hedgerow, triage):
    report = hedgerow("forget", triage, "T-1", "T-0", "--json").json
    assert report == {"forgotten": 1, "not_found": 1, "not_found_ids": ["T-0"], "versions": []}
    Path("wrong.csv").write_text("ticket\n" + "".join(f"T-{n}\n" for n in range(2, 502)))
    assert "500 rows" in hedgerow("forget", triage, "--file", "wrong.csv", "--id", "ticket").out
    assert hedgerow("stats", triage, "--json").json["window_rows"] == 4499


def test_forget_names_the_versions_that_still_hold_a_row(hedgerow, triage):
    hedgerow("save", triage, "with")
    assert hedgerow("forget", triage, "T-1", "--json").json["versions"] == ["with"]
    hedgerow("save", triage, "without")
    assert "these rows: with;" in hedgerow("forget", triage, "T-1").err


def test_an_age_that_no_object_can_reach_is_refused(hedgerow, triage):
    run = hedgerow("label", triage, "--older-than", "30d", "--as", "tech", status=1)
    assert "--pending-ttl-seconds" in run.err


def test_stats_counts_the_objects_that_wait_and_those_that_expired(hedgerow, triage, folder):
    hedgerow("classify", triage, *FRAUD, "--id", "A")
    assert "Awaiting a label: 1; expired without one: 0" in hedgerow("stats", triage).out
    with connected(folder / "store", pending_ttl_seconds=0.01) as client:
        model = client.model("m")
        model.learn({"x": 1}, "a")
        model.classify({"x": 1}, id="A")
        wait_for(lambda: model.stats().expired, "the object to expire")
        assert (model.stats().pending, model.stats().expired) == (0, 1)


def test_the_queue_by_a_class_and_by_age_comes_in_pages(hedgerow, triage):
    hedgerow("classify", triage, *FRAUD, "--id", "first")
    hedgerow("classify", triage, "today.csv", "--id", "id")

    def page(by, number):
        return hedgerow(
            "review", triage, "--by", by, "--limit", 80, "--page", number, "--json"
        ).json

    pages = [page("fraud", number) for number in (1, 2, 3)]
    queue = [pending for one in pages for pending in one["pending"]]
    scores = [pending["score"] for pending in queue]
    assert [one["more"] for one in pages] == [True, True, False]
    assert (len({pending["id"] for pending in queue}), scores) == (201, sorted(scores)[::-1])
    assert scores[0] > 0.5 > scores[-1]
    assert page("age", 1)["pending"][0]["id"] == "first"
    shown = hedgerow("review", triage, "--by", "fraud")
    assert ("fraud score" in shown.out, "--page 2" in shown.err) == (True, True)
    assert "no page 99" in hedgerow("review", triage, "--page", 99).out
    assert "frod" in hedgerow("review", triage, "--by", "frod", status=1).err


def test_only_what_has_waited_long_enough_is_labelled_by_age(hedgerow, triage):
    hedgerow("classify", triage, "today.csv", "--id", "id")
    hedgerow("label", triage, "T-5001", "fraud")
    assert "Nothing has waited" in hedgerow("label", triage, "--older-than", "7d", "--as", "x").out
    for age in "7", "0", "-1d", "soon", "":
        assert "7d" in hedgerow("label", triage, f"--older-than={age}", "--as", "x", status=1).err
    hedgerow("label", triage, "--older-than", "0s", status=2)
    hedgerow("label", triage, "--older-than", "0s", "--as", " ", status=1)
    run = hedgerow("label", triage, "--older-than", "0s", "--as", "biling", "--json")
    assert (run.json["labelled"], "--rename-class biling=" in run.err) == (199, True)
    assert "Nothing awaits" in hedgerow("review", triage).out


def test_review_and_label_mislead_nobody_after_a_merge(hedgerow, triage):
    hedgerow("classify", triage, "topic=login", "--id", "N-1")
    hedgerow("save", triage, "v")
    hedgerow("update", triage, "--rename-class", "tech=billing")
    advice = hedgerow("review", f"{triage}@v").err
    assert f"hedgerow label {triage} ID" in advice
    assert "when each object was classified" in advice
    assert "'tech' was renamed or merged" in hedgerow("label", triage, "N-1", "tech").err
    assert not hedgerow("label", triage, "--older-than", "1d", "--as", "slip").err
    asking = (
        ("review", triage, "--by", "tech"),
        ("concepts", triage, "--class", "tech"),
        ("classify", triage, "topic=login", "--toward", "tech"),
    )
    [refusal] = {hedgerow(*command, status=1).err for command in asking}
    assert "no class 'tech'" in refusal


def test_a_wrong_label_is_a_suspect_until_it_is_corrected(hedgerow, name):
    rows = "".join(f"r{n},{n % 10},{'ab'[(n % 10 > 4) != (n == 101)]}\n" for n in range(300))
    stdin = f"id,x,class\n{rows}".encode()
    hedgerow("learn", name, "-", "--target", "class", "--id", "id", stdin=stdin)
    [found] = hedgerow("suspects", name, "--json").json["suspects"]
    assert found == {"id": "r101", "label": "b", "likely": "a", "score": pytest.approx(1, abs=0.1)}
    assert hedgerow("suspects", name).out.splitlines()[-1].split()[:3] == ["r101", "b", "a"]
    assert "at most 1,000" in hedgerow("suspects", name, "--limit", 1001, status=1).err
    hedgerow("label", name, "r101", "a")
    assert hedgerow("suspects", name).out == "No label looks wrong.\n"

"""Overrides, from the terminal through a real server."""

import csv
from pathlib import Path

BIG = "big: amount > 900 and topic is delivery => fraud"
OBJECT = "topic=delivery", "amount=950", "channel=chat", "account_days=400"


def test_an_override_is_tried_made_counted_versioned_and_dropped(hedgerow, triage):
    tried = hedgerow("trial", triage, "--override", "all: always => fraud", "--json").json
    assert tried["accuracy"]["proposed"] < tried["accuracy"]["present"] / 2
    hedgerow("update", triage, "--override", BIG)
    shown = hedgerow("classify", triage, *OBJECT, "--id", "N-1", "--explain").out
    assert shown.startswith("Override: fraud (by the rule named big, not by evidence)")
    answer = hedgerow("classify", triage, *OBJECT, "--json").json
    assert (answer["override"], answer["classes"]) == ("big", ["fraud"])
    assert answer["marks"]["fraud"]["p_value"] == 1
    before = hedgerow("stats", triage, "--json").json
    hedgerow("label", triage, "N-1", "fraud")
    after = hedgerow("stats", triage, "--json").json
    assert after["overrides"][0]["right"] == before["overrides"][0]["right"] + 1
    assert after["actions"][-1]["text"] == f"override {BIG}"
    assert "without its overrides" in hedgerow("stats", triage).out
    hedgerow("save", triage, "with")
    hedgerow("export", triage, "with.hedgerow")
    hedgerow("update", triage, "--drop-override", "big")
    assert "override" not in hedgerow("classify", triage, *OBJECT, "--json").json
    hedgerow("rollback", triage, "with", "--yes")
    hedgerow("import", f"{triage}-copy", "-", stdin=Path("with.hedgerow").read_bytes())
    for name in triage, f"{triage}-copy":
        assert hedgerow("classify", name, *OBJECT, "--json").json["override"] == "big"


def test_the_summary_and_a_file_of_answers_name_the_override(hedgerow, triage):
    assert f"override: {BIG}" in hedgerow("update", triage, "--override", BIG).out
    Path("new.csv").write_text("topic,amount\ndelivery,5\ndelivery,950\n")
    rows = csv.DictReader(hedgerow("classify", triage, "new.csv").out.splitlines())
    assert [row["override"] for row in rows] == ["", "big"]


def test_mistakes_are_named(hedgerow, triage):
    def refusal(*change):
        return " ".join(hedgerow("update", triage, *change, status=1).err.split())

    assert "NAME: CONDITION" in refusal("--override", "hour of at is 09:00 to 10:59 => fraud")
    assert "at character 10" in refusal("--override", "x: amount > lots => fraud")
    assert "twice" in refusal("--override", BIG, "--override", BIG)
    assert "no override 'big'" in refusal("--drop-override", "big")
    assert "needs class 'fraud'" in refusal("--override", BIG, "--drop-class", "fraud")

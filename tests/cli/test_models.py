"""Creating, reading, moving and deleting models."""

import json
from pathlib import Path

from hedgerow import HedgerowClassifier


def test_create_describe_list_and_delete(hedgerow, name):
    hedgerow("create", name, "--nominal", "zip", "--set", "criterion=gini")
    assert "exists" in hedgerow("create", name, status=1).err
    hedgerow("learn", name, "-", "--target", "class", stdin=b"zip,x,class\n1234,5,a\n")
    info = hedgerow("describe", name, "--json").json
    assert {f["name"]: f["kind"] for f in info["features"]} == {"zip": "nominal", "x": "numeric"}
    assert "criterion=gini" in hedgerow("describe", name).out
    assert "--yes" in hedgerow("delete", name, status=1).err
    assert name in hedgerow("list").out.split()
    hedgerow("delete", name, "--yes")
    assert name in hedgerow("describe", name, status=1).err


def test_an_exported_model_imports_and_loads_in_process(hedgerow, triage):
    hedgerow("export", triage, "saved.hedgerow")
    copy = hedgerow("import", f"{triage}-copy", "saved.hedgerow", "--json").json
    assert copy["digest"] == hedgerow("stats", triage, "--json").json["digest"]
    assert "--replace" in hedgerow("import", triage, "saved.hedgerow", status=1).err
    saved = Path("saved.hedgerow").read_bytes()
    hedgerow("export", triage, "rescued.hedgerow", "--allow-stale")
    assert (
        HedgerowClassifier.from_bytes(Path("rescued.hedgerow").read_bytes()).digest
        == copy["digest"]
    )
    hedgerow("import", triage, "-", "--replace", stdin=saved)
    local = HedgerowClassifier.from_bytes(saved).classify_one({"topic": "payment", "amount": 80})
    served = hedgerow("classify", triage, "topic=payment", "amount=80", "--json").json
    assert served["marks"][local.best]["p_value"] == local[local.best].p_value


def test_a_damaged_file_or_a_failed_export_changes_nothing(hedgerow, triage):
    hedgerow("export", triage, "saved.hedgerow")
    saved, before = Path("saved.hedgerow").read_bytes(), hedgerow("describe", triage).out
    hedgerow("import", triage, "-", "--replace", stdin=saved[:-9], status=1)
    hedgerow("export", "absent", "saved.hedgerow", status=1)
    assert hedgerow("describe", triage).out == before
    assert Path("saved.hedgerow").read_bytes() == saved


def test_concepts_as_rules_factored_and_as_trees(hedgerow, triage):
    [fraud] = hedgerow("concepts", triage, "--class", "fraud", "--json").json["concepts"]
    rule = next(one["rule"] for one in fraud["complexes"] if "amount >" in one["rule"])
    assert "account_days" in rule
    assert rule[:60] in hedgerow("concepts", triage).out
    assert "fraud: support" in hedgerow("concepts", triage, "--factored").out
    assert "billing" in hedgerow("concepts", triage, "--class", "frod", status=1).err
    for which in [], ["--class", "fraud"]:
        assert "amount" in hedgerow("concepts", triage, "--tree", *which).out
        assert hedgerow("concepts", triage, "--dot", *which).out.startswith("digraph")
        assert json.loads(hedgerow("concepts", triage, "--tree", "--json", *which).out)["children"]


def test_stats_for_people_before_and_after_learning(hedgerow, triage):
    shown = hedgerow("stats", triage).out
    assert all(text in shown for text in ("5,000 learned", "fraud", "Rebuild frequency"))
    hedgerow("create", f"{triage}-empty")
    assert "0 learned" in hedgerow("stats", f"{triage}-empty").out
    assert "no concepts yet" in hedgerow("concepts", f"{triage}-empty").out


def test_a_class_with_no_rule_is_named_in_every_form(hedgerow, name):
    rows = b"x,class\n" + b"1,a\n9,b\n" * 40 + b"1,rare\n"
    hedgerow("learn", name, "-", "--target", "class", stdin=rows)
    for form in [], ["--factored"]:
        assert "no rule yet for its 1 row" in hedgerow("concepts", name, *form).out
    for form in "--tree", "--dot":
        assert "for want of a rule: rare." in hedgerow("concepts", name, form).err

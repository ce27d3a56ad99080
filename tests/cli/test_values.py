"""Text, times, amounts and missing words, from the options to the answers."""

import json
import re
from pathlib import Path

from hedgerow_service.cli.tickets import tickets
from tests.cli.conftest import write_csv

STOLEN = "message=My card was stolen and somebody has been using it"


def kinds(hedgerow, name):
    return {f["name"]: f["kind"] for f in hedgerow("describe", name, "--json").json["features"]}


def test_an_undeclared_message_is_routed_by_its_words(hedgerow, name):
    history = list(tickets(1200))
    write_csv("texts.csv", ["id", "message", "team"], history)
    learned = hedgerow("learn", name, "texts.csv", "--target", "team", "--id", "id")
    assert (learned.err, kinds(hedgerow, name)) == ("text: message\n", {"message": "text"})
    answer = hedgerow("classify", name, STOLEN, "--explain", "--json").json
    weightiest = max(answer["clues"], key=lambda clue: clue["weight"])
    assert (answer["best"], weightiest["feature"]) == ("fraud", "message")
    assert weightiest["text"].strip('"') in STOLEN.lower()
    nearest = answer["precedents"][0]
    assert nearest["classes"] == [t["team"] for t in history if t["id"] == nearest["id"]]

    shown = hedgerow("classify", name, STOLEN, "--explain").out
    assert re.search(rf"For fraud: +{weightiest['text']} \+", shown)
    assert re.search(rf"Most like: +{nearest['id']} \(", shown)
    [row] = hedgerow(
        "classify", name, "-", "--explain", stdin=STOLEN.replace("=", "\n").encode()
    ).rows
    assert weightiest["text"] in row["clues"]
    assert row["precedents"].split("|")[0] == nearest["id"]

    [shipping] = hedgerow("concepts", name, "--class", "shipping", "--json").json["concepts"]
    assert {"parcel", "courier", "tracking", "box", "arrived"} & set(shipping["words"])
    assert f"telling words: {shipping['words'][0]}" in hedgerow("concepts", name).out


def test_create_declares_text_and_times(hedgerow, name):
    declared = hedgerow("create", name, "--text", "note", "--time", "at", "--json").json["declared"]
    assert declared == {"note": "text", "at": "time"}
    hedgerow("learn", name, "-", "--target", "y", stdin=b"note,at,y\nhi,2026-03-01,a\n")
    assert kinds(hedgerow, name) == declared
    assert "2026-03-01" in hedgerow("describe", name).out
    both = hedgerow("create", f"{name}-b", "--text", "x", "--time", "x", status=1)
    assert "both --" in both.err


def test_local_spellings_give_the_model_that_plain_ones_give(hedgerow, name):
    days = range(1, 29)
    iso = [f"2026-03-{d:02},{d}.5,{'' if d % 5 else 'red'},{d > 14}" for d in days]
    local = [f"{d:02}/03/2026,€{d}.5,{'none' if d % 5 else 'red'},{d > 14}" for d in days]
    for file, lines in ("iso.csv", iso), ("local.csv", local):
        Path(file).write_text("\n".join(["at,price,colour,y", *lines]), "utf-8")
    flags = "--currency", "€", "--missing", "none", "--date-format", "%d/%m/%Y"
    hedgerow("learn", f"{name}-iso", "iso.csv", "--target", "y")
    hedgerow("learn", f"{name}-local", "local.csv", "--target", "y", *flags)
    assert kinds(hedgerow, f"{name}-local") == {
        "at": "time",
        "price": "numeric",
        "colour": "nominal",
    }
    plain = hedgerow("classify", f"{name}-iso", "at=2026-03-20", "price=20.5", "--json").json
    one = "at=20/03/2026", "price=€20.5", "colour=none"
    spelt = hedgerow("classify", f"{name}-local", *one, *flags, "--json").json
    assert (spelt["marks"], spelt["flags"]) == (plain["marks"], [])


def test_an_object_with_only_nulls_keeps_its_place(hedgerow, triage):
    piped = b'{"topic": "login"}\n{"topic": null}\n{}\n{"topic": "dispute", "amount": 5}\n'
    printed = hedgerow("classify", triage, "-", "--format", "jsonl", "--json", stdin=piped).out
    records = list(map(json.loads, printed.splitlines()))
    assert [record["row"] for record in records] == [1, 2, 3, 4]
    assert all(record["best"] for record in records)
    assert len(hedgerow("classify", triage, "-", stdin=b"topic,amount\n,\nlogin,\n").rows) == 2

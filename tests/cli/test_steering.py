"""Updates, trials, versions and rollbacks."""

import pytest

from tests.cli.conftest import FRAUD


def described(hedgerow, name):
    return hedgerow("describe", name, "--json").json


def test_one_update_sets_merges_drops_and_bans(hedgerow, triage):
    change = "--set", "window=3000", "--rename-class", "shipping=billing", "--drop-class", "tech"
    info = hedgerow("update", triage, *change, "--ban", "amount", "--json").json
    assert (info["settings"]["window"], sorted(info["classes"])) == (3000, ["billing", "fraud"])
    assert "amount" not in hedgerow("concepts", triage, "--limit", 0).out
    assert "numeric, banned" in hedgerow("describe", triage).out
    without = b"topic,channel,account_days\ndelivery,chat,9\n"
    run = hedgerow("classify", triage, "-", stdin=without)
    assert (run.rows[0]["best"], "warning" in run.err) == ("billing", False)
    hedgerow("classify", triage, "topic=delivery", "--id", "N-1")
    note = hedgerow("label", triage, "N-1", "shipping").err
    assert note == "'shipping' was renamed or merged, so its new name was learned.\n"
    assert "banned" not in hedgerow("update", triage, "--allow", "amount").out
    assert "amount" in hedgerow("concepts", triage, "--class", "fraud").out


@pytest.mark.parametrize("command", ["update", "trial"])
def test_a_change_with_one_mistake_is_refused_whole(hedgerow, triage, command):
    before = described(hedgerow, triage)
    for mistake, named in {
        ("--set", "windw=5"): "window",
        ("--set", "multilabel=true"): "multilabel",
        ("--rename-class", "fraud"): "NAME=VALUE",
        ("--rename-class", "frod=risk"): "frod",
        ("--drop-class", "frod"): "frod",
    }.items():
        [line] = hedgerow(command, triage, "--ban", "channel", *mistake, status=1).err.splitlines()
        assert named in line
    assert "--ban" in hedgerow(command, triage, status=2).err
    assert described(hedgerow, triage) == before


def test_a_trial_tells_a_loss_from_noise_and_changes_nothing(hedgerow, triage):
    before = described(hedgerow, triage)
    tried = hedgerow("trial", triage, "--ban", "topic", "--json").json
    accuracy = tried["accuracy"]
    assert tried["rows"] > 4000
    assert accuracy["present"] - accuracy["proposed"] > accuracy["margin"] > 0
    lines = hedgerow("trial", triage, "--ban", "topic").out.splitlines()
    verdicts = {line.split()[0]: line.split()[-1] for line in lines}
    assert (verdicts["accuracy"], verdicts["log-loss"]) == ("worse", "worse")
    assert "worse" not in hedgerow("trial", triage, "--set", "window=49000").out
    assert described(hedgerow, triage) == before


def test_a_version_keeps_its_answers_and_a_rollback_can_be_undone(hedgerow, triage):
    def marks(model):
        return hedgerow("classify", model, *FRAUD, "--json").json["marks"]

    assert "No versions yet" in hedgerow("versions", triage).out
    then = marks(triage)
    assert hedgerow("save", triage, "v1", "--json").json["learned"] == 5000
    hedgerow("update", triage, "--drop-class", "fraud")
    now = marks(triage)
    assert ("fraud" in now, marks(f"{triage}@v1")) == (False, then)
    for read in ["describe"], ["concepts"], ["stats"]:
        assert "fraud" in hedgerow(*read, f"{triage}@v1").out
    hedgerow("learn", f"{triage}@v1", "history.csv", "--target", "team", "--again", status=1)

    hedgerow("classify", triage, "topic=login", "--id", "N-1")
    assert "--yes" in hedgerow("rollback", triage, "v1", status=1).err
    assert "v2" in hedgerow("rollback", triage, "v2", status=1).err
    undo = hedgerow("rollback", triage, "v1", "--yes", "--json").json["saved_as"]
    assert (marks(triage), marks(f"{triage}@{undo}")) == (then, now)
    assert "N-1" in hedgerow("review", triage).out
    listed = hedgerow("versions", triage, "--json").json
    assert [version["name"] for version in listed["versions"]] == ["v1", "before-update-1", undo]
    assert listed["actions"][-1]["kind"] == "rollback"
    assert listed["actions"][-1]["at"]["unix_ms"] >= listed["versions"][0]["unix_ms"]
    assert listed["actions"][-1]["text"] in " ".join(hedgerow("versions", triage).out.split())


def test_deleting_a_version_leaves_the_model(hedgerow, triage):
    hedgerow("save", triage, "v1")
    assert "--yes" in hedgerow("delete", f"{triage}@v1", status=1).err
    hedgerow("delete", f"{triage}@", "--yes", status=1)
    assert hedgerow("delete", f"{triage}@v1", "--yes", "--json").json == {"deleted": f"{triage}@v1"}
    assert "v1" in hedgerow("describe", f"{triage}@v1", status=1).err
    assert described(hedgerow, triage)["learned"] == 5000


def test_a_person_is_asked_before_a_rollback(hedgerow, triage):
    hedgerow("save", triage, "v1")
    hedgerow("update", triage, "--drop-class", "fraud")
    hedgerow("rollback", triage, "v1", typed=b"n\n", status=1)
    assert "fraud" not in described(hedgerow, triage)["classes"]
    hedgerow("rollback", triage, "v1", typed=b"y\n")
    assert "fraud" in described(hedgerow, triage)["classes"]


def test_the_change_that_toward_names_earns_the_yes(hedgerow, triage):
    ticket = {"topic": "payment", "channel": "chat", "amount": 80, "account_days": 3}

    def ask(*flags):
        return hedgerow("classify", triage, *(f"{k}={v}" for k, v in ticket.items()), *flags)

    toward = ask("--toward", "fraud", "--json").json["toward"]
    assert toward["possible"]
    assert toward["edits"][0]["text"] in ask("--toward", "fraud").out
    assert "No change was found" in ask("--toward", "fraud", "--alpha", "1e-320").out
    ticket |= {edit["feature"]: edit["to"] for edit in toward["edits"]}
    assert ask("--json").json["yes"] == ["fraud"]
    assert "Nothing need change" in ask("--toward", "fraud").out

    piped = b"topic,amount,account_days\npayment,80,3\ndispute,80,3\n"
    far, there = hedgerow("classify", triage, "-", "--toward", "fraud", stdin=piped).rows
    assert (far["toward"] not in ("", there["toward"]), there["toward"]) == (True, "it has a yes")


def test_an_update_that_drops_rows_names_the_version_that_keeps_them(hedgerow, triage):
    assert hedgerow("update", triage, "--set", "alpha=0.1", "--json").json["saved_as"] == ""
    saved = hedgerow("update", triage, "--set", "window=100", "--json").json["saved_as"]
    assert hedgerow("stats", f"{triage}@{saved}", "--json").json["window_rows"] == 5000
    assert f"{triage}@before-update-" in hedgerow("update", triage, "--set", "window=50").out


def test_a_feature_is_read_as_another_kind_or_erased(hedgerow, name):
    rows = "".join(f"{n % 7},secret{n % 3},{'ab'[n % 7 in (1, 4)]}\n" for n in range(300))
    hedgerow("learn", name, "-", "--target", "class", stdin=f"shop,note,class\n{rows}".encode())
    change = "--kind", "shop=nominal", "--drop-feature", "note"
    assert hedgerow("trial", name, *change, "--json").json["rows"] == 300
    updated = hedgerow("update", name, *change, "--json").json
    assert [(one["name"], one["kind"]) for one in updated["features"]] == [("shop", "nominal")]
    assert (updated["learned"], updated["settings"]["evidence"]) == (300, "served")
    assert hedgerow("classify", name, "shop=4").out.startswith("Answer: b")
    assert "secret0" in hedgerow("describe", f"{name}@{updated['saved_as']}", "--json").out
    assert "nominal" in hedgerow("update", name, "--kind", "shop=word", status=1).err
    assert "nope" in hedgerow("update", name, "--drop-feature", "nope", status=1).err

"""Who may read what over HTTP, and what bad requests are told."""

import json

import pytest

from hedgerow_service import connect, limits
from hedgerow_service.monitoring import panels
from hedgerow_service.server import page_routes
from tests.monitoring.support import data, fetch
from tests.servers import running


def test_tokens_cover_everything_but_the_pages_files(tmp_path):
    (tmp_path / "tokens").write_text(f"admin {'a' * 16}\nread {'r' * 16}\nread {'s' * 16} team-*\n")
    reader, scoped = ({"Authorization": f"Bearer {letter * 16}"} for letter in "rs")
    with running(tmp_path / "store", http="127.0.0.1:0", tokens_file=tmp_path / "tokens") as server:
        with connect(server.address, token="a" * 16) as client:
            for name in "secret", "team-a":
                client.model(name).learn({"x": 1}, "a")
        guarded = [
            (f"/_page/models/secret/{p}", None) for p in ("overview", "rules", "tree", "form")
        ]
        guarded += [("/metrics", None), ("/_page/models/secret/answer", b'{"features": {}}')]
        guarded += [("/_page/models/secret/review", b"{}")]
        for path, body in guarded:
            callers = {}, {"Authorization": "Bearer wrong"}, scoped, reader
            statuses = [fetch(server, path, body, **headers)[0] for headers in callers]
            assert statuses == [401, 401, 403, 200], path
        assert fetch(server, "/_page/models")[0] == 401
        assert [model["name"] for model in data(server, "models", **scoped)["models"]] == ["team-a"]
        assert fetch(server, "/")[0] == fetch(server, "/static/main.js")[0] == 200
        assert fetch(server, "/metrics", Host="metrics.example", **reader)[0] == 200


def test_an_open_server_answers_only_to_local_names(server):
    for name in "localhost", "localhost:8050", "127.0.0.1:1", "[::1]:8050":
        assert fetch(server, "/metrics", Host=name)[0] == 200
    status, text, _ = fetch(server, "/_page/models", Host="localhost.example:8050")
    assert status == 403
    assert "localhost.example" in text


def test_the_page_may_load_only_its_own_files(server):
    assert "default-src 'self'" in fetch(server, "/")[2]["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("absent/overview", None, 404, "absent"),
        ("no%20good/overview", None, 400, "name"),
        ("drifted/tree?class=nothing", None, 400, "nothing"),
        ("drifted/answer", b"{", 400, "not JSON"),
        ("drifted/answer", b"\xff", 400, "not JSON"),
        ("drifted/answer", b"[1]", 400, "features"),
        ("drifted/answer", b"[" * 100, 400, "json_depth_max"),
        ("drifted/review", b'{"skipped": 7}', 400, "skipped"),
        ("drifted/review?order=size", b"{}", 400, "size"),
        ("drifted/answer", b'{"features": {"amount": [1, 2]}}', 400, "amount"),
        ("drifted/answer", b'{"features": {}, "alpha": "much"}', 400, "alpha"),
        ("drifted/answer", b'{"features": {}, "strategy": 7}', 400, "strategy"),
    ],
)
def test_bad_requests_are_told_the_cause(server, drifted, path, body, status, cause):
    reply = fetch(server, f"/_page/models/{path}", body)
    assert reply[0] == status
    assert cause in json.loads(reply[1])["error"]


def test_an_unchanged_model_is_not_sent_again(server, client):
    client.model("idle").learn({"x": 1}, "a")
    path = f"/_page/models/idle/overview?seen={data(server, 'models/idle/overview')['seen']}"
    assert fetch(server, path)[0] == 204
    client.model("idle").learn({"x": 2}, "b")
    assert fetch(server, path)[0] == 200


def test_long_lists_are_cut_and_can_be_searched(server, client, drifted, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_SIZE_MAX", 2)
    monkeypatch.setattr(page_routes, "MODELS_LISTED", 3)
    monkeypatch.setattr(panels, "RULES_SHOWN", 1)
    for number in range(5):
        client.model(f"z{number}").create()
    client.model("z4").stats()  # only a loaded model has a state
    listed = data(server, "models")
    assert (len(listed["models"]), listed["more"]) == (3, True)
    found = data(server, "models?search=Z4")
    assert (found["models"], found["more"]) == ([{"name": "z4", "state": "empty"}], False)

    supports = [one.support for concept in drifted.concepts() for one in concept.complexes]
    rules = data(server, "models/drifted/rules")
    assert [rule["support"] for rule in rules["rules"]] == [max(supports)]
    assert rules["found"] == len(supports)


def test_a_path_that_leaves_the_tree_stops_at_its_last_node(server, drifted):
    reply = data(server, "models/drifted/tree?class=small&path=0.9.x")
    assert reply["trail"] == [drifted.class_tree("small").children[0].branch]

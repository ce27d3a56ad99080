"""`/metrics` on real servers, and the files in deploy/monitoring that depend on it."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from hedgerow.model import Model
from hedgerow_service import connect
from hedgerow_service.errors import NotFoundError, StoreFullError
from hedgerow_service.monitoring import model_metrics
from tests import redis_servers
from tests.monitoring.support import MARKUP, TOTAL, Scrape, data, fetch, halves, payments, program
from tests.rpc.support import post
from tests.servers import ANY_PORT, ServerProcess, running, wait_for

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy" / "monitoring"


def promtool(*arguments, text=None):
    command = [program("promtool"), *map(str, arguments)]
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_metrics_are_the_models_own_statistics(server, drifted):
    stats, scrape = drifted.stats(), Scrape(server)
    assert scrape.total("learned_objects_total", model="drifted") == TOTAL
    assert scrape.by("outcome", "outcomes_total", model="drifted") == stats.outcomes
    assert scrape.total("right_answers_total", model="drifted") == stats.totals.right
    assert scrape.total("conformal_hits_total", model="drifted") == stats.totals.conformal_hits
    assert scrape.total("promised_coverage_ratio", model="drifted") == 0.95
    for cause in "growth", "drift":
        rebuilds = scrape.total("rebuilds_total", model="drifted", cause=cause)
        assert rebuilds == getattr(stats.totals, cause) > 0
    rules = {concept.name: len(concept.complexes) for concept in drifted.concepts()}
    assert scrape.by("class", "concept_rules", model="drifted") == rules


def test_calls_errors_store_and_memory_are_measured(server, client, drifted):
    drifted.classify({"amount": 1})
    with pytest.raises(NotFoundError):
        client.model("absent").classify({"amount": 1})
    scrape = Scrape(server)
    assert scrape.by("code", "rpcs_total", method="Classify") == {"OK": 1, "NOT_FOUND": 1}
    assert scrape.total("rpc_duration_seconds_count", method="Classify") == 2
    assert scrape.total("store_duration_seconds_sum", operation="append") > 0
    assert scrape.total("store_errors_total") == 0
    assert scrape.total("store_up") == 1
    assert scrape.total("replica_lag_entries", model="drifted") == 0
    assert 0 < scrape.total("model_memory_bytes", model="drifted") <= scrape.total("memory_bytes")
    assert "absent" not in scrape.text


def test_any_class_name_passes_promtool(server, client):
    names = [MARKUP, 'quote"back\\slash', "line\nbreak", "ünï 🌿", '"} 1\nup{a="']
    client.model("odd").learn_many([{"x": i} for i in range(len(names))], names)
    scrape = Scrape(server)
    assert list(scrape.by("class", "tree_leaves", model="odd")) == names
    assert all(sample.name.startswith("hedgerow_") for sample in scrape.samples)
    promtool("check", "metrics", text=scrape.text)


def test_labels_are_bounded_and_nothing_goes_uncounted(server, client, drifted, monkeypatch):
    model = client.model("many")
    model.learn_many([{"x": i % 50} for i in range(1500)], [f"c{i % 50}" for i in range(1500)])
    scrape = Scrape(server)
    leaves = scrape.by("class", "tree_leaves", model="many")
    assert list(leaves) == [*(f"c{i}" for i in range(model_metrics.CLASSES_LABELLED_MAX)), ""]
    assert sum(leaves.values()) == sum(one.leaves for one in model.stats().classes)
    assert (
        scrape.total("rebuilds_total", model="many", cause="growth") == model.stats().totals.growth
    )

    monkeypatch.setattr(model_metrics, "MODELS_DETAILED_MAX", 1)
    scrape = Scrape(server)
    assert list(scrape.by("model", "learned_objects_total")) == ["drifted"]
    assert scrape.total("omitted_models") == scrape.total("loaded_models") - 1 > 0
    assert scrape.total("quarantined_entries", model="many") == 0


def test_a_correction_lowers_no_counter(server, client):
    def counters():
        samples = Scrape(server).samples
        return {
            (sample.name, *sample.labels.values()): sample.value
            for sample in samples
            if sample.name.endswith("_total") and sample.labels.get("model") == "corrected"
        }

    model, (objects, labels) = client.model("corrected"), halves(500)
    model.learn_many(objects, labels, ids=list(map(str, range(500))))
    before, totals = counters(), model.stats().totals
    model.label_many({str(n): "ab"[labels[n] == "a"] for n in range(450, 500)})
    amended, after = model.stats().totals, counters()
    for name in "right", "yes_right", "set_hits", "conformal_hits":
        assert getattr(amended, name) < getattr(totals, name)
    assert [key for key in before if after[key] < before[key]] == []

    right = "hedgerow_right_answers_total", "corrected"
    model.learn_many(*halves(500, seed=1))
    assert counters()[right] == model.stats().totals.right
    model.delete()
    model.learn_many(*halves(50))
    assert counters()[right] == model.stats().totals.right


def test_a_stuck_model_a_lost_one_and_a_full_store_are_reported(tmp_path, monkeypatch):
    with (
        redis_servers.single(tmp_path) as redis,
        running(redis.url, http=ANY_PORT) as server,
        connect(server.address, retry_seconds=0) as client,
    ):
        client.model("lost").learn({"x": 1}, "a")
        scrape = Scrape(server)
        assert [scrape.total(n) for n in ("store_full", "model_stuck", "model_lost")] == [0, 0, 0]
        redis.call("FLUSHALL")
        wait_for(lambda: Scrape(server).by("model", "model_lost").get("lost"), "the loss")
        assert Scrape(server).total("host_events_total", event="lost_models") == 1

        client.model("stuck").create()
        with monkeypatch.context() as patch:
            patch.setattr(Model, "from_parts", lambda _: 1 / 0)
            with running(redis.url, http=ANY_PORT) as sick:
                assert fetch(sick, "/_page/models/stuck/overview")[0] >= 500
                assert Scrape(sick).by("model", "model_stuck") == {"stuck": 1}
                assert data(sick, "models")["models"][-1]["state"] == "stuck"

        redis.call("CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(StoreFullError):
            client.model("stuck").learn({"x": 1}, "a")
        assert Scrape(server).total("store_full") == 1


def test_objects_that_expire_unlabelled_are_counted(tmp_path):
    with (
        running(tmp_path, http=ANY_PORT, pending_ttl_seconds=0.01) as server,
        connect(server.address) as client,
    ):
        client.model("m").create()
        client.model("m").classify_many([{"x": 1}] * 3, ["a", "b", "c"])
        wait_for(lambda: post(server, "GetStats", {"model": "m"})[1]["expired"] == "3", "expiry")
        wait_for(lambda: Scrape(server).by("model", "expired_objects_total") == {"m": 3}, "a poll")
        assert Scrape(server).total("pending_objects") == 0


def test_counts_survive_a_restart(tmp_path):
    seen = []
    for lessons in payments(0, 500), None:
        with running(tmp_path, http="127.0.0.1:0") as server, connect(server.address) as client:
            model = client.model("kept")
            model.learn_many(*lessons) if lessons else model.info()
            counters = [s for s in Scrape(server).samples if s.name.endswith("_total")]
            seen.append([sample for sample in counters if "model" in sample.labels])
    assert seen[0] == seen[1]
    assert any(sample.value == 500 for sample in seen[1])


def test_one_scrape_covers_every_worker(tmp_path):
    with ServerProcess(tmp_path, "--http", "127.0.0.1:0", "--workers", 2) as server:
        wait_for(
            lambda: sum(Scrape(server).by("worker", "worker_up").values()) == 2, "both workers"
        )
        for turn in range(6):
            with connect(server.address) as client:
                client.model("shared").learn({"x": turn}, MARKUP)
        scrape = Scrape(server)
    assert scrape.by("worker", "store_up") == {"0": 1, "1": 1}
    assert scrape.total("rpcs_total", method="Learn") == 6
    assert max(scrape.by("worker", "learned_objects_total").values()) == 6
    assert scrape.select("tree_leaves", **{"class": MARKUP})
    promtool("check", "metrics", text=scrape.text)


def test_alert_rules_pass_their_unit_tests():
    promtool("test", "rules", DEPLOY / "alerts.test.yaml")
    promtool("check", "config", "--syntax-only", DEPLOY / "prometheus.yaml")


def test_grafanas_queries_are_valid(tmp_path):
    board = json.loads((DEPLOY / "grafana" / "hedgerow.json").read_text())
    queries = [target for panel in board["panels"] for target in panel["targets"]]
    rules = [
        {"record": f"query_{place}", "expr": query["expr"].replace("$__rate_interval", "5m")}
        for place, query in enumerate(queries + board["annotations"]["list"])
    ]
    (tmp_path / "rules").write_text(json.dumps({"groups": [{"name": "all", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules")


@pytest.mark.parametrize("file", ["alerts.yaml", "grafana/hedgerow.json"])
def test_deployed_queries_name_real_metrics(server, drifted, file):
    named = set(re.findall(r"hedgerow_\w+", (DEPLOY / file).read_text()))
    assert named
    assert named <= {sample.name for sample in Scrape(server).samples}


def test_the_manual_lists_every_metric(server, drifted):
    manual = (ROOT / "docs" / "monitoring.md").read_text()
    names = re.findall(r"# TYPE hedgerow_(?!process_)(\w+)", Scrape(server).text)
    assert len(names) > 30
    assert [name for name in names if f"`{name}`" not in manual] == []

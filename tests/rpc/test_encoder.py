"""A real sentence encoder, in process, from the command line and behind servers."""

import json
import shutil
import subprocess
import sys
import urllib.request

import pytest

from hedgerow import HedgerowClassifier, InputError, encoder
from hedgerow_service import connect
from tests.servers import ANY_PORT, connected, running

SOURCE = "Xenova/all-MiniLM-L6-v2"
TAUGHT = {
    "I want my money back for this invoice": "billing",
    "You charged my card twice this month": "billing",
    "The parcel has still not been delivered": "shipping",
    "Your courier left the box at the wrong house": "shipping",
    "I cannot log in with my password": "tech",
    "The app crashes whenever I open it": "tech",
}
# These share no telling word with the texts above.
ASKED = {
    "Refund this overpriced payment please": "billing",
    "Package never arrived, tracking shows nothing": "shipping",
    "Software freezes on startup every time": "tech",
}
OBJECTS, LABELS = [{"body": text} for text in TAUGHT], list(TAUGHT.values())


@pytest.fixture(scope="module")
def model():
    try:
        model = HedgerowClassifier(encoder=SOURCE)
    except InputError as error:
        pytest.skip(str(error))
    model.learn_many(OBJECTS, LABELS, ids=list(TAUGHT))
    return model


@pytest.fixture
def folder(model, tmp_path):
    for file in filter(None, encoder._files(SOURCE)):
        shutil.copy(file, tmp_path / file.name)
    return tmp_path


def test_it_goes_by_meaning(model):
    for text, label in ASKED.items():
        answer = model.classify_one({"body": text}, explain=True)
        assert answer.best == model.predict_one({"body": text}) == label
        assert TAUGHT[answer.precedents[0].id] == label


def test_one_by_one_gives_the_same_model(model):
    other = HedgerowClassifier(encoder=SOURCE)
    for text, label in TAUGHT.items():
        other.learn_one({"body": text}, label, id=text)
    assert other.digest == model.digest


def test_it_reads_the_reply_and_not_the_markup(model):
    text = next(iter(TAUGHT))
    html = f"<style>p {{color: red}}</style><p>{text}</p><blockquote>my parcel is late</blockquote>"
    nearest = model.classify_one({"body": html}, explain=True).precedents[0]
    assert (nearest.id, nearest.distance) == (text, pytest.approx(0, abs=1e-5))


def test_other_weights_are_refused(folder):
    model = HedgerowClassifier(encoder=str(folder))
    model.learn_many(OBJECTS, LABELS)
    with (folder / "tokenizer.json").open("a") as file:
        file.write("\n")
    encoder._loaded.cache_clear()
    reopened = HedgerowClassifier.from_bytes(model.to_bytes())
    with pytest.raises(InputError, match="other weights"):
        reopened.predict_one(OBJECTS[0])
    with pytest.raises(InputError, match="cannot be changed"):
        reopened.update({"encoder": SOURCE})


def test_a_folder_without_an_encoder_is_named(folder):
    (folder / "model_quantized.onnx").write_text("nothing")
    with pytest.raises(InputError, match="is not a sentence encoder"):
        encoder.Encoder(str(folder))
    (folder / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="no encoder"):
        encoder.Encoder(str(folder))


def test_a_ban_on_text_must_cover_its_meaning(model):
    other = HedgerowClassifier.from_bytes(model.to_bytes())
    with pytest.raises(InputError, match="must be banned too"):
        other.update(ban="body")
    other.update(ban=["body", "(meaning)"])
    assert other.predict_proba_one(OBJECTS[0]) == other.predict_proba_one(OBJECTS[5])


def test_servers_agree_and_one_without_the_encoder_follows(model, folder, tmp_path):
    store, asked = tmp_path / "store", {"body": next(iter(ASKED))}
    with connected(store, encoder=[SOURCE]) as client:
        served = client.model("m")
        served.create({"encoder": SOURCE})
        served.learn_many(OBJECTS, LABELS, ids=list(TAUGHT))
        assert served.info().digest == model.digest
        assert served.classify(asked, id="late").best == "billing"
        with pytest.raises(InputError, match="it offers Xenova"):
            client.model("other").create({"encoder": str(folder)})
    with connected(store) as client:
        served = client.model("m")
        for refused in lambda: served.classify(asked), lambda: served.learn(asked, "billing"):
            with pytest.raises(InputError, match="cannot take new text"):
                refused()
        served.label("late", "billing")  # Its vector has waited with it.
        digest = served.info().digest
    with connected(store, encoder=[str(folder)]) as client:  # These are the same weights.
        assert client.model("m").info().digest == digest != model.digest
        assert client.model("m").classify(asked, explain=True).precedents[0].id == "late"


def test_vectors_come_by_grpc_and_as_json(tmp_path):
    vectors, local = [[0.5, -1, 0.25], [1, 0, 2], [-0.5, 1, 0]], HedgerowClassifier(vector=["v"])
    local.learn_many([{"v": one, "tags": ["a", "b"]} for one in vectors], list("xyz"))
    with running(tmp_path, http=ANY_PORT) as server, connect(server.address) as client:
        served = client.model("m")
        served.create(declared={"v": "vector"})
        served.learn({"v": vectors[0], "tags": ["a", "b"]}, "x")
        served.learn_many([{"v": vectors[1], "tags": ["a", "b"]}], ["y"])
        one = {"features": {"v": vectors[2], "tags": ["a", "b"]}, "classes": ["z"]}
        request = urllib.request.Request(
            f"http://{server.http_address}/hedgerow.v1.HedgerowService/Learn",
            json.dumps({"model": "m", "objects": [one]}).encode(),
            {"Content-Type": "application/json"},
        )
        urllib.request.urlopen(request).close()
        assert served.info().digest == local.digest


def evaluate(path, *flags):
    command = [sys.executable, "-m", "hedgerow_service", "evaluate", str(path), "--target", "y"]
    return subprocess.run([*command, "--json", *flags], capture_output=True, text=True)


def test_evaluate_with_an_encoder(model, tmp_path):
    for name, rows in ("learn", TAUGHT), ("test", ASKED):
        lines = [json.dumps({"body": text, "y": label}) for text, label in rows.items()]
        (tmp_path / f"{name}.jsonl").write_text("\n".join(lines))
    flags = "--test", str(tmp_path / "test.jsonl"), "--set", f"encoder={SOURCE}"
    assert json.loads(evaluate(tmp_path / "learn.jsonl", *flags).stdout)["accuracy"] == 1


def test_evaluate_with_vectors(tmp_path):
    rows = [{"v": [(n % 2 - 0.5) * at + n / 99 for at in range(20)], "y": n % 2} for n in range(60)]
    (path := tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "start with --vector v" in evaluate(path).stderr
    assert json.loads(evaluate(path, "--vector", "v").stdout)["accuracy"] > 0.9

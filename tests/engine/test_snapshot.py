"""Saved models. `python -m tests.engine.test_snapshot` stores one in the current format."""

import dataclasses
import gzip
import json
from pathlib import Path

import pytest

from hedgerow import SnapshotError
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Moment, Update
from hedgerow.settings import Settings
from hedgerow.snapshot.format import FORMAT, LEARNER_VERSION, seal, unseal
from tests.engine.support import VARIANTS, audit, messy, numbered, taught, tickets, variant

STORED = Path(__file__).parent / "stored"
SCORED = {"score", "why", "text", "digest", "clues", "precedents", "words"}
OBJECTS, LABELS = messy(0, rows=1200, classes=3)


def well_used():
    """A model with something in every part: every kind of feature, drift, an update, a history."""
    settings = Settings(window=600, trees_per_class=2, class_weights={"c1": 2})
    model = Model(settings, {"size": "numeric"})
    batch = Batch.from_objects(raw_objects(), LABELS, numbered(1200))
    for part in range(4):
        model.learn(batch.take(300 * part, 300 * part + 300), Moment(part, 10**12 + 20_000 * part))
    model.forget(["id1150"])
    model.update(Update(rename={"c2": "third"}, ban=("count",)))
    model.update(Update(overrides={"large": "size > 0.9 => c0"}))
    return model


def raw_objects():
    raw = tickets(0, 1200, rich=True)[0]  # out of order, or a rule on time would absorb the drift
    return [x | raw[row * 7 % 1200] for row, x in enumerate(OBJECTS)]


def all_that_it_says(model, objects):
    view = model.view()
    return {
        "digest": view.digest,
        "settings": view.settings,
        "declared": view.declared,
        "features": view.features,
        "concepts": view.concepts(),
        "stats": view.stats(),
        "events": view.events(max(0, view.last_event - 20)),
        "rows": model.features_of(numbered(3, 1149) + numbered(3, 390)),
        "answers": [view.classify_one(x, explain=True).marks for x in objects],
    }


def as_json(value):
    return json.dumps(value, default=dataclasses.asdict)


def contradicted(marks, recorded):
    """The classes whose marks are now withdrawn, since the score speaks against them."""
    best = next(iter(marks))
    yeses = {name for name, its in recorded.items() if its["mark"] == "yes"}
    doubtful = {name for name in yeses if marks[name]["score"] < 0.5}
    return doubtful | ({best} if recorded[best]["mark"] == "no" else set())


def assert_holds_all_of(found, recorded):
    """Later versions may say more, and may score, word and hash things in other ways."""
    if isinstance(recorded, dict):
        passed_over = set(SCORED)
        if recorded.get("advisers") == "all" and "min_gain" not in recorded:
            recorded["advisers"] = "scorecard|precedents"  # all that there were before format 3
        if any(isinstance(its, dict) and "mark" in its for its in recorded.values()):
            for name in contradicted(found, recorded):
                recorded[name] |= {"mark": "unknown", "reason": "mixed_evidence"}
        elif (
            recorded.get("omitted") is not None
            and recorded["marks"]
            and contradicted(found["marks"], recorded["marks"])
        ):
            passed_over.add("classes")
        for key in recorded.keys() - passed_over:
            assert_holds_all_of(found[key], recorded[key])
    elif isinstance(recorded, list):
        assert len(found) == len(recorded), (found, recorded)
        for pair in zip(found, recorded, strict=True):
            assert_holds_all_of(*pair)
    else:
        assert found == (pytest.approx(recorded) if isinstance(recorded, float) else recorded)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_restored_model_says_all_that_the_original_does(name):
    settings, objects, labels = variant(name, seed=0)
    model = taught(objects, labels, numbered(len(objects)), settings)
    data = model.view().to_bytes()
    restored = Model.from_bytes(data)
    assert all_that_it_says(restored, objects[::40]) == all_that_it_says(model, objects[::40])
    assert restored.view().to_bytes() == data


@pytest.mark.parametrize("declared", [{}, {"shade": "nominal", "size": "numeric"}])
def test_an_empty_model_is_saved_with_its_schema(declared):
    view = Model.from_bytes(Model(Settings(seed=3), declared).view().to_bytes()).view()
    assert (view.settings.seed, {one.name: one.kind for one in view.features}) == (3, declared)


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_model_of_each_format_opens_whole_and_learns_on(version):
    model = Model.from_bytes(gzip.decompress((STORED / f"{version}.hedgerow.gz").read_bytes()))
    recorded = json.loads(gzip.decompress((STORED / f"{version}.json.gz").read_bytes()))
    found = json.loads(as_json(all_that_it_says(model, recorded.pop("objects"))))
    assert_holds_all_of(found, recorded)
    assert (
        model.learn(Batch.from_objects(OBJECTS[:50], LABELS[:50], numbered(50, 1151))).replaced
        == 49
    )
    audit(model)


def test_a_checkpoint_rewrites_only_the_chunks_of_the_window_that_changed():
    model = taught(OBJECTS * 4, LABELS * 4)
    before = model.view().to_parts()
    model.learn(Batch.from_objects(OBJECTS[:10], LABELS[:10]))
    after = model.view().to_parts()
    chunks = [name for name in before if name.startswith("window/")]
    assert [before[name] == after[name] for name in chunks] == [True, True, False]
    assert Model.from_parts(after).view().digest == model.view().digest


def test_a_model_from_a_newer_hedgerow_asks_for_an_upgrade():
    parts = Model().view().to_parts()
    newer_format = parts["head"][:8] + (FORMAT + 1).to_bytes(2, "big") + parts["head"][10:]
    newer_learner = seal(unseal(parts["head"]) | {"learner": LEARNER_VERSION + 1})
    for head in (newer_format, newer_learner):
        with pytest.raises(SnapshotError, match="upgrade Hedgerow"):
            Model.from_parts(parts | {"head": head})


def record():
    model = well_used()
    assert any(event.rows_dropped for event in model.view().events())
    objects = raw_objects()[::100]
    said = as_json(all_that_it_says(model, objects) | {"objects": objects})
    STORED.mkdir(exist_ok=True)
    for suffix, data in ("hedgerow", model.view().to_bytes()), ("json", said.encode()):
        (STORED / f"{FORMAT}.{suffix}.gz").write_bytes(gzip.compress(data, mtime=0))


if __name__ == "__main__":
    record()

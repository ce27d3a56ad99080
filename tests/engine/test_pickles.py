"""Estimators that a release pickled. `python -m tests.engine.test_pickles RELEASE` adds a set."""

import dataclasses
import gzip
import json
import pickle
import sys

import pytest
from river import preprocessing

from hedgerow import ADTClassifier, HedgerowClassifier, HedgerowMultiLabelClassifier
from tests.engine.support import messy, numbered, tickets
from tests.engine.test_snapshot import STORED, assert_holds_all_of

RELEASES = sorted(file.name.removesuffix(".pickle.gz") for file in STORED.glob("*.pickle.gz"))


def estimators():
    """Each with labels of another type, and with something in every part that a model has."""
    objects, labels = messy(1, rows=600)
    numbers = [{"size": x.get("size", 0.0), "count": x.get("count", 0)} for x in objects]
    wide = [{"tag": f"t{n % 1100}", "kind": f"k{n % 70}", "odd": n % 3 == 0} for n in range(1400)]
    payments = [
        {"card": f"c{n % 40}", "at": 1.7e9 + 600 * n, "amount": n * 7 % 90, "place": [n % 5, 2, 1]}
        for n in range(500)
    ]
    lessons = {
        "entities and vectors": (
            HedgerowClassifier(entity=["card"], time=["at"], vector=["place"], label_delay="1d"),
            payments,
            [x["amount"] > 70 for x in payments],
        ),
        "two classes": (HedgerowClassifier(window=300), objects, [y < "c2" for y in labels]),
        "exact": (HedgerowClassifier(preset="exact", nominal=["count"]), objects[:200], labels),
        "wide": (HedgerowClassifier(strategy="conformal"), wide, [n % 70 for n in range(1400)]),
        "multilabel": (HedgerowMultiLabelClassifier(), *messy(2, multilabel=True)),
        "text, times and ids": (HedgerowClassifier(), *tickets(1, 900, noise=0.1, rich=True)),
        "one adviser": (HedgerowClassifier(advisers="precedents"), objects, labels),
        "only text": (HedgerowClassifier(advisers="scorecard"), *tickets(2, 200)),
        "empty": (HedgerowClassifier(nominal=["shade"], seed=5), [], []),
        "pipeline": (preprocessing.StandardScaler() | HedgerowClassifier(), numbers, labels),
        "adt": (ADTClassifier(ordinal=["count"]), objects[:80] * 2, [int(y[1]) for y in labels]),
    }
    for name, (model, xs, ys) in lessons.items():
        for x, y, its_id in zip(xs, ys, numbered(len(xs)), strict=False):
            model.learn_one(x, y, **{} if name in ("pipeline", "adt") else {"id": its_id})
        yield name, model, (xs or objects)[:: max(20, len(xs) // 8)]


def all_that_it_says(model, objects):
    said = {"predictions": [repr(model.predict_one(x)) for x in objects]}
    if isinstance(model, ADTClassifier):
        said |= {"concepts": model.concepts(), "repairs": model.repairs}
    elif hasattr(model, "digest"):
        said |= {"digest": model.digest, "stats": model.stats(), "settings": model._get_params()}
        said |= {"rules": [[one.region for one in its.complexes] for its in model.concepts()]}
        said |= {"answers": [model.classify_one(x, explain=True) for x in objects]}
    return json.loads(json.dumps(said, default=dataclasses.asdict))


def stored(release):
    return pickle.loads(gzip.decompress((STORED / f"{release}.pickle.gz").read_bytes()))


@pytest.mark.parametrize("release", RELEASES)
def test_pickled_estimators_open_whole_and_learn_on(release):
    kept = stored(release)
    assert len(kept) >= 7
    for name, (data, objects, recorded) in kept.items():
        model = pickle.loads(data)
        assert_holds_all_of(all_that_it_says(model, objects), recorded)
        x = dict.fromkeys(["size", "count"], 77.0)
        for _ in range(60):
            model.learn_one(x, ["new"] if name == "multilabel" else "new")
        said = pickle.loads(pickle.dumps(model)).predict_one(x)
        assert said["new"] if name == "multilabel" else said == "new", name


if __name__ == "__main__":
    kept = {}
    for name, model, objects in estimators():
        said = all_that_it_says(model, objects)  # first, so that what it caches is pickled too
        kept[name] = pickle.dumps(model), objects, said
    with (STORED / f"{sys.argv[1]}.pickle.gz").open("xb") as file:
        file.write(gzip.compress(pickle.dumps(kept), mtime=0))

"""Seeded streams give the very numbers and decisions on record, on every machine.

Wording and stored formats are free to change. Servers that share a log must agree, so a change that
fails this test needs a new learner version.
Then `python -m tests.engine.test_golden` writes the record anew.
"""

import dataclasses
import hashlib
import json
import random
from pathlib import Path

import pytest

from hedgerow import HedgerowClassifier, HedgerowMultiLabelClassifier
from hedgerow.settings import Criterion, Stop
from hedgerow.snapshot.format import LEARNER_VERSION

RECORD = Path(__file__).parent / "stored" / "golden.json"
PART_ROWS = 500
WORDING = {"why", "text", "message"}


@dataclasses.dataclass(frozen=True)
class Case:
    numeric: int = 4
    nominal: int = 0
    categories: int = 6
    missing: float = 0.0
    classes: int = 3
    rows: int = 3000
    drift: bool = False
    forgetting: bool = False
    multilabel: bool = False
    raw: bool = False  # with a message, a time and an id
    settings: dict = dataclasses.field(default_factory=dict)


SMALL = Case(numeric=3, nominal=2, missing=0.03, rows=1000)
CASES = {
    "numeric": Case(),
    "two classes": Case(classes=2, numeric=11),
    "seventy classes": Case(classes=70),
    "nominal": Case(numeric=0, nominal=4),
    "many categories": Case(numeric=1, nominal=2, categories=150),
    "missing": Case(nominal=2, missing=0.2),
    "multilabel": Case(nominal=1, multilabel=True),
    "five trees": Case(nominal=1, settings={"trees_per_class": 5}),
    "drift": Case(nominal=1, drift=True),
    "eviction": Case(nominal=1, drift=True, settings={"window": 400}),
    "forgetting": Case(nominal=1, drift=True, forgetting=True),
    "weights": Case(settings={"class_weights": {"c1": 3}, "strategy": "conformal"}),
    "text, times and ids": Case(numeric=3, raw=True),
    "no advisers": Case(nominal=1, drift=True, settings={"advisers": "none"}),
    "paper": Case(rows=1000, settings={"preset": "exact", "evidence": "paper", "strategy": "c"}),
    **{
        f"{setting} {choice}": dataclasses.replace(SMALL, settings={setting: choice})
        for setting, choices in (("criterion", Criterion), ("stop", Stop))
        for choice in (one.name.lower() for one in choices)
    },
}


def generate(case, rng):
    """Only `random()` and exact arithmetic, which are the same in every Python."""
    for row in range(case.rows):
        shares = [rng.random() for _ in range(case.numeric + case.nominal)]
        codes = [int(share * case.categories) for share in shares[case.numeric :]]
        shares[case.numeric :] = [code * 7 % case.categories / case.categories for code in codes]
        x = {f"x{i}": round(100 * share, 2) for i, share in enumerate(shares[: case.numeric])}
        x |= {f"k{i}": f"v{code}" for i, code in enumerate(codes)}
        signal = (shares[0] + shares[-1]) / 2 if rng.random() > 0.05 else rng.random()
        label = (int(signal * case.classes) + (case.drift and row > case.rows / 2)) % case.classes
        if case.raw:
            words = [f"wörd{int(rng.random() * 20 + 10 * label)}" for _ in range(8)]
            x |= {"message": " ".join(words), "at": f"2026-03-{1 + row // 120:02}T{row % 24:02}:00"}
            x["customer"] = f"c{3 * int(rng.random() * 500) + label}"
        y = [f"c{label}"] * (shares[1] > 0.2) + ["big"] * (shares[2] > 0.7)
        kept = {name: value for name, value in x.items() if rng.random() >= case.missing}
        yield kept, y if case.multilabel else f"c{label}"


def outcome(name):
    case, rng = CASES[name], random.Random(name)
    objects, labels = zip(*generate(case, rng), strict=True)
    kind = HedgerowMultiLabelClassifier if case.multilabel else HedgerowClassifier
    model = kind(**case.settings)
    for start in range(0, case.rows, PART_ROWS):
        rows = range(start, start + PART_ROWS)
        again = [case.forgetting and rng.random() < 0.05 for _ in rows]
        ids = [
            int(row * rng.random()) if old else row for row, old in zip(rows, again, strict=True)
        ]
        model.learn_many(objects[start : rows.stop], labels[start : rows.stop], ids)
        if case.forgetting:
            model.forget([int(rows.stop * rng.random()) for _ in range(60)])
    answers = [model.classify_one(x, explain=True) for x in objects[::50]]
    first, totals = answers[0].marks[answers[0].best], model.stats().totals
    return {
        "rules": hashed([concept.complexes for concept in model.concepts()]),
        "answers": hashed(answers),
        "counts": hashed([totals, model.stats().conformal]),
        "first answer": [first.mark, first.score, first.p_value],
        "right, rebuilt, drift": [totals.right, totals.rebuilt, totals.drift],
    }


def hashed(results):
    def without_wording(result):
        return [its for name, its in vars(result).items() if name not in WORDING]

    return hashlib.sha256(json.dumps(results, default=without_wording).encode()).hexdigest()[:16]


@pytest.mark.parametrize("name", CASES)
def test_a_stream_gives_the_rules_and_the_answers_on_record(name):
    record = json.loads(RECORD.read_text())
    assert record["learner"] == LEARNER_VERSION
    assert outcome(name) == record["streams"][name]


if __name__ == "__main__":
    lines = [f"  {json.dumps(name)}: {json.dumps(outcome(name))}" for name in CASES]
    streams = ",\n".join(lines)
    RECORD.write_text(f'{{"learner": {LEARNER_VERSION}, "streams": {{\n{streams}\n}}}}\n')

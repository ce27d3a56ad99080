"""Flip some labels, and count the flips among as many suspects, beside a linear model's."""

import random
import sys
import time
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import options, streams
from benchmarks.options import Options
from benchmarks.streams import Stream
from benchmarks.studies.common import show
from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.settings import Settings
from hedgerow.suspects import FOLDS, suspects

FLIPPED_SHARE = 0.05


def flip(stream: Stream, seed: int) -> tuple[list[str], set[int]]:
    rng, labels, classes = random.Random(seed), list(stream.labels), sorted(set(stream.labels))
    flipped = rng.sample(range(len(labels)), round(FLIPPED_SHARE * len(labels)))
    for row in flipped:
        labels[row] = rng.choice([name for name in classes if name != labels[row]])
    return labels, set(flipped)


def linear_rankings(stream: Stream, labels: list[str], seed: int) -> list[list[int]]:
    """Rows by a logistic regression's chance of their label, and by its margin over the next."""
    if stream.name in streams.TEXT:
        inputs = [one.get("text", "") for one in stream.objects]
        steps = [TfidfVectorizer(sublinear_tf=True)]
    else:
        inputs, steps = stream.objects, [DictVectorizer(sparse=False), StandardScaler()]
    model = make_pipeline(*steps, LogisticRegression(C=10, max_iter=300))
    folds = KFold(FOLDS, shuffle=True, random_state=seed)
    chances = cross_val_predict(model, inputs, labels, cv=folds, method="predict_proba")
    own = np.unique(labels) == np.array(labels)[:, None]
    margins = chances[own] - np.where(own, 0, chances).max(axis=1)
    return [np.argsort(its).tolist() for its in (chances[own], margins)]


def flips(given: Options) -> None:
    rows = []
    for stream in map(streams.load, given.streams):
        for seed in range(given.seeds):
            labels, flipped = flip(stream, seed)
            model = Model(Settings(**given.settings))
            model.learn(Batch.from_objects(stream.objects, labels, [*map(str, range(len(labels)))]))
            began = time.process_time()
            ours = [int(one.id) for one in suspects(model.view(), len(flipped))]
            seconds = time.process_time() - began
            rankings = ours, *linear_rankings(stream, labels, seed)
            found = (len(flipped.intersection(its[: len(flipped)])) for its in rankings)
            rows.append([stream.name, seed, len(flipped), *found, f"{seconds:.1f}"])
    headings = ["stream", "seed", "flips", "Hedgerow", "linear, by chance", "by margin", "seconds"]
    show("Flips among as many suspects", headings, rows)


def main(argv: Sequence[str] = ()) -> None:
    options.run(__doc__, {"flips": flips}, argv, streams=["segment", "banking77"], seeds=3)


if __name__ == "__main__":
    main(sys.argv[1:])

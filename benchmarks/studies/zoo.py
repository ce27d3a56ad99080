"""ADT against multiway ID3 on Zoo: 100 splits of 91 and 10 animals."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import streams
from benchmarks.studies.common import TREES_ALONE, reference, show
from hedgerow import ADTClassifier
from hedgerow.data.batch import Batch
from hedgerow.explain.render import factored_text
from hedgerow.model import Model
from hedgerow.reports import TreeNode
from hedgerow.settings import Settings

Animal = dict[str, Any]
SPLITS, TRAINING_ROWS = 100, 91


class Fitted(NamedTuple):
    predict: Callable[[Animal], str | None]
    tree: TreeNode


class Result(NamedTuple):
    accuracy: float
    inner_nodes: float
    depth: float
    table_iii_right: int


def inner_nodes(node: TreeNode) -> int:
    return bool(node.children) + sum(map(inner_nodes, node.children))


def depth(node: TreeNode) -> int:
    return 1 + max(map(depth, node.children)) if node.children else 0


def with_legs_counted(animal: Animal) -> Animal:
    """The paper takes legs as a number, and the other features as names."""
    return {name: float(cell) if name == "legs" else str(cell) for name, cell in animal.items()}


def fit_adt(animals: Sequence[Animal], labels: Sequence[str]) -> Fitted:
    model = ADTClassifier(ordinal=["legs"])
    model.learn_many(pd.DataFrame(animals), labels)
    return Fitted(model.predict_one, model.concept_tree())


def fit_hedgerow(animals: Sequence[Animal], labels: Sequence[str], preset: str) -> Fitted:
    model = Model(Settings(preset=preset, strategy="adt", **TREES_ALONE))
    model.learn(Batch.from_objects(animals, labels))
    view = model.view()
    return Fitted(lambda animal: view.classify_one(animal).classes[0], view.concept_tree())


def fit_id3(animals: Sequence[Animal], labels: Sequence[str], names: Sequence[str]) -> Fitted:
    """Quinlan's ID3, with a branch for each value. The first of `names` wins a tie."""
    majority = Counter(labels).most_common(1)[0][0]
    useful = [name for name in names if len({animal[name] for animal in animals}) > 1]
    if len(set(labels)) == 1 or not useful:
        return Fitted(lambda _: majority, TreeNode("", majority, len(labels)))

    def entropy_left(name: str) -> float:
        sides = Counter(animal[name] for animal in animals)
        cells = Counter(zip((animal[name] for animal in animals), labels, strict=True))
        return round(sum(n * math.log2(sides[value] / n) for (value, _), n in cells.items()), 9)

    best, below = min(useful, key=entropy_left), {}
    for value in {animal[best] for animal in animals}:
        rows = [row for row, animal in enumerate(animals) if animal[best] == value]
        below[value] = fit_id3([animals[r] for r in rows], [labels[r] for r in rows], useful)
    return Fitted(
        lambda animal: below[animal[best]].predict(animal) if animal[best] in below else majority,
        TreeNode("", best, len(labels), children=tuple(one.tree for one in below.values())),
    )


def over_splits(fit: Callable[[Sequence[Animal], Sequence[str]], Fitted]) -> Result:
    zoo, paper = streams.load("zoo"), reference()["adt"]
    animals = list(map(with_legs_counted, zoo.objects))
    table_iii = paper["table_III_object"]
    stranger = with_legs_counted(dict(zip(paper["features"], table_iii["x"], strict=True)))
    figures, right = [], 0
    for seed in range(SPLITS):
        order = np.random.default_rng(seed).permutation(len(animals))
        training, test = sorted(order[:TRAINING_ROWS]), order[TRAINING_ROWS:]
        predict, tree = fit([animals[r] for r in training], [zoo.labels[r] for r in training])
        accuracy = np.mean([predict(animals[row]) == zoo.labels[row] for row in test])
        figures.append((accuracy, inner_nodes(tree), depth(tree)))
        right += predict(stranger) == str(table_iii["class"])
    accuracy, nodes, levels = np.mean(figures, axis=0)
    return Result(accuracy, nodes, levels, right)


def run() -> None:
    paper = reference()["adt"]
    names = paper["features"]
    fits: dict[str, Callable[[Sequence[Animal], Sequence[str]], Fitted]] = {
        "ADTClassifier": fit_adt,
        "strategy=adt, preset=exact": lambda x, y: fit_hedgerow(x, y, "exact"),
        "strategy=adt": lambda x, y: fit_hedgerow(x, y, "default"),
        "ID3, ties to the first feature": lambda x, y: fit_id3(x, y, names),
        "ID3, ties to the last": lambda x, y: fit_id3(x, y, names[::-1]),
    }
    rows = []
    for name, fit in fits.items():
        accuracy, nodes, levels, right = over_splits(fit)
        rows.append([name, f"{100 * accuracy:.1f}", f"{nodes:.1f}", f"{levels:.1f}", right])
    header = ["", "accuracy %", "inner nodes", "depth", "Table III object right"]
    show(f"Zoo, {SPLITS} splits", header, rows)

    zoo, model = streams.load("zoo"), ADTClassifier(ordinal=["legs"])
    for animal, label in zip(zoo.objects, zoo.labels, strict=True):
        model.learn_one(with_legs_counted(animal), label)
    print("\nClass 7, from all the animals:\n")
    print(factored_text(next(one for one in model.concepts() if one.name == "7")))

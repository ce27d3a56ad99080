"""Made-up streams, and a naive recount of a model's rows to hold the core against."""

import random

import numpy as np

from hedgerow.core import NONE
from hedgerow.data.batch import Batch, Column, Labels
from hedgerow.model import Model
from hedgerow.settings import Settings

# Each takes the learner down another road: (classes, settings).
VARIANTS = {
    "default": (4, {}),
    "two classes": (2, {}),
    "exact": (3, {"preset": "exact"}),
    "small window": (3, {"window": 40}),
    "exact in a small window": (2, {"preset": "exact", "window": 25}),
    "forest": (3, {"trees_per_class": 3}),
    "multilabel": (4, {"multilabel": True, "window": 150}),
    "random tests": (3, {"criterion": "listb", "stop": "purity", "max_leaves": 12}),
    "mdl": (3, {"criterion": "listbb", "stop": "mdl", "strategy": "conformal"}),
}


def messy(seed, rows=400, classes=4, multilabel=False):
    """Gaps, noise, an abrupt change, and features, categories and a class that come late."""
    rng, objects, labels = np.random.default_rng(seed), [], []
    for row in range(rows):
        progress = row / rows
        size, shade = round(rng.random(), 2), int(rng.integers(3 + 3 * progress))
        x = {"size": size, "shade": f"s{shade}", "count": int(rng.integers(4))}
        if progress > 0.3:
            x |= {"late": rng.normal(), "tag": f"t{rng.integers(90)}"}
        if rng.random() < 0.2:
            x["flag"] = 1
        known = classes - (progress < 0.2)
        label = (int(size > 0.5) + 2 * (shade % 2) + ("flag" in x) + (progress > 0.7)) % known
        label = int(rng.integers(known)) if rng.random() < 0.03 else label
        objects.append({name: value for name, value in x.items() if rng.random() > 0.04})
        several = [f"c{label}"] * (size > 0.1) + ["big"] * (size > 0.8)
        labels.append(several if multilabel else f"c{label}")
    return objects, labels


def tickets(seed, rows, noise=0.0, rich=False):
    """Messages with two telling words among others; if `rich`, also a time, an id and a number."""
    rng, objects, labels = random.Random(seed), [], []
    telling = {
        "billing": ["refund", "invoice", "charged"],
        "tech": ["crash", "login", "error"],
        "shipping": ["parcel", "courier", "late"],
        "fraud": ["stolen", "stranger", "hacked"],
    }
    common = [
        "please",
        "my",
        "the",
        "today",
        "again",
        "hello",
        "thanks",
        "help",
        "is",
        "why",
        "was",
    ]
    for row in range(rows):
        team = rng.choice(list(telling))
        words = rng.sample(telling[team], 2) + rng.sample(common, 6)
        objects.append({"message": " ".join(rng.sample(words, 8))})
        if rich:
            customer = 4 * rng.randrange(400) + list(telling).index(team)
            at = f"2026-02-{1 + row // 60:02}T{rng.randrange(24):02}:15:00Z"
            objects[-1] |= {"at": at, "customer": f"c{customer}", "amount": rng.randrange(100)}
        labels.append(rng.choice(list(telling)) if rng.random() < noise else team)
    return objects, labels


def variant(name, seed, rows=400):
    """Settings, objects and labels."""
    classes, settings = VARIANTS[name]
    return Settings(**settings), *messy(seed, rows, classes, settings.get("multilabel", False))


def numbered(rows, start=0):
    return [f"id{row}" for row in range(start, start + rows)]


def taught(objects, labels, ids=None, settings=None, **chosen):
    model = Model(settings or Settings(**chosen))
    assert not model.learn(Batch.from_objects(objects, labels, ids)).rejections
    return model


def table(values, labels=None, ids=None):
    """An array of numbers as a batch with the features x0, x1, … and whole numbers for classes."""
    columns = {f"x{i}": Column(column.astype(float)) for i, column in enumerate(values.T)}
    if labels is not None:
        names = [str(code) for code in range(int(labels.max()) + 1)]
        labels = Labels(names, labels.astype(np.int32), np.arange(len(labels) + 1))
    return Batch(len(values), columns, labels, ids)


def fed(batch, **settings):
    model = Model(Settings(**settings))
    assert not model.learn(batch).rejections
    return model


def best(model, batch, **query):
    answers = model.view().classify(batch, **query)
    return np.array(answers.classes)[answers.best]


def holds(condition, x):
    """Whether an object meets a condition, read as its docstring says."""
    value = x.get(condition.feature)
    if value is None or value != value:
        return condition.missing
    return (
        (condition.above is None or value > condition.above)
        and (condition.at_most is None or value <= condition.at_most)
        and (condition.one_of is None or value in condition.one_of)
        and value not in condition.none_of
    )


def inside(region, x):
    return all(holds(condition, x) for condition in region)


def fits(selectors, x):
    return all(
        x[one.feature] in one.values
        or any(low <= x[one.feature] <= high for low, high in one.intervals)
        for one in selectors
        if one.feature in x
    )


def nodes_by_path(nodes):
    """Each node's index, by the turns that lead to it, such as "LR"."""
    found, pending = {}, [("", 0)]
    while pending:
        path, index = pending.pop()
        found[path] = index
        if (left := int(nodes["left"][index])) != NONE:
            pending += [(path + "L", left), (path + "R", left + 1)]
    return found


def splits_by_path(frozen, tree):
    """Each node's test as plain data; None at a leaf."""
    nodes, subsets, _ = frozen.tree(tree)

    def split(node, words):
        subset = int.from_bytes(words.tobytes(), "little") if node["nominal"] else None
        return int(node["feature"]), float(node["threshold"]), subset, bool(node["missing_left"])

    return {
        path: None if nodes["left"][index] == NONE else split(nodes[index], subsets[index])
        for path, index in nodes_by_path(nodes).items()
    }


def owned_trees(frozen):
    """Each tree's class, and the tree."""
    return [(c, tree) for c in range(len(frozen.class_names)) for tree in frozen.trees_of(c)]


def path_of(splits, row):
    """The turns that a row of codes takes through a tree's tests, which are given by path."""
    path = ""
    while splits[path]:
        feature, threshold, subset, left = splits[path]
        if (value := row[feature]) == value:
            left = value <= threshold if subset is None else subset >> int(value) & 1
        path += "L" if left else "R"
    return path


def audit(model):
    """Check every count that the core relies on against the window's rows."""
    frozen = model.view().frozen
    slots, serials = frozen.live_rows()
    values, words = frozen.rows_at(slots.tolist())
    labels = [int.from_bytes(row.tobytes(), "little") for row in words]
    assert len(slots) == frozen.window_rows <= model.settings.window
    for label, about in enumerate(frozen.classes):
        assert about["rows"] == sum(its >> label & 1 for its in labels)
    for owner, tree in owned_trees(frozen):
        nodes, splits = frozen.tree(tree)[0], splits_by_path(frozen, tree)
        counted = sorted(set(range(len(slots))) - set(frozen.dropped(tree)[0].tolist()))
        paths = {row: path_of(splits, values[row].tolist()) for row in counted}
        for path, index in nodes_by_path(nodes).items():
            node, rows = nodes[index], [row for row in counted if paths[row].startswith(path)]
            assert rows or not path, "a branch has no rows"
            assert len(path) <= model.settings.max_depth
            assert node["rows"] == len(rows)
            assert node["members"] == sum(labels[row] >> owner & 1 for row in rows)
            if not splits[path]:
                fresh = [row for row in rows if serials[row] >= node["born"]]
                assert node["fresh_rows"] == len(fresh)
                assert node["fresh_members"] == sum(labels[row] >> owner & 1 for row in fresh)

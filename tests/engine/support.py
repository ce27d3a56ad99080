"""Made-up streams, and a naive recount of a model's arrays to hold the kernels against."""

import numpy as np

from hedgerow.batch import Batch, Column, Labels
from hedgerow.layout import DROPPED, NEXT, NONE, PREVIOUS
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


def nodes_by_path(forest, tree):
    """Each node's index, by the turns that lead to it, such as "LR"."""
    found, pending = {}, [("", int(forest.trees["root"][tree]))]
    while pending:
        path, index = pending.pop()
        assert 0 <= index < len(forest.nodes)
        assert len(path) <= forest.head["max_depth"][0]
        found[path] = index
        if (left := int(forest.nodes["left"][index])) != NONE:
            pending += [(path + "L", left), (path + "R", left + 1)]
    return found


def split_at(forest, index):
    """A node's test as plain data; None at a leaf."""
    node = forest.nodes[index]
    if node["left"] == NONE:
        return None
    subset = int.from_bytes(forest.subsets[index].tobytes(), "little") if node["nominal"] else None
    return int(node["feature"]), float(node["threshold"]), subset, bool(node["missing_left"])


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
    """Check every count, link and index that a kernel relies on against the window's rows."""
    forest, window = model.learner.state[:2]
    head = forest.head[0]
    live = np.flatnonzero(window.rows["alive"][: head["end"]]).tolist()
    assert len(live) == head["rows"] <= head["row_limit"]
    labels = {slot: int.from_bytes(window.labels[slot].tobytes(), "little") for slot in live}
    for label in range(head["classes"]):
        assert forest.classes["rows"][label] == sum(its >> label & 1 for its in labels.values())
    used = []
    for tree in range(head["trees"]):
        places = nodes_by_path(forest, tree)
        splits = {path: split_at(forest, index) for path, index in places.items()}
        counted = [slot for slot in live if window.links[tree, slot, PREVIOUS] != DROPPED]
        paths = {slot: path_of(splits, window.values[slot].tolist()) for slot in counted}
        owner = int(forest.trees["owner"][tree])
        for path, index in places.items():
            node, slots = forest.nodes[index], [s for s in counted if paths[s].startswith(path)]
            assert slots or not path, "a branch has no rows"
            assert node["rows"] == len(slots)
            assert node["members"] == sum(labels[slot] >> owner & 1 for slot in slots)
            if not splits[path]:
                assert sorted(_linked(window.links[tree], int(node["first_row"]))) == slots
                fresh = [slot for slot in slots if window.rows["serial"][slot] >= node["born"]]
                assert node["fresh_rows"] == len(fresh)
                assert node["fresh_members"] == sum(labels[slot] >> owner & 1 for slot in fresh)
        used += places.values()
    assert len(set(used)) == len(used), "two trees share a node"
    assert len(used) + head["trees"] + head["free_nodes"] == len(forest.nodes), "nodes leak"


def _linked(links, slot):
    previous = NONE
    while slot != NONE:
        assert links[slot, PREVIOUS] == previous
        yield slot
        previous, slot = slot, int(links[slot, NEXT])

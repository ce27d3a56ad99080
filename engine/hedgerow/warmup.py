"""Compile the kernels ahead of their first use, or load them from the cache."""

from hedgerow import snapshot
from hedgerow.batch import Batch
from hedgerow.concepts import concept_tree
from hedgerow.jit import CACHE
from hedgerow.model import Model


def is_compiled() -> bool:
    return any(CACHE.glob("learning.advance-*.nbi"))


def warm_up() -> None:
    """Run every kernel that a server needs, on a model of a few rows."""
    rows = range(16)
    objects = [{"size": float(row), "shade": "dark"} for row in rows]
    batch = Batch.from_objects(objects, [row // 8 for row in rows], [str(row) for row in rows])
    model = Model()
    model.learn(batch)
    view = snapshot.loads(snapshot.dumps(model)).view()
    view.classify_one(objects[0], strategy="adt", explain=True)
    concept_tree.warm_up()

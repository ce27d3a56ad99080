"""`make checked` runs this too, to show that its build does stop at a wild index."""

import subprocess
import sys

WILD = """
import numpy as np
from hedgerow.core import DTYPES, restore
from hedgerow.model import Model
from hedgerow.snapshot.schema import read_schema
model, nodes = Model(), np.zeros(3, DTYPES["node"])
nodes["left"], nodes["feature"] = [1, -1, -1], 1
head = {"features": ["only"], "categories": [], "pooled": [], "declared": {}, "classes": ["a"]}
restore.schema(model, read_schema(head))
restore.tree(model, nodes, np.zeros((0, 1)), [], [])
model.predict_one({})
"""


def test_a_test_of_a_feature_that_is_not_there_stops_the_process():
    done = subprocess.run([sys.executable, "-c", WILD], capture_output=True, text=True)
    assert "heap-buffer-overflow" in done.stderr

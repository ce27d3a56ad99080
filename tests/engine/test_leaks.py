"""A model that is dropped gives back all its memory, with every voice and derived feature in it."""

import ctypes
import gc

import numpy as np
import pytest

from hedgerow.data.batch import Batch
from hedgerow.model import Model
from hedgerow.reports import Update
from hedgerow.settings import Settings
from tests.engine.support import numbered, tickets

LIBC = ctypes.CDLL(None)
ROUNDS = 20


class Usage(ctypes.Structure):
    _fields_ = (("counts", ctypes.c_size_t * 10),)


def allocated():
    gc.collect()
    LIBC.mallinfo2.restype = Usage
    *_, mapped, _, _, in_heap, _, _ = LIBC.mallinfo2().counts
    return mapped + in_heap


@pytest.mark.skipif(not hasattr(LIBC, "mallinfo2"), reason="only glibc counts allocated bytes")
def test_models_and_their_views_leave_nothing_behind():
    random = np.random.default_rng(0)
    objects = [
        one | {"at": 1.8e9 + 60 * row, "card": f"c{row % 9}", "size": row, "v": random.random(8)}
        for row, one in enumerate(tickets(0, 200)[0])
    ]
    batch = Batch.from_objects(objects, tickets(0, 200)[1], numbered(200))

    def use():
        model = Model(Settings(entity="card"), {"at": "time", "v": "vector"})
        model.learn(batch)
        model.view().classify_one(objects[0], explain=True)
        model.forget(["id3"])
        model.update(Update(ban=["size"]))
        Model.from_bytes(model.view().to_bytes()).view()

    def growth():
        before = allocated()
        for _ in range(ROUNDS):
            use()
        return (allocated() - before) / ROUNDS

    # Caches fill at first, and other threads may allocate. A leak shows every time.
    assert any(growth() < 1000 for _ in range(4))

"""Access to the public streams and the papers' verified values, where the machine has them."""

import functools
import json

import pytest

from benchmarks import streams


def _require_data():
    if not streams.DATA.is_dir():
        pytest.skip("the public data streams are absent; HEDGEROW_DATA names their folder")


@functools.cache
def stream(name):
    _require_data()
    return streams.load(name)


@functools.cache
def oracles():
    _require_data()
    return json.loads((streams.DATA.parent / "oracles.json").read_text())

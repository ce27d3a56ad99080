"""Timing in which the sides of a comparison take turns, so that they meet the same noise."""

import gc
import itertools
import time
from collections.abc import Callable, Mapping
from typing import Any

from benchmarks import streams

ROUNDS, ENOUGH_SECONDS = 7, 2.0


Prepare = Callable[[], Callable[[], object]]  # gives the work to time, and is not timed itself


def fastest(sides: Mapping[str, Prepare], enough: float = ENOUGH_SECONDS) -> dict[str, float]:
    """The seconds of each side's best round. A slow side gets fewer rounds."""
    rounds: dict[str, list[float]] = {name: [] for name in sides}
    for _, name in itertools.product(range(ROUNDS), sides):
        if sum(rounds[name]) < enough:
            work = sides[name]()
            gc.collect()
            start = time.perf_counter()
            work()
            rounds[name].append(time.perf_counter() - start)
    return {name: min(seconds) for name, seconds in rounds.items()}


def one_by_one(make: Callable[[], Any], stream: streams.Stream) -> Prepare:
    def work() -> None:
        model = make()
        for one, label in zip(stream.objects, stream.labels, strict=True):
            model.predict_one(one)
            model.learn_one(one, label)

    return lambda: work

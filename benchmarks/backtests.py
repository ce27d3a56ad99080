"""Hedgerow on a whole stream, as `hedgerow evaluate` runs it."""

import time
from typing import Any

from hedgerow.data.batch import Batch
from hedgerow.evaluate import Backtest, Report
from hedgerow.settings import Settings


def backtest(batch: Batch, delay: int = 0, **settings: Any) -> Report:
    run = Backtest(Settings(**settings), delay, clock=time.perf_counter)
    if rejections := run.feed(batch):
        raise ValueError(f"the stream has a bad row: {rejections[0]}")
    return run.finish()


def percent(share: float) -> str:
    return f"{100 * share:.1f}"

"""Hedgerow on a whole stream, as `hedgerow evaluate` runs it."""

import time
from collections.abc import Mapping
from typing import Any

from hedgerow.data.batch import Batch
from hedgerow.evaluate import Backtest, Report
from hedgerow.settings import Settings


def backtest(
    batch: Batch,
    delay: int = 0,
    declared: Mapping[str, str] | None = None,
    test: Batch | None = None,
    **settings: Any,
) -> Report:
    run = Backtest(Settings(**settings), delay, declared=declared, clock=time.perf_counter)
    if rejections := [*run.feed(batch), *(run.test(test) if test else ())]:
        raise ValueError(f"the stream has a bad row: {rejections[0]}")
    return run.finish()


def percent(share: float) -> str:
    return f"{100 * share:.1f}"

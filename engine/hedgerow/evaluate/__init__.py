"""Backtests: classify each row of a stream, learn it later, and report how that went."""

from hedgerow.evaluate.backtest import Backtest
from hedgerow.evaluate.report import Report

__all__ = ["Backtest", "Report"]

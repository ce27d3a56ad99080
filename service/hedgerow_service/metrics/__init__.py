"""Prometheus metrics: what one server process did, and the state of the models that it holds."""

from hedgerow_service.metrics.process import Metrics

__all__ = ["Metrics"]

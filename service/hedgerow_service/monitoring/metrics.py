"""What belongs to one server process, and so may be summed over servers and workers."""

import itertools
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from hedgerow_service.host.results import Figures
from hedgerow_service.monitoring.model_metrics import Peaks, model_metrics

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)


class Metrics:
    """Collects timings as they happen. Everything else is read when Prometheus asks."""

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._peaks = Peaks()
        ProcessCollector(namespace="hedgerow", registry=registry)
        self._rpcs = Counter(
            "hedgerow_rpcs",
            "Calls, and requests on streams.",
            ["method", "code"],
            registry=registry,
        )
        self._rpc_seconds = Histogram(
            "hedgerow_rpc_duration_seconds",
            "Time to answer a call, or one request on a stream.",
            ["method"],
            buckets=_BUCKETS,
            registry=registry,
        )
        self._rpc_series: dict[tuple[str, str], tuple[Counter, Histogram]] = {}
        self._store_errors = Counter(
            "hedgerow_store_errors", "Failed calls to the store.", ["operation"], registry=registry
        )
        self._store_seconds = Histogram(
            "hedgerow_store_duration_seconds",
            "Time for a call to the store.",
            ["operation"],
            buckets=_BUCKETS,
            registry=registry,
        )

    def observe_rpc(self, method: str, code: str, seconds: float) -> None:
        """Note a unary call or one request of a stream, as in `("Learn", "OK", 0.002)`."""
        # Finding a series by its labels costs more than updating it.
        if (series := self._rpc_series.get((method, code))) is None:
            series = self._rpcs.labels(method, code), self._rpc_seconds.labels(method)
            self._rpc_series[method, code] = series
        series[0].inc()
        series[1].observe(seconds)

    def observe_store(self, operation: str, seconds: float, ok: bool) -> None:
        self._store_seconds.labels(operation).observe(seconds)
        self._store_errors.labels(operation).inc(not ok)

    def collect(self, figures: Figures) -> Iterator[Metric]:
        """Call it on the event loop, and read the result in any thread."""
        return itertools.chain(self._own(figures), model_metrics(figures.models, self._peaks))

    def _own(self, figures: Figures) -> Iterator[Metric]:
        for family in self._registry.collect():
            family.samples = [s for s in family.samples if not s.name.endswith("_created")]
            yield family
        for name, meaning, value in (
            ("store_up", "1 if the store answered when last asked.", figures.store_up),
            ("store_full", "1 if the store has no room for writes.", figures.health.store_full),
            ("loaded_models", "Models in memory.", len(figures.models)),
            ("memory_bytes", "Memory that the loaded models take.", figures.memory_bytes),
            ("memory_budget_bytes", "Idle models are unloaded above this.", figures.memory_budget),
        ):
            yield GaugeMetricFamily(f"hedgerow_{name}", meaning, value)
        happenings = CounterMetricFamily(
            "hedgerow_host_events", "Loads, checkpoints, reloads and the like.", labels=["event"]
        )
        for event, count in figures.counts.items():
            happenings.add_metric([event], count)
        yield happenings
        yield from _troubles(figures)


def _troubles(figures: Figures) -> Iterator[Metric]:
    kinds = {model.name: "" for model in figures.models}
    kinds |= {name: trouble.kind for name, trouble in figures.health.troubles.items()}
    stuck = GaugeMetricFamily(
        "hedgerow_model_stuck", "1 if it cannot be loaded or applied here.", labels=["model"]
    )
    lost = GaugeMetricFamily("hedgerow_model_lost", "1 if the store lost it.", labels=["model"])
    for name, kind in kinds.items():
        stuck.add_metric([name], kind not in ("", "lost"))
        lost.add_metric([name], kind == "lost")
    yield from (stuck, lost)

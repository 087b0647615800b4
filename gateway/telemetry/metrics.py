"""Prometheus metrics. Every label's value comes from the policy or from the code, and none from a caller."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from gateway.telemetry.events import Call, Event, HttpRequest, Send
from gateway.telemetry.readings import Reading
from gateway.telemetry.shared_counts import SHARED_FOLDER

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


class Metrics:
    content_type = CONTENT_TYPE_PLAIN_0_0_4

    def __init__(self) -> None:
        own = CollectorRegistry()
        counter = partial(Counter, namespace="govsite", registry=own)
        histogram = partial(Histogram, namespace="govsite", registry=own, buckets=_BUCKETS)
        self._calls = counter("calls", "Agents' calls.", ["agent", "tool", "verdict", "reason"])
        self._call_seconds = histogram("call_seconds", "Time to decide, send and log a call.", ["tool"])
        self._sends = counter("sends", "Requests to servers.", ["server", "tool", "status"])
        self._send_seconds = histogram("send_seconds", "Time spent waiting for a server.", ["server"])
        self._requests = counter("http_requests", "HTTP requests.", ["entrance", "status"])
        self._counts: Collector = own
        if SHARED_FOLDER in os.environ:
            self._counts = MultiProcessCollector(None)  # type: ignore[no-untyped-call]

    def observe(self, event: Event) -> Callable[[float], None]:
        return partial(self._count, event)

    def page(self, readings: Iterable[Reading]) -> bytes:
        """The counts of all workers, and the readings. It reads files, so keep it off the event loop."""
        return generate_latest(_Page(self._counts, readings))

    def _count(self, event: Event, seconds: float) -> None:
        match event:
            case Call():
                self._calls.labels(event.agent, event.tool, event.verdict, event.reason).inc()
                self._call_seconds.labels(event.tool).observe(seconds)
            case Send():
                self._sends.labels(event.server, event.tool, event.status).inc()
                self._send_seconds.labels(event.server).observe(seconds)
            case HttpRequest():
                self._requests.labels(event.entrance, event.status).inc()


class _Page(Collector):
    def __init__(self, counts: Collector, readings: Iterable[Reading]) -> None:
        self._counts = counts
        self._readings = readings

    def collect(self) -> Iterator[Metric]:
        for metric in self._counts.collect():
            # Several workers have no such samples, and the page must not depend on their number.
            metric.samples = [sample for sample in metric.samples if not sample.name.endswith("_created")]
            yield metric
        for reading in self._readings:
            gauge = GaugeMetricFamily(f"govsite_{reading.name}", reading.meaning, labels=reading.labels)
            for labels, value in reading.values.items():
                gauge.add_metric(labels, value)
            yield gauge

"""What the server tells Prometheus."""

from __future__ import annotations

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        self.requests = Counter(
            "conrod_requests",
            "Inference requests, by HTTP status",
            ["model", "status"],
            registry=registry,
        )
        self.seconds = Histogram(
            "conrod_request_seconds",
            "From a request's arrival to its result",
            ["model"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.company = Histogram(
            "conrod_batch_requests",
            "For each result, how many requests shared its run",
            ["model"],
            buckets=(1, 2, 4, 8, 16, 32, 64, 128),
            registry=registry,
        )
        self.pending = Gauge(
            "conrod_pending_requests", "Requests that wait or run", ["model"], registry=registry
        )
        self.replicas = Gauge("conrod_replicas", "Replicas that run", ["model"], registry=registry)

"""The Prometheus metrics of one service."""

from prometheus_client import CollectorRegistry, Gauge, Histogram, ProcessCollector, generate_latest

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.request = self._histogram(
            "request_seconds", "Time to answer a request.", ["method", "route", "status"], _SECONDS
        )
        self.stage = self._histogram(
            "stage_seconds", "Time that a stage takes over one batch.", ["stage"], _SECONDS
        )
        self.batch_size = self._histogram(
            "batch_size",
            "Requests that a stage takes at once.",
            ["stage"],
            (1, 2, 4, 8, 16, 32, 64),
        )
        self.queue_depth = self._gauge("queue_depth", "Requests waiting for a stage.", ["stage"])
        self.in_flight = self._gauge(
            "requests_in_flight", "Requests accepted and not answered.", []
        )
        self._of_gallery = CollectorRegistry()
        self.gallery_size = Gauge(
            "trispectra_gallery_size",
            "Sightings or identities held.",
            ["of"],
            registry=self._of_gallery,
        )

    def as_text(self, *, gallery_size: bool) -> bytes:
        sizes = generate_latest(self._of_gallery) if gallery_size else b""
        return generate_latest(self.registry) + sizes

    def _histogram(
        self, name: str, text: str, labels: list[str], buckets: tuple[float, ...]
    ) -> Histogram:
        return Histogram(name, text, labels, "trispectra", registry=self.registry, buckets=buckets)

    def _gauge(self, name: str, text: str, labels: list[str]) -> Gauge:
        return Gauge(name, text, labels, "trispectra", registry=self.registry)

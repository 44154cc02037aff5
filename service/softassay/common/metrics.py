"""Prometheus measures that are counted as things happen. health/metrics.py adds those that are read at a scrape."""

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

STORE_DELAY = Histogram(
    "softassay_store_delay_seconds",
    "From a frame's closing to the commit of its estimates",
    buckets=[round(0.01 * 1.2**power, 4) for power in range(40)],
    registry=REGISTRY,
)

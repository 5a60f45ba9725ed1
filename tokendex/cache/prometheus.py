"""A cache's `stats` as Prometheus metrics."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tokendex.cache.index_cache import IndexCache, default_cache

if TYPE_CHECKING:
    from prometheus_client import Metric

_COUNTERS = {
    "misses": ("misses", "Look-ups that compiled an index."),
    "failed_compiles": ("failed_compiles", "Compiles that ended in an error."),
    "compile_seconds": ("seconds_compiling", "Time spent in compiles, failed ones included."),
    "saved_seconds": ("seconds_saved", "Time that the disk hits and the shared hits once took to compile."),
    "evictions": ("evictions", "Files removed from the directory to keep it within max_size."),
    "store_faults": ("store_faults", "Failed reads and writes of the directory and of the shared store."),
}


class PrometheusCollector:
    """A collector for `prometheus_client`'s `REGISTRY.register`. By default, that of the default cache."""

    def __init__(self, cache: IndexCache | None = None) -> None:
        self._cache = cache

    def collect(self) -> Iterator[Metric]:
        """The counters of this process, each named `tokendex_cache_*_total`."""
        from prometheus_client.core import CounterMetricFamily

        stats = (self._cache or default_cache()).stats
        hits = CounterMetricFamily("tokendex_cache_hits", "Look-ups that compiled nothing.", labels=["tier"])
        for tier in "memory", "disk", "shared":
            hits.add_metric([tier], getattr(stats, f"{tier}_hits"))
        yield hits
        for name, (attribute, meaning) in _COUNTERS.items():
            yield CounterMetricFamily(f"tokendex_cache_{name}", meaning, getattr(stats, attribute))

"""Our counters on a server's own /metrics.

They rise in its schedulers, workers and front ends, and only a front end is scraped. So each process keeps
them in a file of its own, as `prometheus_client` does for several processes, and a scrape adds the files up.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

from tokendex.cache import PrometheusCollector
from tokendex.concurrency import PerProcess
from tokendex.errors import UsageError

Name: TypeAlias = Literal["refusals", "cut_answers", "drafted_tokens", "kept_tokens"]

_MEANINGS: dict[Name, str] = {
    "refusals": "Requests that were refused for their constraint or their tools.",
    "cut_answers": "Constrained answers that ended with the reason length.",
    "drafted_tokens": "Tokens that were drafted for the model to check.",
    "kept_tokens": "Drafted tokens that the model kept.",
}
_SERVERS_FOLDER, _OUR_FOLDER = "PROMETHEUS_MULTIPROC_DIR", "_TOKENDEX_METRICS_DIR"


def count(name: Name, n: int = 1) -> None:
    """From any process of a server. Where it has no /metrics, this does nothing."""
    if not _counters.is_replica:
        _counters.write(f"tokendex_{name}", _MEANINGS[name], n, adds=True)


@contextlib.contextmanager
def counting_refusals() -> Iterator[None]:
    """Around a front end's check of a request."""
    try:
        yield
    except UsageError:
        count("refusals")
        raise


def count_look_ups() -> None:
    """Bring the counters of this process's cache up to date."""
    for metric in PrometheusCollector().collect():
        for sample in metric.samples:
            _counters.write(metric.name, metric.documentation, sample.value, *sample.labels.items())


def count_servers_hit() -> None:
    """For a server that keeps grammars itself, so that a repeated request never reaches our cache."""
    hits = next(PrometheusCollector().collect())
    if not _counters.is_replica:
        _counters.write(hits.name, hits.documentation, 1, ("tier", "server"), adds=True)


def start_counting(is_replica: bool = False) -> None:
    """Show each counter from the start. A replica repeats another rank's requests, so it counts none."""
    _counters.is_replica = is_replica
    for name in _MEANINGS:
        count(name, 0)
    count_look_ups()


@functools.cache
def serve_from_registry() -> None:
    """For a server that may show only its front end's registry. Call it before other processes start."""
    from prometheus_client import REGISTRY
    from prometheus_client.multiprocess import MultiProcessCollector

    if _SERVERS_FOLDER in os.environ:
        return
    with contextlib.suppress(OSError):
        if not os.path.isdir(os.environ.get(_OUR_FOLDER, "")):
            os.environ[_OUR_FOLDER] = folder = tempfile.mkdtemp(prefix="tokendex-metrics-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
        MultiProcessCollector(REGISTRY, os.environ[_OUR_FOLDER])  # type: ignore[no-untyped-call]


class _Counters(PerProcess):
    is_replica = False

    def _start(self) -> None:
        self._lock = threading.Lock()
        self._files: dict[str, Any] = {}  # By the folder, which a server may choose after it has loaded us.

    def write(
        self, metric: str, meaning: str, value: float, *labels: tuple[str, str], adds: bool = False
    ) -> None:
        if not (folder := os.environ.get(_SERVERS_FOLDER) or os.environ.get(_OUR_FOLDER)):
            return
        key = _key(metric, meaning, labels)
        with self._lock, contextlib.suppress(OSError):  # A counter fails no request.
            file = self._files.get(folder) or self._files.setdefault(folder, _new_file(folder))
            file.write_value(key, value + (file.read_value(key)[0] if adds else 0), 0)


def _new_file(folder: str) -> Any:
    from prometheus_client.mmap_dict import MmapedDict

    # A later process may get this one's id, and the counts of both must stay.
    path = os.path.join(folder, f"counter_tokendex-{os.urandom(6).hex()}.db")
    return MmapedDict(path)  # type: ignore[no-untyped-call]


@functools.cache
def _key(metric: str, meaning: str, labels: tuple[tuple[str, str], ...]) -> str:
    from prometheus_client.mmap_dict import mmap_key

    return mmap_key(metric, f"{metric}_total", [*dict(labels)], [*dict(labels).values()], meaning)


_counters = _Counters()

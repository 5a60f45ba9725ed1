"""The counters, as a scrape of a server with several processes shows them."""

import os
import subprocess
import sys

from prometheus_client import CollectorRegistry
from prometheus_client.multiprocess import MultiProcessCollector

from tokendex import Vocabulary, default_cache, get_index
from tokendex.servers import metrics

FRONT_END = """
import os
from prometheus_client import REGISTRY
from tokendex.servers import metrics

metrics.serve_from_registry()
metrics.count("refusals")
if not os.fork():
    metrics.count("refusals", 2)
    os._exit(0)
os.wait()
print(REGISTRY.get_sample_value("tokendex_refusals_total"))
"""


def scraper(monkeypatch, folder):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(folder))
    MultiProcessCollector(registry := CollectorRegistry())
    return lambda name, **labels: registry.get_sample_value(f"tokendex_{name}_total", labels)


def test_the_servers_own_collector_shows_each_counter_from_the_start(monkeypatch, tmp_path):
    scrape = scraper(monkeypatch, tmp_path)
    metrics.start_counting()
    metrics.count("drafted_tokens", 5)
    metrics.count("drafted_tokens")
    names = "drafted_tokens", "kept_tokens", "refusals", "cut_answers"
    assert [*map(scrape, names)] == [6, 0, 0, 0]


def test_the_caches_counters_are_its_stats(monkeypatch, tmp_path):
    scrape = scraper(monkeypatch, tmp_path)
    for _ in range(3):
        get_index("a+", Vocabulary([b"a", b"<metrics>"], [1]))
        metrics.count_look_ups()
    stats = default_cache().stats
    assert scrape("cache_misses") == stats.misses > 0
    assert scrape("cache_hits", tier="memory") == stats.memory_hits > 1


def test_a_rank_that_repeats_another_counts_no_request_again(monkeypatch, tmp_path):
    scrape = scraper(monkeypatch, tmp_path)
    for is_replica in True, False:
        metrics.start_counting(is_replica)
        metrics.count("cut_answers")
    assert scrape("cut_answers") == 1


def test_a_folder_that_is_gone_fails_no_request(monkeypatch, tmp_path):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path / "gone"))
    metrics.count("refusals")
    assert not (tmp_path / "gone").exists()


def test_a_front_ends_own_registry_adds_up_its_children_and_leaves_no_file(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-c", FRONT_END], env=environment, text=True) == "3.0\n"
    assert not list(tmp_path.iterdir())

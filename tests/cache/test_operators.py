"""What a server needs: the counts, their metrics, and look-ups that can be awaited."""

import asyncio
import dataclasses
import pickle
import threading

import pytest
from prometheus_client import CollectorRegistry

import tokendex
from tests.cache.support import NOTE, PHONE, TOY, entry_files, flip_a_bit
from tokendex import IndexCache, PatternError
from tokendex.cache import PrometheusCollector, index_cache, read_totals


@pytest.fixture
def used(folder):
    """A cache that has met a damaged file, a bad pattern and its bound."""
    IndexCache(folder).get_index(PHONE, TOY)
    flip_a_bit(entry_files(folder)[0])
    cache = IndexCache(folder, max_size="40KiB")
    for pattern in PHONE, PHONE, *(f"a{{{count}}}" for count in range(60)):
        cache.get_index(pattern, TOY)
    with pytest.raises(PatternError):
        cache.get_index("(", TOY)
    return cache


def test_failed_compiles_compile_time_evictions_and_faults_are_counted(used, folder):
    for stats in used.stats, pickle.loads(pickle.dumps(used.stats)), read_totals(used._tiers.disk.store):
        assert (stats.failed_compiles, stats.evictions) == (1, 61 - len(entry_files(folder)))
        assert stats.evictions > 0 and stats.store_faults > 0 and stats.seconds_compiling > 0


def test_stats_are_a_plain_dataclass(used):
    changed = dataclasses.replace(used.stats, misses=0)
    assert dataclasses.asdict(changed) == vars(used.stats) | {"misses": 0} and changed.evictions
    assert used.stats != dataclasses.replace(used.stats, evictions=0)


def test_prometheus_gets_every_count(used):
    registry = CollectorRegistry(auto_describe=True)
    registry.register(PrometheusCollector(used))
    assert registry.get_sample_value("tokendex_cache_hits_total", {"tier": "memory"}) == 1
    samples = [sample.value for metric in registry.collect() for sample in metric.samples]
    assert sorted(samples) == sorted(vars(used.stats).values())


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("get_index", PHONE),
        ("get_json_index", NOTE),
        ("get_grammar_index", 'root ::= "a"'),
        ("get_structure_index", {"type": "structural_tag", "format": {"type": "const_string", "value": "a"}}),
    ],
)
def test_each_kind_of_index_can_be_awaited(folder, name, source):
    for owner in tokendex, IndexCache(folder):
        assert asyncio.run(getattr(owner, f"a{name}")(source, TOY)) is getattr(owner, name)(source, TOY)
    assert pickle.loads(pickle.dumps(function := getattr(tokendex, f"a{name}"))) is function


@pytest.mark.parametrize(("crowd", "keys"), [(40, 40), (300, 1)])
def test_compiles_and_their_waiters_hold_up_neither_the_loop_nor_a_hit(folder, monkeypatch, crowd, keys):
    cache, real, release = IndexCache(folder), index_cache.compile_source, threading.Event()
    known = cache.get_index(PHONE, TOY)
    monkeypatch.setattr(index_cache, "compile_source", lambda *args: release.wait(60) and real(*args))

    async def serve():
        cold = [asyncio.create_task(cache.aget_index(f"a{{{n % keys}}}", TOY)) for n in range(crowd)]
        await asyncio.sleep(0)
        assert await cache.aget_index(PHONE, TOY) is known
        assert await asyncio.to_thread(len, cold) == crowd
        assert not any(task.done() for task in cold)
        release.set()
        await asyncio.gather(*cold)
        assert cache.stats.misses == 1 + keys
        with pytest.raises(PatternError):
            await cache.aget_index("(", TOY)

    asyncio.run(serve())

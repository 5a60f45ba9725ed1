"""pytest-benchmark on 131,072 tokens: `pytest benchmarks`."""

import numpy as np
import pytest
from inputs import WARM_UP, encode, read_lines, tekken

from tokendex import IndexCache, Vocabulary, compile_index

CASES = {line.name: (line.source, list(map(encode, line.texts))) for line in read_lines(kind="regex")}
each_case = pytest.mark.parametrize(("regex", "samples"), CASES.values(), ids=CASES)


@pytest.fixture(scope="module")
def vocabulary():
    vocabulary = Vocabulary.from_tokenizer(tekken())
    compile_index(WARM_UP, vocabulary)
    return vocabulary


@pytest.fixture
def mask(vocabulary):
    return np.zeros(len(vocabulary) // 32, np.int32)


def to_first_mask(benchmark, get_index, regex, samples, vocabulary, mask):
    def run():
        index = get_index(regex, vocabulary)
        index.fill_bitmask(index.initial_state, mask)

    benchmark(run)
    assert all(mask[tokens[0] >> 5] >> (tokens[0] & 31) & 1 for tokens in samples)


@each_case
@pytest.mark.benchmark(group="compile")
def test_compile(benchmark, regex, samples, vocabulary, mask):
    to_first_mask(benchmark, compile_index, regex, samples, vocabulary, mask)


@each_case
@pytest.mark.benchmark(group="disk hit")
def test_disk_hit(benchmark, regex, samples, vocabulary, mask, tmp_path):
    IndexCache(tmp_path).get_index(regex, vocabulary)
    cache = IndexCache(tmp_path, max_memory=0)
    to_first_mask(benchmark, cache.get_index, regex, samples, vocabulary, mask)
    assert cache.stats.disk_hits == cache.stats.hits > cache.stats.misses == 0


@each_case
@pytest.mark.benchmark(group="memory hit")
def test_memory_hit(benchmark, regex, samples, vocabulary, mask, tmp_path):
    cache = IndexCache(tmp_path)
    cache.get_index(regex, vocabulary)
    to_first_mask(benchmark, cache.get_index, regex, samples, vocabulary, mask)
    assert cache.stats.memory_hits == cache.stats.hits > 0


@each_case
@pytest.mark.benchmark(group="walk")
def test_walk(benchmark, regex, samples, vocabulary, mask):
    """Each round walks the first sample on an index that has not met it."""

    def walk(matcher):
        for token in samples[0]:
            matcher.fill_bitmask(mask)
            assert matcher.advance(token)
        return matcher.is_accepting()

    assert benchmark.pedantic(
        walk, setup=lambda: ((compile_index(regex, vocabulary).matcher(),), {}), rounds=20
    )

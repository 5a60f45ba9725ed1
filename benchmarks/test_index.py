"""pytest-benchmark on 131,072 tokens: `pytest benchmarks`."""

import itertools

import numpy as np
import pytest
from inputs import WARM_UP, tekken, workload

from tokendex import IndexCache, Vocabulary, compile_index

CASES = workload()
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
@pytest.mark.benchmark(group="step")
def test_step(benchmark, regex, samples, vocabulary, mask):
    """Each call is one step of the first sample, round and round."""
    index, steps = compile_index(regex, vocabulary), []
    state = index.initial_state
    for token in samples[0]:
        steps.append((state, token))
        state = index.next_state(state, token)
    assert index.is_accepting(state)
    cycle = itertools.cycle(steps)

    def step():
        state, token = next(cycle)
        index.fill_bitmask(state, mask)
        return index.next_state(state, token)

    assert benchmark(step) is not None

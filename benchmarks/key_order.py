"""What `key_order="any"` costs: whole requests in any order, over the same in the schema's order.

It takes a file of JSON lines in MaskBench's form, each a "schema" with "tests" of {"valid", "data"}.
Exits with 1 if a ratio is over its target.
"""

import argparse
import contextlib
import itertools
import json
import statistics
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from inputs import WARM_UP, encode, read_lines, tekken

from tokendex import IndexCache, TokendexError, Vocabulary

TARGET = 2


def record(count):
    """An object of so many optional keys, and a text with eight of them."""
    keys = [f"field_{number}" for number in range(count)]
    schema = {"type": "object", "properties": {key: {"type": "string"} for key in keys}}
    return json.dumps(schema), json.dumps(dict.fromkeys(keys[:: count // 8], "a few words"))


def serve(requests, directory, key_order):
    """The seconds of each request that is served, and of its steps alone."""
    warnings.simplefilter("ignore")
    cache, vocabulary, times = IndexCache(directory), Vocabulary.from_tokenizer(tekken()), {}
    cache.get_index(WARM_UP, vocabulary)
    cache.get_json_index({}, vocabulary)
    row = np.empty(tekken().n_words // 32, np.int32)
    for number, (schema, text) in enumerate(requests):
        tokens, start = encode(text), time.perf_counter()
        with contextlib.suppress(TokendexError):
            matcher = cache.get_json_index(schema, vocabulary, key_order=key_order).matcher()
            ready = time.perf_counter()
            if all(matcher.fill_bitmask(row) or matcher.advance(token) for token in tokens):
                times[number] = time.perf_counter() - start, time.perf_counter() - ready
    return times


def miss_and_hit(requests, key_order):
    """Each in a new process."""
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as directory, pool:
        return [pool.submit(serve, requests, directory, key_order).result() for _ in range(2)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--count", type=int, default=400)
    arguments = parser.parse_args()
    lines = itertools.islice(read_lines(arguments.file, "schema"), arguments.count)
    requests = [*((line.source, line.texts[0]) for line in lines), record(8), record(80)]
    ordered, unordered, is_met = miss_and_hit(requests, "schema"), miss_and_hit(requests, "any"), True
    for name, before, after in zip(("miss", "hit"), ordered, unordered, strict=True):
        ratios = [after[number][0] / before[number][0] for number in before if number in after]
        ratio = statistics.geometric_mean(ratios)
        print(f"{name}: any order / the schema's, {len(ratios)} requests {ratio:7.2f} (target {TARGET})")
        is_met &= ratio <= TARGET
    few, many = (unordered[1][len(requests) - place][1] for place in (2, 1))
    print(f"the steps of a hit in any order: 80 keys / 8 keys {many / few:7.2f}")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())

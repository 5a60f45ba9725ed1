"""What must not grow: a step's cost, the memory left behind, and another thread's wait.

Exits with 1 if one is over its target. It reads the process's memory as Linux reports it.
"""

import gc
import json
import random
import statistics
import string
import sys
import tempfile
import threading
import time
from pathlib import Path
from resource import getpagesize

import numpy as np
from inputs import WARM_UP, encode, tekken

from tokendex import IndexCache, Vocabulary, compile_index, compile_json_index

GENERATIONS, PROPERTIES, ROUNDS = 40_000, 1500, 15
TREE = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 2000},
        "kids": {"type": "array", "items": {"$ref": "#"}, "maxItems": 500},
    },
    "required": ["name"],
}
rng = random.Random(0)


def words(count):
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8))) for _ in range(count))


def tree(depth):
    kids = [tree(depth - 1) for _ in range(rng.choice([0, 1, 1, 2]) if depth else 0)]
    return {"name": words(rng.randint(0, 3)), "kids": kids}


def walk(matcher, tokens):
    """The seconds that it takes."""
    row, start = np.empty(tekken().n_words // 32, np.int32), time.perf_counter()
    for token in tokens:
        matcher.fill_bitmask(row)
        if not matcher.advance(token):
            sys.exit("A token of a valid text was refused.")
    return time.perf_counter() - start


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * getpagesize()


def memory_left_behind(vocabulary):
    """In MiB. Each generation has a text of its own, and every other one a budget with little to spare."""
    index, before = compile_json_index(TREE, vocabulary), resident_bytes()
    for number in range(GENERATIONS):
        tokens = encode(json.dumps(tree(8)))
        walk(index.matcher(len(tokens) + 40 if number % 2 else None), tokens)
    return (resident_bytes() - before) / 2**20


def longest_stall(vocabulary):
    """In ms: the longest that a thread which sleeps for 1 ms goes without running."""
    properties = {
        f"field_{n}": {"type": "string", "pattern": f"^{words(1)}-[a-z0-9]+(?:\\.[a-z]+)*$", "maxLength": 64}
        for n in range(PROPERTIES)
    }
    with tempfile.TemporaryDirectory() as folder:
        schema = {"type": "object", "properties": properties}
        compiler = threading.Thread(target=IndexCache(folder).get_json_index, args=(schema, vocabulary))
        gc.collect()  # One is due after the tokenizer was loaded, and any allocation would start it.
        stamps = [time.perf_counter()]
        compiler.start()
        while compiler.is_alive():
            time.sleep(0.001)
            stamps.append(time.perf_counter())
    return np.diff(stamps).max() * 1e3


def step_ratio(small, large, make_text):
    """Each makes a matcher. They take turns on the same new texts."""
    ratios = []
    for _ in range(ROUNDS):
        tokens = encode(make_text())
        ratios.append(walk(large(), tokens) / walk(small(), tokens))
    return statistics.median(ratios)


def after(index, text):
    matcher = index.matcher()
    walk(matcher, encode(text))
    return matcher.copy


def by_depth(vocabulary):
    index = compile_json_index(TREE, vocabulary)
    starts = (after(index, '{"name": "", "kids": [' * depth) for depth in (10, 1000))
    return step_ratio(*starts, lambda: ", ".join(json.dumps(tree(3)) for _ in range(20)))


def by_length(vocabulary):
    indexes = (compile_json_index({"type": "string", "maxLength": n}, vocabulary) for n in (1000, 1_000_000))
    return step_ratio(*(after(index, '"') for index in indexes), lambda: words(200)[:900])


def by_budget(vocabulary):
    with tempfile.TemporaryDirectory() as folder:
        cache, ratios = IndexCache(folder, max_memory=0), []
        cache.get_json_index(TREE, vocabulary)

        def request(tokens, budget):
            start = time.perf_counter()
            walk(cache.get_json_index(TREE, vocabulary).matcher(budget), tokens)
            return time.perf_counter() - start

        for _ in range(10 * ROUNDS):
            tokens = encode(json.dumps(tree(4)))
            ratios.append(request(tokens, len(tokens) + 256) / request(tokens, None))
    return statistics.median(ratios)


def main():
    vocabulary, is_met = Vocabulary.from_tokenizer(tekken()), True
    compile_index(WARM_UP, vocabulary)
    for name, measure, target in [
        (f"MiB left behind by {GENERATIONS:,} generations on a recursive index", memory_left_behind, 64),
        (f"ms that a compile of {PROPERTIES:,} patterned properties stalls a thread", longest_stall, 50),
        ("a step at depth 1,000 / at depth 10", by_depth, 1.2),
        ("a step under maxLength 1,000,000 / under 1,000", by_length, 1.2),
        ("a request that hits, with 256 tokens to spare / with no budget", by_budget, 1.2),
    ]:
        figure = measure(vocabulary)
        print(f"{name:66}{figure:7.2f} (target {target})", flush=True)
        is_met &= figure <= target
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())

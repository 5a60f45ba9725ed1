"""A disk hit and a write in a full cache, small and large. Exits with 1 if either costs more in the large."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from tokendex import IndexCache, Vocabulary
from tokendex.cache import FileStore
from tokendex.cache.stores.eviction import footprint

PATTERN = r"[0-9]{3}-[0-9]{4}"
VOCABULARY = Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], 256)
MOST_RATIO = 1.25


def full_cache(folder, entries):
    """Its hit and its write. The bound is this many entries, so that each write evicts."""
    cache, store = IndexCache(folder, max_memory=0), FileStore(str(folder), sys.maxsize)
    cache.get_index(PATTERN, VOCABULARY)
    data = next(folder.glob("*/*.index")).read_bytes()

    def write():
        store.put(f"{VOCABULARY.fingerprint[:16]}-{os.urandom(32).hex()}.index", data)

    for _ in range(entries - 1):
        write()
    store.max_size = footprint(store.scan())
    return lambda: cache.get_index(PATTERN, VOCABULARY), write


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--entries", type=int, nargs=2, default=[10_000, 100_000], metavar=("FEW", "MANY"))
    few, many = parser.parse_args().entries
    with tempfile.TemporaryDirectory() as scratch:
        actions = [*full_cache(Path(scratch, "few"), few), *full_cache(Path(scratch, "many"), many)]
        times = [[] for _ in actions]
        for _ in range(many // 2):  # Enough for two listings of the large one. Turns let noise meet both.
            for action, taken in zip(actions, times, strict=True):
                start = time.perf_counter()
                action()
                taken.append(time.perf_counter() - start)
    ratios = []
    for what, small, large in zip(["disk hit", "write"], times[:2], times[2:], strict=True):
        means = statistics.mean(small), statistics.mean(large)
        ratios.append(means[1] / means[0])
        print(
            f"A {what} takes {means[0] * 1e6:.0f} us with {few:,} entries and {means[1] * 1e6:.0f} us with "
            f"{many:,}: {ratios[-1]:.2f} times. The longest took {max(large) * 1e3:.0f} ms."
        )
    return max(ratios) > MOST_RATIO


if __name__ == "__main__":
    sys.exit(main())

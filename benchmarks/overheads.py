"""The fixed costs: starting a process, and a memory hit. Exits with 1 if one is over its target."""

import compileall
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

from transformers import AutoTokenizer

import tokendex
from tokendex import IndexCache

PATTERN = r"\([0-9]{3}\) [0-9]{3}-[0-9]{4}"  # A small entry, whose disk hit is the hardest to beat.


def process_seconds(command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def medians(rounds, *measures):
    """They take turns, so that a busy moment does not fall on one alone."""
    return list(
        map(statistics.median, zip(*[[each() for each in measures] for _ in range(rounds)], strict=True))
    )


def hit_seconds(cache, tokenizer):
    cache.get_index(PATTERN, tokenizer)
    return lambda: timeit.timeit(lambda: cache.get_index(PATTERN, tokenizer), number=200) / 200


def main():
    compileall.compile_dir(Path(tokendex.__file__).parent, quiet=1)  # As an install does, and NumPy's did.
    commands = [[sys.executable, "-c", f"import {module}"] for module in ("numpy", "tokendex")]
    commands.append([Path(sys.executable).with_name("tokendex"), "--help"])
    numpy, library, command = medians(21, *[partial(process_seconds, command) for command in commands])

    plain, grown = (AutoTokenizer.from_pretrained("openai-community/gpt2") for _ in range(2))
    grown.add_tokens([f"<added {number}>" for number in range(5000)])
    with tempfile.TemporaryDirectory() as folder:
        cache, forgetful = IndexCache(folder), IndexCache(folder, max_memory=0)
        pairs = (cache, plain), (cache, grown), (forgetful, plain)
        memory, added, disk = medians(21, *[hit_seconds(*pair) for pair in pairs])

    rows = [
        ("import tokendex / import numpy", library, numpy, 2),
        ("tokendex --help / import numpy", command, numpy, 2),
        ("memory hit / disk hit, with GPT-2's tokenizer", memory, disk, 1 / 3),
        ("memory hit with 5,000 added tokens / with none", added, memory, 1.2),
    ]
    for name, ours, other, target in rows:
        print(f"{name:48}{ours * 1e3:9.3f} /{other * 1e3:8.3f} ms = {ours / other:.2f} (target {target:.2f})")
    return int(any(ours / other > target for _, ours, other, target in rows))


if __name__ == "__main__":
    sys.exit(main())

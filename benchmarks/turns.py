"""What a turn costs when one of its 100 tools is new, beside turns of one tool and of 100 new ones."""

import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from inputs import tekken

from tokendex import IndexCache, Vocabulary
from tokendex.structures import tool_calls

TOOLS, ROUNDS = 100, 7
VALUES = [
    {"type": "string"},
    {"type": "string", "format": "date"},
    {"type": "integer", "minimum": 1, "maximum": 500},
    {"type": "number"},
    {"type": "boolean"},
    {"enum": ["low", "medium", "high"]},
    {"type": "array", "items": {"type": "string"}},
]


def tool(number):
    rng = random.Random(number)
    names = [f"field_{number}_{place}" for place in range(rng.randint(3, 7))]
    properties = {name: rng.choice(VALUES) | {"description": f"What {name} is for."} for name in names}
    parameters = {"type": "object", "properties": properties, "required": names[:2]}
    return {"type": "function", "function": {"name": f"tool_{number}", "parameters": parameters}}


def milliseconds(directory, *turns):
    """Of the last turn, in a process that has served another first."""
    cache, vocabulary = IndexCache(directory), Vocabulary.from_tokenizer(tekken())
    for numbers in [[-time.time_ns()], *turns]:
        structure, start = tool_calls(list(map(tool, numbers)), "hermes"), time.perf_counter()
        cache.get_structure_index(structure, vocabulary)
    return 1000 * (time.perf_counter() - start)


def main():
    times = {
        "one tool": [],
        "100 new tools": [],
        "one new tool of 100": [],
        "the same, in another process": [],
    }
    pool = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as directory, pool:
        for first in range(0, 1000 * ROUNDS, 1000):
            known = [*range(first, first + TOOLS)]
            swapped = [[*known[1:], first + TOOLS + place] for place in range(3)]
            rows = [[[first + 999]], [known], swapped[:2], swapped[2:]]
            for row, turns in zip(times.values(), rows, strict=True):
                row.append(pool.submit(milliseconds, directory, *turns).result())
    one = statistics.median(times["one tool"])
    for name, row in times.items():
        print(f"{name:32}{statistics.median(row):7.1f} ms{statistics.median(row) / one:7.1f}x")


if __name__ == "__main__":
    main()

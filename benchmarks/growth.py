"""How a compile's time and result grow when its input grows tenfold. Exits with 1 above twelvefold."""

import random
import string
import sys
import time

from inputs import WARM_UP, read_lines, tekken

from tokendex import Vocabulary, compile_index, compile_json_index

TARGET, ROUNDS = 12, 7
STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})'


def words(count):
    rng = random.Random(0)
    return ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 12))) for _ in range(count)]


def record(count, *, required):
    kinds = [
        {"type": "string"},
        {"type": "integer"},
        {"type": "boolean"},
        {"type": "string", "maxLength": 40},
    ]
    properties = {name: kinds[place % len(kinds)] for place, name in enumerate(words(count))}
    return {"type": "object", "properties": properties, "required": list(properties) if required else []}


def cases():
    """Name -> a function from a size to a job, and the smaller size."""
    vocabulary = Vocabulary.from_tokenizer(tekken())
    compile_index(WARM_UP, vocabulary)
    large = Vocabulary.from_tokenizer("FacebookAI/xlm-roberta-base")
    order = next(line.source for line in read_lines() if line.name == "json_order")

    def on_tekken(compile, make):
        return lambda size: lambda pattern=make(size): compile(pattern, vocabulary)  # noqa: B008

    def with_tokens(size):
        tokens = [*(large.decode([t]).encode() for t in range(size - 256)), *(bytes([b]) for b in range(256))]
        return lambda: compile_index(order, Vocabulary(tokens, 0))

    return {
        "[^\\n]{1,n}": (on_tekken(compile_index, lambda n: f"[^\\n]{{1,{n}}}"), 500),
        "a JSON string of {1,n}": (on_tekken(compile_index, lambda n: f'{STRING}{{1,{n}}}"'), 500),
        "choices": (on_tekken(compile_index, lambda n: "|".join(words(n))), 2000),
        "required properties": (on_tekken(compile_json_index, lambda n: record(n, required=True)), 20),
        "optional properties": (on_tekken(compile_json_index, lambda n: record(n, required=False)), 20),
        "tokens, set-up included": (with_tokens, 25_000),
    }


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def main():
    ratios = []
    for name, (make, size) in cases().items():
        jobs = make(size), make(10 * size)
        small, large = map(min, zip(*[list(map(seconds, jobs)) for _ in range(ROUNDS)], strict=True))
        less, more = (len(job().to_bytes()) for job in jobs)
        ratios += large / small, more / less
        print(
            f"{name:24}{size:>7,} to {10 * size:<8,}"
            f"{small * 1e3:6.1f} to {large * 1e3:5.1f} ms {ratios[-2]:5.1f}x"
            f"{less / 2**10:7.1f} to {more / 2**10:6.1f} KiB {ratios[-1]:5.1f}x"
        )
    print(f"The steepest growth is {max(ratios):.1f}x; the target is {TARGET}x.")
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())

"""Serving requests with one engine in a fresh process, and timing them."""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing
import warnings
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection
from pathlib import Path
from time import perf_counter_ns, process_time_ns
from typing import NamedTuple

from engines import BATCH, ENGINES, Engine, Tokens
from figures import Timing
from inputs import Line

CAP_SECONDS = 20  # A peer's longer request counts as not served, which favours the peer.


class Request(NamedTuple):
    key: str  # Unique, and fit for a file's name.
    line: Line
    tokens: list[int]


# Untimed and first in each process, so that no request pays for what an engine sets up lazily.
_WARM_UP = Line("warm-up", "schema", '{"type": "array", "items": {"type": "string"}}', [])


def serve(
    name: str, vocabulary: Tokens, folder: Path, requests: Sequence[Request], *, load: bool = False
) -> dict[str, Timing]:
    """The timings of the requests that are served, by key. With `load`, the folder must hold them all.

    One process serves them in turn. If a peer crashes or passes the cap, a new process goes on.
    """
    timings: dict[str, Timing] = {}
    waiting = list(reversed(requests))
    while waiting:
        with _process(name, vocabulary, folder, load) as pipe:
            try:
                while waiting:
                    pipe.send(request := waiting.pop())
                    if not pipe.poll(CAP_SECONDS):
                        raise TimeoutError
                    if timing := pipe.recv():
                        timings[request.key] = timing
                pipe.send(None)
                share = pipe.recv() // max(len(timings), 1)
                timings = {key: each._replace(cpu=each.cpu + share) for key, each in timings.items()}
            except (EOFError, TimeoutError):
                if name == "tokendex":
                    raise SystemExit(f"tokendex crashed or hung on {request.line.name}.") from None
    return timings


@contextlib.contextmanager
def _process(name: str, vocabulary: Tokens, folder: Path, load: bool) -> Iterator[Connection]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_answer, args=(name, vocabulary, folder, load, theirs))
    process.start()
    theirs.close()
    try:
        with ours:
            ours.recv()
            yield ours
        process.join(CAP_SECONDS)
    finally:
        process.kill()
        process.join()


def _answer(name: str, vocabulary: Tokens, folder: Path, load: bool, pipe: Connection) -> None:
    warnings.simplefilter("ignore")
    engine = ENGINES[name](vocabulary, folder)
    step = engine.start(engine.compile(_WARM_UP), 0)
    step.fill(*step.fill_arguments)
    pipe.send("ready")
    with contextlib.suppress(EOFError):
        for request, row in zip(iter(pipe.recv, None), itertools.cycle(range(BATCH))):
            pipe.send(_time(engine, request, row, load))
        start = process_time_ns()
        engine.finish()
        pipe.send(process_time_ns() - start)


def _time(engine: Engine, request: Request, row: int, load: bool) -> Timing | None:
    key, line, tokens = request
    try:
        cpu, start = process_time_ns(), perf_counter_ns()
        compiled = engine.load(key, line) if load else engine.compile(line)
        fill, arguments, advance = engine.start(compiled, row)
        stamps = [perf_counter_ns()]
        for token in tokens:
            fill(*arguments)
            if not advance(token):
                return None
            stamps.append(perf_counter_ns())
        cpu = process_time_ns() - cpu
    except engine.refusals:
        return None
    if tokens and not engine.bitmask[row, tokens[-1] >> 5] >> (tokens[-1] & 31) & 1:
        return None
    if not load:
        engine.save(key, compiled)
    return Timing(stamps[0] - start, [after - before for before, after in itertools.pairwise(stamps)], cpu)

"""Compile in other processes. Each thread has a worker of its own, so a crash costs one entry."""

from __future__ import annotations

import contextlib
import multiprocessing
import signal
import threading
from typing import Any

from tokendex.cache import compile_timed
from tokendex.expression import Limits
from tokendex.index import Index, Source
from tokendex.tokenizers import Vocabulary


class WorkerDied(Exception):
    pass


class Workers:
    def __init__(self) -> None:
        self._mine = threading.local()
        self._processes: list[Any] = []

    def compile(self, source: Source, vocabulary: Vocabulary, limits: Limits | None) -> tuple[Index, int]:
        mine = self._mine
        if not hasattr(mine, "pipe"):
            mine.pipe, mine.vocabulary = self._start(), None
        try:
            mine.pipe.send((source, None if vocabulary == mine.vocabulary else vocabulary, limits))
            mine.vocabulary = vocabulary
            result = mine.pipe.recv()
        except (EOFError, OSError):
            del mine.pipe
            raise WorkerDied("The process that compiled it died, perhaps for lack of memory.") from None
        if isinstance(result, Exception):
            raise result
        payload, compile_ns = result
        return Index.from_bytes(payload, vocabulary), compile_ns

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()

    def _start(self) -> Any:
        # A fork would copy this process's threads' locks, and a tokenizer's thread pool.
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        with theirs:
            process = context.Process(target=_serve, args=(theirs,), daemon=True)
            process.start()
        self._processes.append(process)
        return ours


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what an interrupt ends.
    vocabulary: Any = None
    with contextlib.suppress(EOFError, OSError):
        while True:
            source, another, limits = pipe.recv()
            vocabulary = vocabulary if another is None else another
            try:
                index, compile_ns = compile_timed(source, vocabulary, limits)
                pipe.send((index.to_bytes(), compile_ns))
            except Exception as error:
                pipe.send(error)

"""Compile in other processes. Each thread has a pool of one, since a crash breaks the whole of a pool."""

from __future__ import annotations

import multiprocessing
import os
import signal
import threading
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from functools import lru_cache

from tokendex.cache import compile_timed
from tokendex.frontends.expression import Limits
from tokendex.index import Index, Source
from tokendex.tokenizers import Vocabulary, vocabulary_from_bytes, vocabulary_to_bytes

# A fork would copy this process's threads' locks, and a tokenizer's thread pool.
_SPAWN = multiprocessing.get_context("spawn")
_load_vocabulary = lru_cache(maxsize=1)(vocabulary_from_bytes)


class WorkerDied(Exception):
    pass


class Workers:
    def __init__(self) -> None:
        self._pools: dict[int, ProcessPoolExecutor] = {}  # By thread.
        self._others = set(multiprocessing.active_children())
        self._vocabulary_bytes = lru_cache(maxsize=2)(vocabulary_to_bytes)

    def compile(self, source: Source, vocabulary: Vocabulary, limits: Limits | None) -> tuple[Index, int]:
        if (thread := threading.get_ident()) not in self._pools:
            self._pools[thread] = ProcessPoolExecutor(1, _SPAWN, _follow_parent)
        try:
            task = self._pools[thread].submit(_compile, source, self._vocabulary_bytes(vocabulary), limits)
            payload, compile_ns = task.result()
        except BrokenProcessPool:
            del self._pools[thread]
            raise WorkerDied("The process that compiled it died, perhaps for lack of memory.") from None
        return Index.from_bytes(payload, vocabulary), compile_ns

    def close(self) -> None:
        """A pool would finish its compile first, and an interrupt should not wait for that."""
        for worker in set(multiprocessing.active_children()) - self._others:
            worker.kill()
        for pool in list(self._pools.values()):
            pool.shutdown()


def _follow_parent() -> None:
    """The parent decides what an interrupt ends. If it is killed, a pool's worker would wait for ever."""

    def exit_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _compile(source: Source, vocabulary: bytes, limits: Limits | None) -> tuple[bytes, int]:
    index, compile_ns = compile_timed(source, _load_vocabulary(vocabulary), limits)
    return index.to_bytes(), compile_ns

"""Calls that run in another thread: to be given up on, or to be awaited."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from tokendex.concurrency.forks import PerProcess

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

P = ParamSpec("P")
T = TypeVar("T")

# Many, and apart from the event loop's own few, so that neither a hit nor the loop queues behind compiles.
_MOST_THREADS = 256


def in_daemon_thread(action: Callable[[], T]) -> Future[T]:
    """For a call over the network. A socket's time-out bounds neither a name look-up nor a trickling reply.

    An executor will not do, because a process waits for its threads at exit.
    """
    from concurrent.futures import Future

    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="tokendex-network", daemon=True).start()
    return future


class _Pool(PerProcess):
    def _start(self) -> None:
        self._executor: Executor | None = None

    def executor(self) -> Executor:
        if self._executor is None:
            from concurrent.futures import ThreadPoolExecutor

            self._executor = ThreadPoolExecutor(_MOST_THREADS, "tokendex")
        return self._executor


_pool = _Pool()


def awaitable(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The coroutine function `aNAME` for the function `NAME`."""

    @functools.wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        import asyncio

        return await asyncio.wrap_future(_pool.executor().submit(function, *args, **kwargs))

    call.__name__ = f"a{function.__name__}"
    call.__qualname__ = function.__qualname__.removesuffix(function.__name__) + call.__name__
    call.__doc__ = f"`{function.__name__}` for asyncio. It runs in another thread, so the event loop goes on."
    return call

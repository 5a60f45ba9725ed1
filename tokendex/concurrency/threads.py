"""Calls that run in another thread: to be given up on, or to be awaited."""

from __future__ import annotations

import contextvars
import functools
import sys
import threading
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

P = ParamSpec("P")
T = TypeVar("T")

# By event loop, so that the threads end with it, and a forked child's loop gets its own.
_executors: WeakKeyDictionary[object, Executor] = WeakKeyDictionary()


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


def awaitable(function: Callable[P, T]) -> Callable[P, Coroutine[Any, Any, T]]:
    """The coroutine function `aNAME` for the function `NAME`.

    It is `asyncio.to_thread` with a new thread whenever none is idle. The loop has only a few, and a crowd
    that waits for one compile would keep them from hits and from the loop's name look-ups.
    """

    @functools.wraps(function)
    async def call(*args: P.args, **kwargs: P.kwargs) -> T:
        import asyncio
        from concurrent.futures import ThreadPoolExecutor

        if (loop := asyncio.get_running_loop()) not in _executors:
            _executors[loop] = ThreadPoolExecutor(sys.maxsize, "tokendex")
        request = functools.partial(function, *args, **kwargs)
        return await loop.run_in_executor(_executors[loop], contextvars.copy_context().run, request)

    call.__name__ = f"a{function.__name__}"
    call.__qualname__ = function.__qualname__.removesuffix(function.__name__) + call.__name__
    call.__doc__ = f"`{function.__name__}` for asyncio. It runs in another thread, so the event loop goes on."
    return call
